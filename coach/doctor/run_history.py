"""A run's returns and metrics, and whether it has learned. No user code is imported."""

import math

import gymnasium
import numpy as np

from coach.env_spec import Array
from coach.preprocessing.actions import ActionCodec
from coach.runs.folder import PathLike
from coach.runs.history import load_history
from coach.runs.reader import SavedRun

MIN_EPISODES = 6
MIN_STANDARD_ERRORS = 2.5
"""How far the mean return must rise to count as an improvement."""


class RunHistory(SavedRun):
    """A saved run with its logs loaded. `summary` is empty while it is going, or after a kill."""

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        self.actions = ActionCodec(self.interface().action_space)
        episodes = load_history(self.path)
        episodes = episodes[np.isfinite(episodes["return"]) & (episodes["length"] > 0)]
        self.returns: Array = episodes["return"].to_numpy()
        self.lengths: Array = episodes["length"].to_numpy()
        self._evaluations: Array = load_history(self.path, "evaluations")["return"].to_numpy()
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
        level = self.setting("env.level")
        is_standard = isinstance(level, str) and not self.setting("env.arguments")
        if goal is None and is_standard and level in gymnasium.registry:
            goal = gymnasium.registry[level].reward_threshold
        return None if goal is None else float(goal)

    @property
    def has_succeeded(self) -> bool:
        """Whether the last evaluation, or the last training episodes, reached the goal."""
        goal = self.goal
        if goal is None:
            return False
        if self._evaluations.size and self._evaluations[-1] >= goal:
            return True
        ends = first_and_last(self.returns)
        return ends is not None and bool(ends[1].mean() >= goal)

    @property
    def has_improved(self) -> bool:
        """Whether the return has risen. A run that began with trained weights counts too."""
        return has_risen(self.returns) or bool(self.setting("checkpoint_restore_dir"))

    @property
    def is_stuck(self) -> bool:
        """Whether the run never improved, or has stopped improving short of its goal.

        A policy that has found the best actions is as certain, and as extreme, as one that has
        given up. Only the returns tell the two apart.
        """
        if self.has_succeeded:
            return False
        is_rising = has_risen(self.returns[len(self.returns) // 2 :])
        return not self.has_improved or (self.goal is not None and not is_rising)


def first_and_last(returns: Array) -> tuple[Array, Array] | None:
    """The first and the last few returns, or None if there are too few to compare."""
    if len(returns) < MIN_EPISODES:
        return None
    count = max(min(len(returns) // 3, 20), min(len(returns) // 20, 100))
    return returns[:count], returns[-count:]


def has_risen(returns: Array) -> bool:
    """Whether the last returns are clearly above the first, by Welch's t statistic."""
    ends = first_and_last(returns)
    if ends is None:
        return False
    first, last = ends
    error = math.sqrt(first.var(ddof=1) / len(first) + last.var(ddof=1) / len(last))
    return bool(last.mean() - first.mean() > MIN_STANDARD_ERRORS * error)


def recent_median(values: Array) -> float:
    """The median of the last third."""
    return float(np.median(values[2 * len(values) // 3 :]))
