"""A game's policies, which train against their earlier copies and evaluate against opponents."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import Steps
from coach.game_spec import GameSpec
from coach.multi_agent.game_agent import GameAgent, GamePolicies
from coach.multi_agent.plans import PolicyPlan
from coach.multi_agent.players import FixedPlayer, SeatPlayer
from coach.multi_agent.seats import PolicySeats
from coach.multi_agent.self_play.contest import Contest
from coach.multi_agent.self_play.cooperation import COOPERATION_WARNING, CooperationCheck
from coach.multi_agent.self_play.copies import CopiesPlayer
from coach.multi_agent.self_play.pool import CopyPool
from coach.multi_agent.self_play.seating import EvaluationSeating, PoolSeating
from coach.multi_agent.self_play.tables import EvaluationTable, PoolTable
from coach.multi_agent.table import GameTable
from coach.parameters import Preset
from coach.workers.seeds import derive_seed

if TYPE_CHECKING:
    from coach.agents import Agent

_SEATING, _OPPONENTS = 1, 2
"""Seed streams, beside those of the game's own players."""


class SelfPlayAgent(GameAgent):
    """A `GameAgent` whose learning policies meet other players on some sides of the game.

    Args:
        contest: the sides, and the evaluation's opponents.
        opponents: by the names of `contest.opponent_plans`, the agents of those that are runs.
    """

    def __init__(
        self,
        preset: Preset,
        spec: GameSpec,
        policies: GamePolicies,
        envs: int,
        seed: int,
        contest: Contest,
        opponents: Mapping[str, "Agent"],
    ) -> None:
        self._contest = contest
        self._opponents = opponents
        self.pool: CopyPool | None = None
        """None for a saved run, and for one that has only `evaluation_opponents`."""
        self._copies: dict[str, CopiesPlayer] = {}
        """For each policy that learns, under its key in a checkpoint."""
        self._cooperation = CooperationCheck()
        self._has_warned_of_cooperation = False
        super().__init__(preset, spec, policies, envs, seed)

    def make_table(self, games: int, seed: int, *, training: bool) -> GameTable:
        usual = super().make_table(games, seed, training=training)
        if not training:
            return self._evaluation_table(usual.players, games, seed)
        if self.learners and self.preset.self_play_copies:
            return self._pool_table(usual.players, games, seed)
        return usual

    def _pool_table(self, players: dict[str, SeatPlayer], games: int, seed: int) -> PoolTable:
        self.pool = CopyPool(self.preset.self_play_copies)
        self._steps_between_copies = self.preset.steps_between_copies
        slot_of_game = np.zeros(games, int)
        for index, plan in enumerate(self._contest.policies):
            self._copies[f"{plan.name}/copies"] = CopiesPlayer(
                self._seats(plan),
                self.learners[plan.name],
                self.pool.num_slots,
                slot_of_game,
                derive_seed(seed, _OPPONENTS, index, 1),
            )
        seating = PoolSeating(
            list(players.values()),
            list(self._copies.values()),
            list(self._contest.sides.values()),
            self.spec.num_seats,
            self.pool,
            slot_of_game,
            self.preset.share_against_copies,
            derive_seed(seed, _SEATING, 1),
        )
        return PoolTable(self.spec, players, seating, self._copies, self._cooperation)

    def _evaluation_table(
        self, players: dict[str, SeatPlayer], games: int, seed: int
    ) -> EvaluationTable:
        contest = self._contest
        others = {
            plan.name: self._opponent_player(plan, games, derive_seed(seed, _OPPONENTS, index, 1))
            for index, plan in enumerate(contest.opponent_plans())
        }
        seating = EvaluationSeating(
            list(players.values()),
            [[others[plan.name] for plan in plans] for plans in contest.opponents.values()],
            list(contest.sides.values()),
            games,
            self.spec.num_seats,
        )
        elo = self.pool.elo if self.pool else None
        return EvaluationTable(self.spec, players, seating, others, contest, elo)

    def _opponent_player(self, plan: PolicyPlan, games: int, seed: int) -> SeatPlayer:
        if not plan.source:
            return self.make_player(plan, games, seed, training=False)
        seats = self._seats(plan)
        return FixedPlayer(seats, self._opponents[plan.name].make_actor(games * len(seats), seed))

    def _seats(self, plan: PolicyPlan) -> PolicySeats:
        return PolicySeats(self.spec, plan.seats, plan.interfaces)

    def observe(self, steps: Steps) -> None:
        super().observe(steps)
        if not self.pool:
            return
        period = self._steps_between_copies
        if self.steps // period > self.pool.newest_step // period:
            slot = self.pool.add(self.steps)
            for player in self._copies.values():
                player.copy_learner(slot)

    def pass_on_messages(self, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        super().pass_on_messages(say, warn)
        if self._cooperation.is_cooperative and not self._has_warned_of_cooperation:
            self._has_warned_of_cooperation = True
            warn(COOPERATION_WARNING)

    def describe_networks(self) -> str:
        described = super().describe_networks()
        if not self.pool:
            return described
        return f"{described}, self-play with a pool of {self.pool.size}"

    def summary_entries(self, metrics: dict[str, float]) -> dict[str, Any]:
        entries = super().summary_entries(metrics)
        return entries | {"self_play": self.pool.summary()} if self.pool else entries
