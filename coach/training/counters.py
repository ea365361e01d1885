"""How far a run has come, and the rules that end it."""

import statistics
from dataclasses import dataclass, field

from coach.parameters import Preset

RECENT_EPISODES = 20
DEFAULT_STEPS_BETWEEN_EVALUATIONS = 10_000


@dataclass(frozen=True)
class Clock:
    """What `--steps` counts: environment steps, or the updates of an agent that does not play."""

    column: str
    """Its name in the counters, the logs and the summary."""
    unit: str
    label: str
    """For an axis."""


def clock(plays: object) -> Clock:
    return _STEPS if plays else _UPDATES


_STEPS = Clock("env_steps", "steps", "environment steps")
_UPDATES = Clock("updates", "updates", "updates")


@dataclass
class Counters:
    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    seconds: float = 0.0
    """Of training, without start-up and evaluation."""
    evaluations: int = 0
    restarts: int = 0
    """Of workers."""
    best_return: float | None = None
    recent_returns: list[float] = field(default_factory=list)
    plays: bool = True
    """False for an agent that learns only from a dataset."""

    @property
    def steps(self) -> int:
        """What `--steps` counts."""
        return self.env_steps if self.plays else self.updates

    @property
    def unit(self) -> str:
        return clock(self.plays).unit

    def add_episode(self, total_reward: float) -> None:
        self.episodes += 1
        self.recent_returns = [*self.recent_returns[1 - RECENT_EPISODES :], total_reward]

    @property
    def train_return(self) -> float | None:
        return statistics.fmean(self.recent_returns) if self.recent_returns else None

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0


class Budget:
    """The stop rules that count something."""

    def __init__(self, preset: Preset) -> None:
        limits = {
            ("steps", "steps"): preset.num_env_steps,
            ("seconds", "seconds"): preset.max_seconds,
            ("episodes", "episodes"): preset.num_episodes,
            ("updates", "updates"): preset.num_training_iterations,
        }
        self._limits = [(*names, limit) for names, limit in limits.items() if limit is not None]
        self.is_endless = [limit for *_, limit in self._limits] == [Preset.num_training_iterations]

    def exhausted(self, counters: Counters) -> str | None:
        """Which limit has been reached, if any."""
        for reason, counter, limit in self._limits:
            if getattr(counters, counter) >= limit:
                return reason
        return None

    def share_used(self, counters: Counters) -> float:
        shares = (
            getattr(counters, name) / limit if limit else 1 for _, name, limit in self._limits
        )
        return min(1.0, max(shares))


class Period:
    """Says when a counter has passed another multiple of `every`. 0 is never."""

    def __init__(self, every: float, now: float) -> None:
        self._every = every
        self._passed = now // every if every else 0

    def is_due(self, now: float) -> bool:
        if not self._every or now // self._every == self._passed:
            return False
        self._passed = now // self._every
        return True


class EvaluationPeriods:
    def __init__(self, preset: Preset, counters: Counters) -> None:
        every = {
            "steps": _steps_between_evaluations(preset, counters.plays),
            "episodes": counters.plays and preset.evaluate_every_x_episodes,
            "updates": preset.evaluate_every_x_training_iterations,
        }
        self._counters = counters
        self._periods = {
            name: Period(each, getattr(counters, name)) for name, each in every.items() if each
        }

    def is_due(self) -> bool:
        is_due = False
        for name, period in self._periods.items():
            is_due |= period.is_due(getattr(self._counters, name))
        return is_due


def _steps_between_evaluations(preset: Preset, plays: bool) -> int:
    has_period = (
        preset.evaluate_every_x_steps
        or preset.evaluate_every_x_training_iterations
        or (plays and preset.evaluate_every_x_episodes != Preset.evaluate_every_x_episodes)
    )
    if has_period or preset.stop_at_return is None:
        return preset.evaluate_every_x_steps
    tenth = (preset.num_env_steps or 0) // 10
    return min(tenth, DEFAULT_STEPS_BETWEEN_EVALUATIONS) or DEFAULT_STEPS_BETWEEN_EVALUATIONS
