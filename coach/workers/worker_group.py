"""A pool's workers: starting them, waiting for them, and replacing one that fails."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from coach.errors import InputError, WorkerError
from coach.parameters.base import fields_read
from coach.workers.ids import registered
from coach.workers.seeds import SeedStream
from coach.workers.transports import Host, Transport
from coach.workers.worker import WorkerConfig, WorkerInfo


class WorkerGroup:
    """Workers by number. Each has a stretch of the environments, and of the buffers's rows."""

    def __init__(self, config: WorkerConfig, host: Host, count: int) -> None:
        if host.can_restart:  # in other processes
            config = dataclasses.replace(config, specs=registered(config.env))
        self._config, self._host = config, host
        shares = np.array_split(np.arange(len(config.indices)), count)
        self.rows = [slice(int(share[0]), int(share[-1]) + 1) for share in shares]
        self.workers: list[Transport] = []
        self.starting: set[int] = set()
        """Replacements that have yet to answer."""

    def start(self, episodes: SeedStream, meanwhile: Callable[[], object]) -> WorkerInfo:
        for number, rows in enumerate(self.rows):
            self.workers.append(self._host.launch(f"worker {number}"))
            self._post_start(number, episodes, [0] * (rows.stop - rows.start))
        if self._host.can_restart:  # in other processes
            meanwhile()
        reports: list[WorkerInfo] = [worker.collect() for worker in self.workers]
        self._problem = reports[0].env_spec
        for report in reports:
            self._check(report)
        fields_read(self._config.env).update(reports[0].fields_read)
        self.buffers = self._host.make_buffers(self._problem, len(self._config.indices))
        for worker, rows in zip(self.workers, self.rows, strict=True):
            worker.attach(self.buffers, rows)
        for worker in self.workers:
            worker.collect()
        return reports[0]

    def _post_start(self, number: int, episodes: SeedStream, numbers: list[int]) -> None:
        config = dataclasses.replace(self._config, indices=self._config.indices[self.rows[number]])
        self.workers[number].post("start", config, episodes, numbers)

    def _check(self, report: WorkerInfo) -> None:
        if report.env_spec != self._problem:
            raise InputError("The workers' environments have different spaces.")

    def replace(self, number: int, episodes: SeedStream, numbers: list[int]) -> None:
        """End a worker and all that it started. Another begins these episodes in its place."""
        old = self.workers[number]
        old.ask_to_close()
        old.close()
        self.workers[number] = self._host.launch(old.name)
        self._post_start(number, episodes, numbers)
        self.starting.add(number)

    def collect(self, number: int) -> None:
        """Wait for a worker to finish its step, or its start."""
        worker = self.workers[number]
        if number not in self.starting:
            worker.collect()
            return
        try:
            self._check(worker.collect())
        except InputError as error:  # the same input has served before
            raise WorkerError(f"Worker {number} did not start again: {error}") from error
        worker.attach(self.buffers, self.rows[number])
        worker.collect()
        self.starting.remove(number)

    def call(self, arguments: dict[int, tuple[Any, ...]], method: str) -> dict[int, WorkerError]:
        """Call idle workers side by side. Returns the errors of those that failed."""
        for number, args in arguments.items():
            self.workers[number].post(method, *args)
        failures = {}
        for number in arguments:
            try:
                self.workers[number].collect()
            except WorkerError as error:
                failures[number] = error
        return failures

    def ready(self, busy: list[int], patience: float) -> list[int]:
        """Those that have answered `patience` seconds after the first, or that are overdue."""
        waiting = {self.workers[number]: number for number in busy}
        due = min(waiting, key=lambda worker: worker.deadline)
        ready: list[int] = []
        until = due.deadline
        while waiting and (answered := self._host.wait(waiting, until - time.monotonic())):
            if not ready:
                until = time.monotonic() + patience
            ready += [waiting.pop(worker) for worker in answered]
        if due in waiting and time.monotonic() >= due.deadline:
            ready.append(waiting[due])  # to collect it is to report it
        return ready

    def close(self) -> None:
        workers, self.workers = self.workers, []
        for worker in workers:
            worker.ask_to_close()
        for worker in workers:
            worker.close()
        self._host.close()
