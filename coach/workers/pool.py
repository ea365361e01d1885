"""The learner's side of the workers: send actions to some environments, receive their steps."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from coach.env_spec import Array, Arrays, Steps
from coach.errors import BadValueError, InputError, RunError, WorkerError
from coach.workers.action_log import ActionLog
from coach.workers.seeds import SeedStream
from coach.workers.transports import Host, OwnProcess, Processes
from coach.workers.worker import WorkerConfig
from coach.workers.worker_group import WorkerGroup


@dataclass(frozen=True)
class WorkerFailure:
    """A worker failed, and was replaced. Its environments begin new episodes."""

    unanswered: Array
    """Those that had been sent an action."""
    waiting: tuple[Array, Arrays]
    """The others, and their last observations."""
    cause: str


class EnvPool:
    """The environments of `config`, shared out among workers, and reset to `episodes`."""

    def __init__(
        self,
        config: WorkerConfig,
        episodes: SeedStream,
        processes: int,
        timeout: float,
        meanwhile: Callable[[], object] = lambda: None,
        *,
        restarts: int = 0,
        host: Host | None = None,
    ) -> None:
        """With no processes, one worker steps all the environments in this one.

        Args:
            meanwhile: called while the workers start.
            restarts: how often a worker is replaced without its finishing an episode in between.
            host: where the processes run, if not on this machine.
        """
        host = host or (Processes(timeout) if processes else OwnProcess())
        self.size = len(config.indices)
        self.action_log = ActionLog(episodes, self.size)
        self.failures: list[WorkerFailure] = []
        """For the caller to take."""
        self._group = group = WorkerGroup(config, host, max(processes, 1))
        self._most_restarts = restarts if host.can_restart else 0
        self._restarts: dict[int, int] = {}
        self._owners = np.repeat(np.arange(len(group.rows)), [r.stop - r.start for r in group.rows])
        self._all, self._busy = np.arange(self.size), list[int]()
        self._all.flags.writeable = False
        self._idle = np.ones(self.size, bool)
        try:
            report = group.start(episodes, meanwhile)
        except BaseException:
            self.close()
            raise
        self.interface, self.env_spec, self._buffers = (
            report.interface,
            report.env_spec,
            group.buffers,
        )
        self.repeats = report.repeats
        """Whether an episode's seed and actions should lead to the same observations again."""

    @property
    def is_busy(self) -> bool:
        """Whether there is anything to `receive`."""
        return bool(self._busy)

    def abandon(self) -> Array:
        """The environments of busy workers will play no more. Returns those that had an action."""
        for env in np.flatnonzero(~self._idle | self._buffers.acting).tolist():
            self.action_log.invalidate(env)
        return np.flatnonzero(self._buffers.acting)

    def idle(self) -> Array:
        """The environments that can take an action."""
        return self._idle.nonzero()[0] if self._busy else self._all

    def observations(self, envs: Array) -> Arrays:
        return {key: array.take(envs, axis=0) for key, array in self._buffers.observations.items()}

    def send(self, envs: Array, actions: Array) -> None:
        group, everyone = self._group, len(envs) == self.size
        self._buffers.actions[slice(None) if everyone else envs] = actions
        self._buffers.acting[envs] = True
        owners = range(len(group.rows)) if everyone else dict.fromkeys(self._owners[envs].tolist())
        for number in owners:
            self._idle[group.rows[number]] = False
            self._busy.append(number)
            group.workers[number].post("step")

    def receive(self, patience: float | None = None) -> Steps:
        """The steps of all busy workers, or of those ready `patience` seconds after the first.

        A worker that failed gives none: see `failures`.
        """
        if patience is None or len(self._busy) < 2:
            while self._busy:
                self._collect(self._busy[0])
        else:
            for number in self._group.ready(self._busy, patience):
                self._collect(number)
        buffers = self._buffers
        envs = (buffers.acting & self._idle if self._busy else buffers.acting).nonzero()[0]
        buffers.acting[envs] = False
        observations, ended = self.observations(envs), buffers.done[envs]
        if (over := envs[ended]).size:
            for key, array in observations.items():
                array[ended] = buffers.last_observations[key][over]
            for number in self._owners[over].tolist():
                self._restarts.pop(number, None)
        if envs.size:
            self.action_log.note(envs, buffers.actions.take(envs, axis=0), ended)
        return Steps(envs, observations, buffers.rewards[envs], buffers.terminated[envs], ended)

    def _collect(self, number: int) -> None:
        self._busy.remove(number)
        try:
            self._group.collect(number)
        except WorkerError as error:
            self._replace(number, error)
        else:
            self._idle[self._group.rows[number]] = True

    def _replace(self, number: int, error: WorkerError) -> None:
        rows = self._group.rows[number]
        self._restarts[number] = count = self._restarts.get(number, 0) + 1
        if not self._most_restarts:
            raise error
        if count > self._most_restarts:
            raise WorkerError(
                f"Worker {number} has failed {count} times without finishing an episode, which is "
                f"more than max_worker_restarts. {error}"
            ) from error
        envs, acting = self._all[rows], self._buffers.acting[rows]
        waiting = envs[~acting], self.observations(envs[~acting])
        is_named = f"worker {number}" in str(error).lower()
        cause = str(error) if is_named else f"In worker {number}: {error}"
        self.failures.append(WorkerFailure(envs[acting], waiting, cause))
        self._buffers.acting[rows] = self._idle[rows] = False
        for env in envs.tolist():
            self.action_log.begin(env, self.action_log.number(env) + 1)
        self._group.replace(
            number, self.action_log.episodes, list(map(self.action_log.number, envs))
        )
        self._busy.append(number)

    def reset(self, episodes: SeedStream) -> None:
        """Abandon the episodes in progress, and whatever a step that failed has left."""
        while self._busy:
            with suppress(BadValueError, InputError):
                self._collect(self._busy[0])
        self._buffers.acting[:], self._idle[:] = False, True
        self.action_log = ActionLog(episodes, self.size)
        self._call(dict.fromkeys(range(len(self._group.rows)), (episodes,)), "reset")

    def begin(self, numbers: dict[int, int]) -> None:
        """These environments begin the episodes of these numbers, in a pool that `repeats`."""
        each: dict[int, dict[int, int]] = {}
        for env, number in numbers.items():
            self.action_log.begin(env, number)
            each.setdefault(int(self._owners[env]), {})[env] = number
        self._call({worker: (own,) for worker, own in each.items()}, "begin")

    def _call(self, arguments: dict[int, tuple[Any, ...]], method: str) -> None:
        for number, error in self._group.call(arguments, method).items():
            self._replace(number, error)
        while self._busy:
            self._collect(self._busy[0])

    def picture(self) -> Array | None:
        return cast(Array | None, self._ask("picture"))

    def ask(self, question: Callable[[Any], Any]) -> Any:
        """`question(env)` for the first environment, or `question(None)` if it is in a batch."""
        return self._ask("ask", question)

    def _ask(self, method: str, *args: Any) -> Any:
        if 0 in self._busy:
            raise RunError("The first worker was asked a question in the middle of a step.")
        while True:  # until it answers, or has failed too often
            self._group.workers[0].post(method, *args)
            try:
                return self._group.workers[0].collect()
            except WorkerError as error:
                self._replace(0, error)
            while 0 in self._busy:
                self._collect(0)

    def close(self) -> None:
        self._group.close()
