"""What a job and whatever runs it ask of each other. Nothing here says where the work is done."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias


class ReportProgress(Protocol):
    def __call__(self, news: Any, patience: float) -> bool:
        """Tell the job, and promise to report again or end within `patience` seconds.

        It waits for the job's answer, which is True if the work should stop early.
        """


Work: TypeAlias = Callable[[ReportProgress], Any]
"""Runs elsewhere. It, its news and its result travel by pickle."""


@dataclass(frozen=True)
class JobOutcome:
    result: Any = None
    failure: str | None = None
    """Why there is no result: an error, a crash or a hang."""
    output: str = ""
    """The end of what the work printed, with its stack if it crashed or hung."""


class Job(ABC):
    """Stays in the caller's process, where its methods are called one at a time."""

    cores: int = 1
    """How many it keeps busy. One that wants more than there are runs alone."""
    patience: float = 300
    """Seconds from the start of its work to the first report or the end, before it has hung."""
    kind: Hashable = None
    """A process serves one job after another, but only of one kind."""

    @abstractmethod
    def begin(self) -> Work:
        """Its turn has come."""

    def hear(self, news: Any) -> bool:
        """Answer a report. True asks the work to stop early."""
        return False

    @abstractmethod
    def end(self, outcome: JobOutcome) -> None:
        """Also after a failure, but not after an interrupt."""


class Executor(Protocol):
    def run(self, jobs: Iterable[Job]) -> None:
        """Run them all. The next is drawn only once there is room, so it can depend on the ended.

        Raises:
            KeyboardInterrupt: on Ctrl-C or SIGTERM, once the running work has been interrupted.
        """

    def close(self) -> None:
        """End the processes that were kept for more jobs."""
