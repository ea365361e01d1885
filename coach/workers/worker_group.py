"""A pool's workers: starting them, waiting for them, and replacing one that fails."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.errors import CoachError, InputError, WorkerError
from coach.parameters.base import fields_read
from coach.resources import require_memory
from coach.workers.boundary.making import require_same_spaces
from coach.workers.ids import registered_specs
from coach.workers.seeds import SeedStream
from coach.workers.transports import Host, Transport
from coach.workers.worker import StepReport, WorkerConfig, WorkerInfo

_COPIES_OF_AN_OBSERVATION = 6
"""Two in the buffers, and those on the way through the agent's memory and its network."""


class WorkerGroup:
    """Numbered workers. Each has a range of the environments, and their rows of the buffers.

    Args:
        config: describes all of the pool's environments.
        host: launches the workers, in this process, in others or on a cluster.
        count: the number of workers.
    """

    def __init__(self, config: WorkerConfig, host: Host, count: int) -> None:
        self._uses_processes = host.can_restart
        if self._uses_processes:
            config = dataclasses.replace(config, specs=registered_specs(config.env))
        self._config = config
        self._host = host
        shares = np.array_split(np.arange(len(config.indices)), count)
        self.rows = [slice(int(share[0]), int(share[-1]) + 1) for share in shares]
        """Each worker's environments."""
        self.workers: list[Transport] = []
        self._restarting: set[int] = set()
        """The replacements that have not yet answered `start`."""

    def start(self, episodes: SeedStream, meanwhile: Callable[[], object]) -> WorkerInfo:
        """Launch the workers, make `buffers`, and wait until the first observations are there."""
        for number, rows in enumerate(self.rows):
            self.workers.append(self._host.launch(f"worker {number}"))
            self._post_start(number, episodes, [0] * (rows.stop - rows.start))
        if self._uses_processes:
            meanwhile()
        infos: list[WorkerInfo] = [worker.collect() for worker in self.workers]
        self._interface = infos[0].interface
        self._env_spec = infos[0].env_spec
        for info in infos:
            self._check_spaces(info)
        fields_read(self._config.env).update(infos[0].fields_read)

        count = len(self._config.indices)
        require_memory(
            _COPIES_OF_AN_OBSERVATION * count * self._env_spec.observation_bytes,
            "Use fewer environments, or smaller observations.",
            f"The observations of {count:,} environments need",
        )
        self.buffers = self._host.make_buffers(self._env_spec, count)
        for worker, rows in zip(self.workers, self.rows, strict=True):
            worker.attach(self.buffers, rows)
        for worker in self.workers:
            worker.collect()
        return infos[0]

    def replace(
        self,
        number: int,
        episodes: SeedStream,
        episode_numbers: list[int],
        calls: Sequence[tuple[str, int]],
    ) -> None:
        """End a worker and all that it started, and launch another that begins these episodes.

        Its environments first get the `calls` that the old ones have had.
        """
        old = self.workers[number]
        old.ask_to_close()
        old.close()
        self.workers[number] = self._host.launch(old.name)
        self._post_start(number, episodes, episode_numbers, calls)
        self._restarting.add(number)

    def collect(self, number: int) -> StepReport | None:
        """Wait for a worker to finish its step, or for a replacement to be ready for one.

        Returns what `Worker.step` returned.
        """
        worker = self.workers[number]
        if number not in self._restarting:
            report: StepReport | None = worker.collect()
            return report
        try:
            self._check_spaces(worker.collect())
        except InputError as error:  # the same parameters have worked, so another try may too
            raise WorkerError(f"Worker {number} did not start again: {error}") from error
        worker.attach(self.buffers, self.rows[number])
        worker.collect()
        self._restarting.remove(number)
        return None

    def call(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        """Call a method of some idle workers in parallel. Returns each one's result or error."""
        for number, args in arguments.items():
            self.workers[number].post(method, *args)
        answers = {}
        for number in arguments:
            try:
                answers[number] = self.workers[number].collect()
            except CoachError as error:
                answers[number] = error
        return answers

    def ready(self, busy: list[int], patience: float) -> list[int]:
        """Return the busy workers that answer within `patience` seconds of the first to do so.

        A worker that is past its deadline is among them, so that collecting it reports the hang.
        """
        waiting = {self.workers[number]: number for number in busy}
        first_due = min(waiting, key=lambda worker: worker.deadline)
        ready: list[int] = []
        until = first_due.deadline
        while waiting:
            answered = self._host.wait(waiting, until - time.monotonic())
            if not answered:
                break
            if not ready:
                until = time.monotonic() + patience
            ready += [waiting.pop(worker) for worker in answered]
        if first_due in waiting and time.monotonic() >= first_due.deadline:
            ready.append(waiting[first_due])
        return ready

    def close(self) -> None:
        """End all workers in parallel."""
        workers = self.workers
        self.workers = []
        for worker in workers:
            worker.ask_to_close()
        for worker in workers:
            worker.close()
        self._host.close()

    def _post_start(
        self,
        number: int,
        episodes: SeedStream,
        episode_numbers: list[int],
        calls: Sequence[tuple[str, int]] = (),
    ) -> None:
        indices = self._config.indices[self.rows[number]]
        config = dataclasses.replace(self._config, indices=indices)
        self.workers[number].post("start", config, episodes, episode_numbers, calls)

    def _check_spaces(self, info: WorkerInfo) -> None:
        require_same_spaces(self._interface, info.interface)
        if info.env_spec != self._env_spec:
            raise InputError("The workers' environments have different spaces.")
