"""The learner's side of the workers: send actions to some environments, receive their steps."""

import dataclasses
import os
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any, cast

import numpy as np

from coach.errors import InputError
from coach.parameters.base import fields_read
from coach.problem import Array, Arrays, Steps, select
from coach.workers.board import Board
from coach.workers.seeds import Episodes
from coach.workers.transports import InProcess, Subprocess, Transport
from coach.workers.worker import Job, Report


class Pool:
    """The environments of `job`, shared out among workers, and reset to `episodes`."""

    def __init__(
        self,
        job: Job,
        episodes: Episodes,
        processes: int,
        timeout: float,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> None:
        """With no processes, one worker steps all the environments in this one.

        `meanwhile` is called while the workers start.
        """
        self._meanwhile = meanwhile
        self.size = len(job.indices)
        shares = np.array_split(np.arange(self.size), max(processes, 1))
        self._rows = [slice(share[0], share[-1] + 1) for share in shares]
        self._owners = np.repeat(np.arange(len(shares)), [len(share) for share in shares])
        self._workers: list[Transport] = []
        self._busy: list[int] = []
        self._idle = np.ones(self.size, bool)
        try:
            self._start(job, episodes, processes, timeout)
        except BaseException:
            self.close()
            raise

    def _start(self, job: Job, episodes: Episodes, processes: int, timeout: float) -> None:
        with _nameless_file() as file:
            for number, rows in enumerate(self._rows):
                name = f"worker {number}"
                worker = Subprocess(name, file.fileno(), timeout) if processes else InProcess(name)
                self._workers.append(worker)
                worker.post("start", dataclasses.replace(job, indices=job.indices[rows]), episodes)
            self._meanwhile()
            reports: list[Report] = [worker.collect() for worker in self._workers]
            self.interface, self.problem = reports[0].interface, reports[0].problem
            if any(report.problem != self.problem for report in reports):
                raise InputError("The workers' environments have different spaces.")
            fields_read(job.env).update(reports[0].fields_read)
            self._board = Board(self.problem, self.size, file.fileno() if processes else None)
            self._call_all("attach", (self.size, file.fileno()) if processes else self._board)

    def _call_all(self, method: str, *args: Any) -> None:
        for worker in self._workers:
            worker.post(method, *args)
        for worker in self._workers:
            worker.collect()

    @property
    def stepping(self) -> int:
        """How many environments have been sent an action and not yet received."""
        return int(self._board.acting.sum())

    def idle(self) -> Array:
        """The environments that can take an action."""
        return np.flatnonzero(self._idle)

    def observations(self, envs: Array) -> Arrays:
        return select(self._board.observations, envs)

    def send(self, envs: Array, actions: Array) -> None:
        self._board.actions[envs] = actions
        self._board.acting[envs] = True
        for number in dict.fromkeys(self._owners[envs].tolist()):
            self._idle[self._rows[number]] = False
            self._busy.append(number)
            self._workers[number].post("step")

    def receive(self, patience: float | None = None) -> Steps:
        """The steps of all busy workers, or of those ready `patience` seconds after the first."""
        ready = list(self._busy) if patience is None else self._ready(patience)
        for number in ready:
            self._workers[number].collect()
            self._busy.remove(number)
            self._idle[self._rows[number]] = True
        board = self._board
        envs = np.flatnonzero(board.acting & self._idle)
        board.acting[envs] = False
        observations, ended = select(board.observations, envs), board.ended[envs]
        if ended.any():
            for key, array in observations.items():
                array[ended] = board.last_observations[key][envs[ended]]
        return Steps(envs, observations, board.rewards[envs], board.terminated[envs], ended)

    def _ready(self, patience: float) -> list[int]:
        if len(self._workers) == 1:
            return list(self._busy)
        waiting: dict[Any, int] = {self._workers[number]: number for number in self._busy}
        due = min(waiting, key=lambda worker: worker.deadline)
        ready: list[int] = []
        until = due.deadline
        while waiting and (answered := wait(waiting, until - time.monotonic())):
            if not ready:
                until = time.monotonic() + patience
            ready += [waiting.pop(worker) for worker in answered]
        if due in waiting and time.monotonic() >= due.deadline:
            ready.append(waiting[due])  # to collect it is to report it
        return ready

    def reset(self, episodes: Episodes) -> None:
        """Abandon the episodes in progress. No step may be under way."""
        self._call_all("reset", episodes)

    def picture(self) -> Array | None:
        self._workers[0].post("picture")
        return cast(Array | None, self._workers[0].collect())

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.ask_to_close()
        for worker in workers:
            worker.close()


def _nameless_file() -> Any:
    if hasattr(os, "memfd_create"):  # in memory, and free of the small /dev/shm of containers
        return os.fdopen(os.memfd_create("coach"), "r+b")
    return tempfile.TemporaryFile()
