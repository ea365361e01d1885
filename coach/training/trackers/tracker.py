"""What Coach asks of an experiment tracker."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

PROJECT = "coach"
"""The MLflow experiment or the W&B project, unless the library's own variable names another."""
SECONDS_TO_FINISH = 60
"""How long a run that has ended waits for a tracker to take what is left."""


@dataclass(frozen=True)
class TrackedRun:
    """What a tracker is told of a run as it starts or resumes."""

    folder: Path
    name: str
    group: str
    """Shared by the runs in one folder, such as a sweep's trials."""
    parameters: dict[str, Any]
    """The preset's fields as JSON data, by their dotted names."""
    step_name: str
    """What the steps count: `env_steps` or `updates`."""


class Tracker(ABC):
    """One run in a tracker. Its library is imported only when an instance is made."""

    package: ClassVar[str]
    """The library's name, which is also that of the field and of the extra."""
    title: ClassVar[str]
    address: dict[str, str]
    """What finds this run in the tracker again. It is stored in the run folder."""

    @abstractmethod
    def __init__(self, run: TrackedRun, address: dict[str, str]) -> None:
        """Go on with the tracker's run at `address`, or begin a new one if that is empty."""

    @abstractmethod
    def log_metrics(self, step: int, metrics: dict[str, float]) -> None: ...

    @abstractmethod
    def log_video(self, step: int, name: str, gif: Path) -> None:
        """Upload a GIF. `name` is `'evaluation'` or `'best'`."""

    @abstractmethod
    def finish(self, stop_reason: str) -> None: ...
