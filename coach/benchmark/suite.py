"""What `coach drive` asks of a benchmark suite."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium

from coach.benchmark.report import RouteResult
from coach.parameters import EnvironmentParameters
from coach.parameters.imports import import_object
from coach.simulator import Env

_FINDER = "coach.environments.suites:find_suite"


@dataclass(frozen=True)
class SuiteChoice:
    """A suite, and the part of it that is wanted. `coach.drive` describes the fields."""

    name: str
    levels: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    weathers: tuple[str, ...] = ()
    routes: int | None = None
    seed: int = 0
    maps: str | None = None
    rules: str | None = None


@dataclass(frozen=True)
class Trial:
    """One episode of a suite. It is the same whatever else is driven, and on whichever worker."""

    town: str
    task: str
    weather: str
    route: str
    seed: int


class TrialEnv(gymnasium.Wrapper[Any, Any, Any, Any], ABC):
    """Plays a suite's trials by its rules. `render` shows the car's view beside a map."""

    trial: Trial
    """The one that the next `reset` starts."""

    @abstractmethod
    def result(self) -> RouteResult:
        """The outcome of the episode that has just ended."""


class Suite(ABC):
    """A list of trials, and the rules that score them. It is pickled for each worker."""

    name: str
    rules: str
    """The version of the Leaderboard whose penalties give the driving score."""
    trials: Sequence[Trial]
    unstaged_scenarios: dict[str, int]
    """How many scenarios of each type the chosen routes list. None of them is staged."""
    notes: list[str]
    """What a reader of the scores must know."""

    @abstractmethod
    def prepare(self, parameters: EnvironmentParameters, *, needs_pictures: bool) -> None:
        """Change a preset's `env` to serve the trials.

        Args:
            needs_pictures: if False, nobody looks at the cameras, so they may be left out.
        """

    @abstractmethod
    def wrap(self, env: Env) -> TrialEnv:
        """Wrap an environment that was made from the prepared parameters."""

    @abstractmethod
    def rates_per_km(self, results: Sequence[RouteResult]) -> dict[str, float]:
        """How often each infraction happened per kilometre of these routes."""


def load_suite(choice: SuiteChoice, parameters: EnvironmentParameters) -> Suite:
    """Build the chosen suite for the simulator of `parameters`, or raise `InputError`."""
    suite: Suite = import_object(_FINDER)(choice, parameters)
    return suite
