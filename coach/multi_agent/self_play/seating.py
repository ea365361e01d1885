"""Giving one side of a game to the learner, and the other sides to an opponent."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import Array
from coach.multi_agent.players import SeatPlayer
from coach.multi_agent.self_play.pool import CopyPool
from coach.multi_agent.table import Seating
from coach.state import ONGOING, State, loaded

EVERY_SIDE = -1
"""In place of a side's index: the learner plays against its current self."""


class ContestSeating(Seating):
    """In each game, the learner has one side, and one opponent has all the others.

    Args:
        players: the game's own, one for each seat.
        opponents: for each opponent, its players. The table counts them after `players`.
        sides: the seats of each.
    """

    def __init__(
        self,
        players: Sequence[SeatPlayer],
        opponents: Sequence[Sequence[SeatPlayer]],
        sides: Sequence[Sequence[int]],
        games: int,
        seats: int,
    ) -> None:
        super().__init__(players, games, seats)
        self.side = np.full(games, EVERY_SIDE)
        """[games] the learner's side."""
        self.is_of_side = np.array([np.isin(np.arange(seats), side) for side in sides])
        """[sides, seats]"""
        self._own = self.players[0].copy()
        self._of_opponent = np.tile(self._own, (len(opponents), 1))
        index = len(players)
        for row, its_players in zip(self._of_opponent, opponents, strict=True):
            for player in its_players:
                row[player.seats.seats] = index
                index += 1

    def seat(self, games: Array, sides: Array, opponents: Array) -> None:
        """Put the learner on these sides of these games, against these opponents."""
        self.side[games] = sides
        stays = self.is_of_side[sides] | (sides == EVERY_SIDE)[:, np.newaxis]
        self.players[games] = np.where(stays, self._own, self._of_opponent[opponents])


class PoolSeating(ContestSeating):
    """Draws the learner's side and a copy for each episode of training.

    Args:
        copies: a `CopiesPlayer` for each policy that learns.
        slot_of_game: [games] the slot of each game's copy. This writes it, and `copies` read it.
        share: of the episodes against a copy. In the rest, the learner has every side.
    """

    checkpoint_fields = {"random": "_random"}

    def __init__(
        self,
        players: Sequence[SeatPlayer],
        copies: Sequence[SeatPlayer],
        sides: Sequence[Sequence[int]],
        seats: int,
        pool: CopyPool,
        slot_of_game: Array,
        share: float,
        seed: int,
    ) -> None:
        super().__init__(players, [copies], sides, len(slot_of_game), seats)
        self.pool = pool
        self.slot_of_game = slot_of_game
        self._share = share
        self._random = np.random.default_rng(seed)
        self._all_games = np.arange(len(slot_of_game))
        self.begin_episodes(self._all_games)

    def begin_episodes(self, games: Array) -> None:
        count = len(games)
        meets_copy = self._random.random(count) < self._share
        sides = self._random.integers(len(self.is_of_side), size=count)
        self.slot_of_game[games] = self._random.choice(self.pool.slots(), count)
        self._seat_against_copies(games, np.where(meets_copy, sides, EVERY_SIDE))

    def _seat_against_copies(self, games: Array, sides: Array) -> None:
        self.seat(games, sides, np.zeros(len(games), int))

    def state(self) -> State:
        draws = {"sides": self.side, "slots": self.slot_of_game}
        return super().state() | {"pool": self.pool.state(), ONGOING: draws}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.pool.restore(state["pool"])
        if ONGOING in state:
            self.slot_of_game[:] = loaded(state[ONGOING]["slots"])
            self._seat_against_copies(self._all_games, loaded(state[ONGOING]["sides"]))
        else:
            self.begin_episodes(self._all_games)


class EvaluationSeating(ContestSeating):
    """Goes through all pairings of an opponent with a side, one in each episode."""

    opponent: Array
    """[games] the index of each game's opponent."""

    def begin_round(self, first_episode: int) -> None:
        games = np.arange(len(self.players))
        turns, sides = np.divmod(first_episode + games, len(self.is_of_side))
        self.opponent = turns % len(self._of_opponent)
        self.seat(games, sides, self.opponent)
