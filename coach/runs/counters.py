"""How far a run has come, what it counts as a step, and how far it may go."""

import dataclasses
import math
import operator
import statistics
from dataclasses import dataclass, field
from typing import Any, Self

from coach.parameters import Preset
from coach.runs.episode_info import InfoValues, mean_info
from coach.runs.metric import RETURN

RECENT_EPISODES = 20
"""The training return is the mean over this many episodes."""


@dataclass(frozen=True)
class StepUnit:
    """What a run counts for `--steps`, its progress and its plots."""

    column: str
    """Its name in the logs and the summary."""
    singular: str
    plural: str
    label: str
    """Its name on the axis of a plot."""


ENV_STEPS = StepUnit("env_steps", "step", "steps", "environment steps")
UPDATES = StepUnit("updates", "update", "updates", "updates")


def step_unit(is_online: bool) -> StepUnit:
    """An online agent counts environment steps. An offline one takes none, and counts updates."""
    return ENV_STEPS if is_online else UPDATES


def step_unit_of(preset: Preset) -> StepUnit:
    """What a run of this preset counts."""
    return step_unit(bool(preset.agent.collect_new_data))


@dataclass
class Counters:
    """A run's progress. Every checkpoint holds it."""

    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    seconds: float = 0.0
    """Time spent training, without start-up and evaluation."""
    evaluations: int = 0
    restarts: int = 0
    """How many workers have been restarted."""
    best_score: float | None = None
    """The best score of an evaluation, by `best_metric`."""
    best_metric: str = RETURN
    """The `evaluation_metric` by which the best checkpoint was chosen."""
    recent_returns: list[float] = field(default_factory=list)
    recent_infos: list[InfoValues] = field(default_factory=list)
    info_names: list[str] = field(default_factory=list)
    """The entries of `info` that the run has logged, in training or in evaluation."""
    is_online: bool = True
    """False for an agent that learns only from a dataset."""

    @property
    def unit(self) -> StepUnit:
        return step_unit(self.is_online)

    @property
    def steps(self) -> int:
        """What `--steps` counts, in `unit`."""
        return self.env_steps if self.is_online else self.updates

    @property
    def train_return(self) -> float | None:
        return statistics.fmean(self.recent_returns) if self.recent_returns else None

    @property
    def train_info(self) -> InfoValues:
        """The means of `info` over the same episodes as `train_return`."""
        return mean_info(self.recent_infos.copy())  # the progress line reads it in another thread

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0

    def add_episode(self, episode_return: float, info: InfoValues) -> None:
        self.episodes += 1
        self.recent_returns.append(episode_return)
        del self.recent_returns[:-RECENT_EPISODES]
        self.recent_infos.append(info)
        del self.recent_infos[:-RECENT_EPISODES]

    def to_json(self) -> dict[str, Any]:
        """The counters as a checkpoint stores them. Two have older names there."""
        stored = dataclasses.asdict(self)
        stored["plays"] = stored.pop("is_online")
        stored["best_return"] = stored.pop("best_score")
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_json`. Raises ValueError if no run can have had these counters."""
        fields = dict(stored)
        is_online = fields.pop("plays", True)
        best_score = fields.pop("best_return", None)
        try:
            counters = cls(**fields, is_online=is_online, best_score=best_score)
            counters._check()
        except (TypeError, AttributeError, OverflowError) as error:
            raise ValueError(str(error)) from error
        return counters

    def _check(self) -> None:
        for count in (self.env_steps, self.episodes, self.updates, self.evaluations, self.restarts):
            if not 0 <= operator.index(count) < 2**63:
                raise ValueError(f"{count} is no count")
        if not 0 <= self.seconds < math.inf:
            raise ValueError(f"{self.seconds} is no time")
        for items in (self.recent_returns, self.recent_infos, self.info_names):
            if not isinstance(items, list):
                raise ValueError(f"{items!r} is no list")
        for name in (self.best_metric, *self.info_names):
            if not isinstance(name, str):
                raise ValueError(f"{name!r} is no name")
        amounts = [*self.recent_returns, *self.train_info.values()]
        if self.best_score is not None:
            amounts.append(self.best_score)
        for amount in amounts:
            if not math.isfinite(amount):
                raise ValueError(f"{amount} is not finite")


class Budget:
    """A preset's limits on steps, seconds, episodes and updates."""

    def __init__(self, preset: Preset) -> None:
        limits = {
            "steps": preset.num_env_steps,
            "seconds": preset.max_seconds,
            "episodes": preset.num_episodes,
            "updates": preset.num_training_iterations,
        }
        self._limits = [(name, limit) for name, limit in limits.items() if limit is not None]
        self.is_endless = self._limits == [("updates", Preset.num_training_iterations)]
        """Whether the only limit is the default one on updates, which no run reaches."""

    def exhausted(self, counters: Counters) -> str | None:
        """The name of the counter that has reached its limit, if one has."""
        for name, limit in self._limits:
            if getattr(counters, name) >= limit:
                return name
        return None

    def share_used(self, counters: Counters) -> float:
        """From 0 to 1: how near the run is to its nearest limit."""
        if self.exhausted(counters):
            return 1.0
        return float(max(getattr(counters, name) / limit for name, limit in self._limits))


class Period:
    """Says when a counter has passed another multiple of `every`. With 0, it never does."""

    def __init__(self, every: float, now: float) -> None:
        self._every = every
        self._passed = now // every if every else 0

    def is_due(self, now: float) -> bool:
        if not self._every or now // self._every == self._passed:
            return False
        self._passed = now // self._every
        return True
