"""The tables of self-play, which report how the learner's side did against the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coach.env_spec import Array, Steps
from coach.game_spec import REWARDS, GameSpec
from coach.multi_agent.players import SeatPlayer
from coach.multi_agent.self_play.contest import Contest
from coach.multi_agent.self_play.cooperation import CooperationCheck
from coach.multi_agent.self_play.seating import EVERY_SIDE, EvaluationSeating, PoolSeating
from coach.multi_agent.table import GameTable
from coach.runs.episode_info import AS_SIDE, ELO, LOSS_RATE, RETURN_AGAINST, WIN_RATE, InfoValues


class Outcome(NamedTuple):
    """How an episode ended for one side."""

    own_return: float
    """The mean over its seats."""
    score: float
    """1 if that is more than any other side's, 0 if it is less than one's, and otherwise 0.5."""

    @classmethod
    def of(cls, side: int, returns: Array) -> "Outcome":
        """The outcome for this side, given the [sides] returns."""
        own, others = float(returns[side]), np.delete(returns, side)
        return cls(own, 0.5 + 0.5 * float(np.sign(own - others.max())))

    def entries(self, opponent: str) -> InfoValues:
        """Its entries of the episode's `info`, whose means over many episodes are rates."""
        return {
            RETURN_AGAINST + opponent: self.own_return,
            WIN_RATE + opponent: float(self.score == 1),
            LOSS_RATE + opponent: float(self.score == 0),
        }


def rating_score(side: int, returns: Array) -> float:
    """A side's mean score against each other side. Equal players expect 0.5, however many play."""
    others = np.delete(returns, side)
    return 0.5 + 0.5 * float(np.sign(returns[side] - others).mean())


def side_returns(is_of_side: Array, seat_returns: Array) -> Array:
    """[sides] the mean return of each side's seats."""
    returns: Array = is_of_side @ seat_returns / is_of_side.sum(axis=1)
    return returns


class PoolTable(GameTable):
    """Training's table. Each episode against a copy updates the learner's rating."""

    seating: PoolSeating

    def __init__(
        self,
        spec: GameSpec,
        players: Mapping[str, SeatPlayer],
        seating: PoolSeating,
        copies: Mapping[str, SeatPlayer],
        cooperation: CooperationCheck,
    ) -> None:
        super().__init__(spec, players, seating, copies)
        self._cooperation = cooperation

    def episode_entries(self, game: int) -> InfoValues:
        seating = self.seating
        returns = side_returns(seating.is_of_side, self._returns[game])
        self._cooperation.add_episode(returns)
        entries = super().episode_entries(game)
        if (side := seating.side[game]) != EVERY_SIDE:
            seating.pool.rate(seating.slot_of_game[game], rating_score(side, returns))
            entries |= Outcome.of(side, returns).entries("copies")
        return entries | {ELO: seating.pool.elo}


class EvaluationTable(GameTable):
    """An evaluation's table. The return of an episode is that of the learner's side.

    Args:
        elo: the learner's rating in training, which each episode reports; or None.
    """

    seating: EvaluationSeating

    def __init__(
        self,
        spec: GameSpec,
        players: Mapping[str, SeatPlayer],
        seating: EvaluationSeating,
        opponents: Mapping[str, SeatPlayer],
        contest: Contest,
        elo: float | None,
    ) -> None:
        super().__init__(spec, players, seating, opponents)
        self._opponent_names = list(contest.opponents)
        self._sides = list(contest.sides)
        self._rating = {} if elo is None else {ELO: elo}
        seating.begin_round(first_episode=0)

    def observe(self, steps: Steps) -> None:
        """Also replace `steps.rewards`, which the evaluator adds up, by the learner's."""
        is_own = self.seating.is_of_side[self.seating.side[steps.envs]]
        steps.rewards[:] = np.mean(steps.observations[REWARDS], axis=1, where=is_own)
        super().observe(steps)

    def episode_entries(self, game: int) -> InfoValues:
        seating = self.seating
        side, opponent = seating.side[game], self._opponent_names[seating.opponent[game]]
        outcome = Outcome.of(side, side_returns(seating.is_of_side, self._returns[game]))
        return (
            super().episode_entries(game)
            | outcome.entries(opponent)
            | outcome.entries(opponent + AS_SIDE + self._sides[side])
            | self._rating
        )
