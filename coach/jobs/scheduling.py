"""What the local and the cluster executor share: the queue of jobs, and ending early."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from coach.jobs.interface import Job, JobOutcome
from coach.training.interrupts import Interrupts


class JobQueue:
    """The jobs that have yet to start. Where there are GPUs, a job's GPU probe goes before it."""

    def __init__(self, jobs: Iterable[Job], *, has_gpus: bool) -> None:
        self._undrawn = iter(jobs)
        self._has_gpus = has_gpus
        self._ready: deque[Job] = deque()
        self._job_of_probe: dict[Job, Job] = {}

    def peek(self) -> Job | None:
        """The job that should start next, if there is one. It stays in the queue."""
        if not self._ready and (job := next(self._undrawn, None)):
            probe = job.gpu_probe() if self._has_gpus else None
            if probe:
                self._job_of_probe[probe] = job
            self._ready.append(probe or job)
        return self._ready[0] if self._ready else None

    def pop(self) -> Job:
        """Remove the job that `peek` returned."""
        return self._ready.popleft()

    def finish(self, job: Job, outcome: JobOutcome) -> None:
        """Give a job its outcome. If it was a probe, queue the job that waited for it."""
        job.end(outcome)
        if job in self._job_of_probe:
            self._ready.append(self._job_of_probe.pop(job))


@contextmanager
def closing_if_busy(is_busy: Callable[[], bool], close: Callable[[], None]) -> Iterator[Interrupts]:
    """Hold back Ctrl-C during the block. Then end any running work, and only then pass it on."""
    with Interrupts() as interrupts:
        try:
            yield interrupts
        finally:
            if is_busy():
                close()
    if interrupts.received:
        raise KeyboardInterrupt
