"""What jobs and executors ask of each other, wherever the work is done."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias


class ReportProgress(Protocol):
    """What running work calls to show that it is alive."""

    def __call__(self, progress: Any, timeout: float) -> bool:
        """Pass `progress` to `Job.on_report`, and return its answer: whether to stop early.

        The work counts as hung unless it reports again, or ends, within `timeout` seconds.
        """


Work: TypeAlias = Callable[[ReportProgress], Any]
"""A function that runs in another process. It, its reports and its result must pickle."""


@dataclass(frozen=True)
class JobOutcome:
    """How a job's work ended."""

    result: Any = None
    failure: str | None = None
    """Why there is no result: an error, a crash or a hang."""
    output: str = ""
    """The last that the work printed, with its stack if it crashed or hung."""


class Job(ABC):
    """Hands out a piece of work, and receives its reports and its outcome.

    The job stays in the caller's process, where its methods are called one at a time.
    """

    cores: int = 1
    """How many cores the work keeps busy. A job that wants more than there are runs alone."""
    gpus: int = 0
    """How many GPUs the work uses, where there are any. It sees no others."""
    chooses_own_gpus: bool = False
    """Leave all of this machine's GPUs visible, as a simulator that renders on them needs."""
    timeout: float = 300
    """The seconds that the work has for its first report or its end, before it counts as hung."""
    kind: Hashable = None
    """A process is reused only for jobs of the same kind."""

    def gpu_probe(self) -> "Job | None":
        """A job that must run first, to set `gpus`. It is asked for only where there are GPUs."""
        return None

    @abstractmethod
    def begin(self) -> Work:
        """Return the work. This is called when there is room for it."""

    def on_report(self, progress: Any) -> bool:
        """Receive a report from the work. Return True to ask it to stop early."""
        return False

    @abstractmethod
    def end(self, outcome: JobOutcome) -> None:
        """Receive the outcome. This is called after a failure too, but not after an interrupt."""


class Executor(Protocol):
    """Runs jobs side by side."""

    def run(self, jobs: Iterable[Job]) -> None:
        """Run all the jobs, starting them in their order.

        The next job is taken from `jobs` only once there is room, so a generator can base it on
        the outcomes so far.

        Raises:
            KeyboardInterrupt: on Ctrl-C or SIGTERM, once the running work has been interrupted.
        """

    def close(self) -> None:
        """End the processes that were kept for more jobs."""
