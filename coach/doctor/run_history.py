"""A run's returns and metrics, and whether it has learned. No user code is imported."""

from typing import TYPE_CHECKING

import gymnasium
import numpy as np

from coach.doctor.return_levels import (
    Collapse,
    ReturnLevel,
    find_collapse,
    first_and_last,
    has_risen,
    training_levels,
)
from coach.env_spec import Array
from coach.gym_ids import current_id
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.game_interface import GameInterface
from coach.runs.episode_info import INFO_PREFIX, POLICY_RETURN
from coach.runs.folder import PathLike
from coach.runs.history import load_history
from coach.runs.reader import SavedRun

if TYPE_CHECKING:
    import pandas as pd

MIN_ZERO_SHARE = 0.9
"""A run earns nothing if this share of its last episodes have a return of exactly 0."""


class RunHistory(SavedRun):
    """A saved run with its logs loaded. `summary` is empty while it is going, or after a kill."""

    returns_show_progress = True
    """False for a game's policy whose return need not rise as it gets better."""

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        self.actions = ActionCodec(self.stored_interface().action_space)
        episodes = self._load("episodes")
        episodes = episodes[np.isfinite(episodes["return"]) & (episodes["length"] > 0)]
        self.returns: Array = episodes["return"].to_numpy()
        self.lengths: Array = episodes["length"].to_numpy()
        evaluations = self._load("evaluations")
        self._evaluations = [
            ReturnLevel(mean, std, max(int(count), 1))
            for mean, std, count in evaluations[["return", "std", "episodes"]].to_numpy()
        ]
        self._last_evaluation: ReturnLevel | None = None
        """The last evaluation, unless all of the last training episodes came after it."""
        if self._evaluations:
            later = (episodes["env_steps"] > evaluations["env_steps"].iloc[-1]).sum()
            ends = first_and_last(self.returns)
            if ends is None or later < len(ends[1]):
                self._last_evaluation = self._evaluations[-1]
        self._metrics = self._load("signals")
        steps = np.concatenate([[0], self._metrics["env_steps"], episodes["env_steps"]])
        self.steps = int(max(steps.max(), self.summary.get("env_steps", 0)))

    def _load(self, table: str) -> "pd.DataFrame":
        return load_history(self.path, table)

    @property
    def has_updated(self) -> bool:
        """Whether a loss has been logged: the agent's, or that of one of a game's policies."""
        names = ["loss", *(f"{policy}/loss" for policy in self.policies)]
        return any(self.metric(name).size for name in names)

    def metric(self, *names: str) -> Array:
        """The finite logged values of the first of these metrics that the run has, if any."""
        for name in names:
            if name in self._metrics:
                values: Array = self._metrics[name].to_numpy()
                return values[np.isfinite(values)]
        return np.zeros(0)

    @property
    def goal(self) -> float | None:
        """The return that counts as success: the preset's, or else gymnasium's for the level."""
        goal = self.setting("stop_at_return")
        if self.settings.get("evaluation_metric", "return") != "return":
            goal = None  # it is a value of another metric
        level = self.setting("env.level")
        is_standard = isinstance(level, str) and not self.setting("env.arguments")
        if goal is None and is_standard and current_id(level) in gymnasium.registry:
            goal = gymnasium.registry[current_id(level)].reward_threshold
        return None if goal is None else float(goal)

    @property
    def has_succeeded(self) -> bool:
        """Whether the last evaluation, or the last training episodes, reached the goal."""
        goal = self.goal
        if goal is None:
            return False
        if self._last_evaluation and self._last_evaluation.mean >= goal:
            return True
        if self.collapse:
            return False
        if self._evaluations and self._evaluations[-1].mean >= goal:
            return True
        ends = first_and_last(self.returns)
        return ends is not None and bool(ends[1].mean() >= goal)

    @property
    def collapse(self) -> Collapse | None:
        """The fall, if the run's training or its last evaluation has lost what it had learned."""
        began_trained = bool(self.setting("checkpoint_restore_dir"))
        training = training_levels(self.returns)
        if fall := find_collapse(training, began_trained=began_trained):
            return fall
        if self._last_evaluation:
            return find_collapse(training + self._evaluations, began_trained=began_trained)
        return None

    @property
    def earns_nothing(self) -> bool:
        """Whether the run ends with returns of exactly 0, in training or without exploration."""
        ends = first_and_last(self.returns)
        if ends and (ends[1] == 0).mean() >= MIN_ZERO_SHARE:
            return True
        last = self._last_evaluation
        if last is None or last.mean != 0 or last.std != 0:
            return False
        return ends is None or bool(ends[1].mean() <= 0)

    @property
    def has_improved(self) -> bool:
        """Whether the return has risen. A run that began with trained weights counts too."""
        return has_risen(self.returns) or bool(self.setting("checkpoint_restore_dir"))

    @property
    def is_stuck(self) -> bool:
        """Whether the run never improved, has collapsed, or has stalled short of its goal.

        A policy that has found the best actions is as certain, and as extreme, as one that has
        given up. Only the returns tell the two apart.
        """
        if self.has_succeeded or not self.returns_show_progress:
            return False
        if self.collapse or self.earns_nothing:
            return True
        is_rising = has_risen(self.returns[len(self.returns) // 2 :])
        return not self.has_improved or (self.goal is not None and not is_rising)


class PolicyHistory(RunHistory):
    """One of a game's policies that learn, as if it were a run: its fields, returns and metrics."""

    def __init__(self, run: RunHistory, name: str) -> None:
        self._name = name
        super().__init__(run.path)
        game = run.stored_interface()
        assert isinstance(game, GameInterface)
        seats = run.policies[name]["seats"]
        own = run.for_agent(game.agents[seats[0]])
        self.config = own.config
        self.actions = ActionCodec(own.interface().action_space)
        self.is_always_zero = len(seats) > 1 and not self.returns.any()
        """Whether its agents' returns may well cancel, as the two sides of one game do."""
        self._is_whole_run = np.array_equal(self.returns.round(4), run.returns.round(4))
        is_only_learner = sum(policy["learns"] for policy in run.policies.values()) == 1
        has_rivals = not (is_only_learner or self._is_whole_run)
        is_self_play = bool(run.settings.get("self_play_copies"))
        self.returns_show_progress = not (self.is_always_zero or has_rivals or is_self_play)

    def _load(self, table: str) -> "pd.DataFrame":
        rows = super()._load(table)
        if table == "signals":
            return rows.rename(columns=lambda column: column.removeprefix(f"{self._name}/"))
        own = f"{INFO_PREFIX}{POLICY_RETURN}{self._name}"
        if own in rows and not rows[own].round(4).equals(rows["return"].round(4)):
            if table == "evaluations":  # the spread of its own returns is not logged
                return rows.iloc[:0]
            return rows.assign(**{"return": rows[own]})
        return rows

    @property
    def goal(self) -> float | None:
        """The run's goal, if that is set for this policy's return."""
        if self.settings.get("evaluation_metric") == POLICY_RETURN + self._name:
            goal = self.setting("stop_at_return")
            return None if goal is None else float(goal)
        return super().goal if self._is_whole_run and self.returns_show_progress else None


def recent_median(values: Array) -> float:
    """The median of the last third."""
    return float(np.median(values[2 * len(values) // 3 :]))
