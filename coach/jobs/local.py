"""The executor of this machine: as many processes as its cores and memory allow."""

import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import wait

from coach.jobs.interface import Job, JobOutcome
from coach.jobs.process import Process, end_all
from coach.jobs.stopping import stopping
from coach.resources import machine_memory, usable_cores

BYTES_FOR_A_PROCESS = 1.5e9
"""TensorFlow and a small run. Runs leave graphs behind, so a process is replaced past this."""
_SECONDS_BETWEEN_LOOKS = 0.2


class LocalExecutor:
    """Starts jobs in their order. A process is reused unless it has failed or grown."""

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores or min(usable_cores(), int(machine_memory() / BYTES_FOR_A_PROCESS)) or 1
        self._idle: list[Process] = []
        self._busy: dict[Process, Job] = {}

    def run(self, jobs: Iterable[Job]) -> None:
        self._coming: Iterator[Job] = iter(jobs)
        self._next: Job | None = None
        with stopping(lambda: self._busy, self.close) as interrupts:
            while not interrupts.received and self._fill():
                self._attend()

    def _fill(self) -> bool:
        """Start what there is room for. False once nothing is left to do."""
        while (free := self._cores - sum(job.cores for job in self._busy.values())) > 0:
            job = self._next = self._next or next(self._coming, None)
            if job is None or (job.cores > free and self._busy):
                break
            self._next, work = None, job.begin()
            process = self._process_for(job)
            self._busy[process] = job
            process.start(work, job.patience)
        return bool(self._busy)

    def _process_for(self, job: Job) -> Process:
        for process in self._idle:
            if process.kind == job.kind and process.is_alive():
                self._idle.remove(process)
                return process
        end_all(self._idle)  # they would only hold memory
        self._idle.clear()
        return Process(job.kind)

    def _attend(self) -> None:
        wait([process.connection for process in self._busy], _SECONDS_BETWEEN_LOOKS)
        for process, job in list(self._busy.items()):
            if process.connection.poll():
                outcome = process.answer(job.hear)
            elif not process.is_alive():  # a child of its own may hold the connection open
                outcome = process.crashed()
            else:
                outcome = process.hung() if time.monotonic() > process.deadline else None
            if outcome:
                self._end(process, outcome)

    def _end(self, process: Process, outcome: JobOutcome) -> None:
        job = self._busy.pop(process)
        if outcome.failure is None and not process.has_outgrown(BYTES_FOR_A_PROCESS):
            self._idle.append(process)
        else:
            end_all([process])
        job.end(outcome)

    def close(self) -> None:
        processes = [*self._idle, *self._busy]
        self._idle, self._busy = [], {}
        end_all(processes)
