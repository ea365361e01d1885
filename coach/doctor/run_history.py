"""How a run went, as its folder tells. None of the user's code is imported to read it."""

import json
import math
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from coach.env_spec import Array
from coach.errors import InputError
from coach.preprocessing.actions import ActionCodec
from coach.runs.folder import CONFIG, MAX_CONFIG_BYTES, PathLike
from coach.runs.history import load_history
from coach.runs.reader import SavedRun

LEAST_EPISODES = 6
SURE = 2.5
"""The standard errors by which a return must rise."""


class RunHistory:
    def __init__(self, folder: PathLike) -> None:
        saved = SavedRun(folder)
        self.path, self.actions = saved.path, ActionCodec(saved.interface().action_space)
        self._config = json.loads((self.path / CONFIG).read_bytes())
        self.summary = self._read_summary()
        """Empty while the run is going, or if it was killed."""
        episodes = load_history(self.path)
        episodes = episodes[np.isfinite(episodes["return"]) & (episodes["length"] > 0)]
        self.returns: Array = episodes["return"].to_numpy()
        self.lengths: Array = episodes["length"].to_numpy()
        self._evaluations: Array = load_history(self.path, "evaluations")["return"].to_numpy()
        self._signals = load_history(self.path, "signals")
        steps = np.concatenate([[0], self._signals["env_steps"], episodes["env_steps"]])
        self.steps = int(max(steps.max(), self.summary.get("env_steps", 0)))

    def _read_summary(self) -> dict[str, Any]:
        file = self.path / "summary.json"
        with suppress(OSError, ValueError, RecursionError):
            fits = file.stat().st_size <= MAX_CONFIG_BYTES
            if fits and isinstance(summary := json.loads(file.read_bytes()), dict):
                return summary
        return {}

    @property
    def name(self) -> str:
        return str(self._config.get("preset_name"))

    def setting(self, field: str) -> Any:
        """A field of the run's preset, as JSON data."""
        value = self._config
        try:
            for key in ("preset", *field.split(".")):
                value = value[key]
        except (LookupError, TypeError):
            raise InputError(f"{self.path / CONFIG} is damaged: it has no {field}.") from None
        return value

    def signal(self, *names: str) -> Array:
        """The logged means of the first of these signals that the agent has."""
        for name in names:
            if name in self._signals:
                values: Array = self._signals[name].to_numpy()
                return values[np.isfinite(values)]
        return np.zeros(0)

    @property
    def goal(self) -> float | None:
        """The return that counts as success: the preset's, or else gymnasium's for the level."""
        goal, level = self.setting("stop_at_return"), self.setting("env.level")
        is_standard = isinstance(level, str) and not self.setting("env.arguments")
        if goal is None and is_standard and level in gymnasium.registry:
            goal = gymnasium.registry[level].reward_threshold
        return None if goal is None else float(goal)

    @property
    def has_succeeded(self) -> bool:
        last = [*self._evaluations[-1:], *(each.mean() for each in ends(self.returns)[1:])]
        return self.goal is not None and max(last, default=-math.inf) >= self.goal

    @property
    def has_improved(self) -> bool:
        """A run that began with trained weights gets the benefit of the doubt."""
        return has_risen(self.returns) or bool(self.setting("checkpoint_restore_dir"))

    @property
    def is_stuck(self) -> bool:
        """No better than at its start; or short of its goal, and no longer getting better.

        A policy that has found the best actions is as certain, and as extreme, as one that has
        given up. Only the returns tell the two apart.
        """
        if self.has_succeeded:
            return False
        is_rising = has_risen(self.returns[len(self.returns) // 2 :])
        return not self.has_improved or (self.goal is not None and not is_rising)


def ends(returns: Array) -> tuple[Array, ...]:
    """The first and the last few, if there are enough to compare."""
    if len(returns) < LEAST_EPISODES:
        return ()
    count = max(min(len(returns) // 3, 20), min(len(returns) // 20, 100))
    return returns[:count], returns[-count:]


def has_risen(returns: Array) -> bool:
    """By Welch's statistic."""
    if not (both := ends(returns)):
        return False
    error = math.sqrt(sum(each.var(ddof=1) / len(each) for each in both))
    return bool(both[1].mean() - both[0].mean() > SURE * error)


def lately(values: Array) -> float:
    """The median of the last third."""
    return float(np.median(values[2 * len(values) // 3 :]))
