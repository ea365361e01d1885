"""A run's returns and metrics, and whether it has learned. No user code is imported."""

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
from coach.runs.folder import PathLike
from coach.runs.history import load_history
from coach.runs.reader import SavedRun

MIN_ZERO_SHARE = 0.9
"""A run earns nothing if this share of its last episodes have a return of exactly 0."""


class RunHistory(SavedRun):
    """A saved run with its logs loaded. `summary` is empty while it is going, or after a kill."""

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        self.actions = ActionCodec(self.interface().action_space)
        episodes = load_history(self.path)
        episodes = episodes[np.isfinite(episodes["return"]) & (episodes["length"] > 0)]
        self.returns: Array = episodes["return"].to_numpy()
        self.lengths: Array = episodes["length"].to_numpy()
        evaluations = load_history(self.path, "evaluations")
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
        self._metrics = load_history(self.path, "signals")
        steps = np.concatenate([[0], self._metrics["env_steps"], episodes["env_steps"]])
        self.steps = int(max(steps.max(), self.summary.get("env_steps", 0)))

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
        if self.has_succeeded:
            return False
        if self.collapse or self.earns_nothing:
            return True
        is_rising = has_risen(self.returns[len(self.returns) // 2 :])
        return not self.has_improved or (self.goal is not None and not is_rising)


def recent_median(values: Array) -> float:
    """The median of the last third."""
    return float(np.median(values[2 * len(values) // 3 :]))
