"""The learner's side of the workers: send actions to some environments, receive their steps."""

import functools
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from coach.env_spec import Array, Arrays, Steps
from coach.errors import BadValueError, CoachError, InputError, RunError, WorkerError
from coach.workers.action_log import ActionLog
from coach.workers.call_log import CallLog, Position, encode_call
from coach.workers.info_entries import EpisodeInfoLimit, EpisodeInfos
from coach.workers.seeds import SeedStream
from coach.workers.transports import Host, InProcessHost, SubprocessHost
from coach.workers.worker import WorkerConfig
from coach.workers.worker_group import WorkerGroup


@dataclass(frozen=True)
class WorkerFailure:
    """A worker failed and was replaced. Its environments begin new episodes."""

    unanswered: Array
    """The environments that had been sent an action, whose step is lost."""
    waiting: tuple[Array, Arrays]
    """The worker's other environments, and their last observations."""
    cause: str


class EnvPool:
    """A vector of environments, divided among workers. Each resets itself when its episode ends.

    One step is `send(envs, actions)` and then `receive()`. Environments without an action wait.

    Args:
        config: describes all of the pool's environments.
        episodes: gives each episode's seed.
        processes: the number of worker processes. With 0, one worker runs in this process.
        timeout: the seconds that a worker process may take to answer.
        meanwhile: called while worker processes start.
        restarts: how often a worker is replaced without its finishing an episode in between.
        host: where the processes run, if not on this machine.
        warn: takes a topic and a warning of it, to show the user.
    """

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
        warn: Callable[[str, str], None] = lambda topic, warning: None,
    ) -> None:
        if host is None:
            host = SubprocessHost(timeout) if processes else InProcessHost()
        self.size = len(config.indices)
        self.action_log = ActionLog(episodes, self.size)
        self._warn = warn
        self.call_log = CallLog(functools.partial(warn, "calls"))
        self._info_limit = EpisodeInfoLimit(functools.partial(warn, "info"))
        self._episode_infos: EpisodeInfos = {}
        """Those of the steps that are collected and not yet received."""
        self.failures: list[WorkerFailure] = []
        """The workers that were replaced. The caller removes each entry once it has handled it."""
        self._all_envs = np.arange(self.size)
        self._all_envs.flags.writeable = False

        self._group = WorkerGroup(config, host, max(processes, 1))
        self._worker_of = np.empty(self.size, int)
        for worker, rows in enumerate(self._group.rows):
            self._worker_of[rows] = worker
        self._busy: list[int] = []
        """The workers that are stepping or restarting."""
        self._answered: set[int] = set()
        """The busy workers whose steps `call_envs` has waited for, ahead of `receive`."""
        self._most_restarts = restarts if host.can_restart else 0
        self._restarts: dict[int, int] = {}
        """How often each worker has been replaced since it last finished an episode."""

        try:
            worker_info = self._group.start(episodes, meanwhile)
        except BaseException:
            self.close()
            raise
        self._buffers = self._group.buffers
        self.interface = worker_info.interface
        self.env_spec = worker_info.env_spec
        self.repeats = worker_info.repeats
        """Whether an episode's seed and actions should lead to the same observations again."""
        self.notices = worker_info.notices
        """What the user should know about the environments, such as a part that is left out."""

    @property
    def is_busy(self) -> bool:
        """Whether there is anything to `receive`."""
        return bool(self._busy)

    def idle(self) -> Array:
        """Return the environments that can take an action, in rising order."""
        if not self._busy:
            return self._all_envs
        return self._idle_mask().nonzero()[0]

    def observations(self, envs: Array) -> Arrays:
        """Return a copy of these environments' current observations, each [B, ...]."""
        observations = {}
        for key, array in self._buffers.observations.items():
            observations[key] = array.copy() if envs is self._all_envs else array.take(envs, 0)
        return observations

    def send(self, envs: Array, actions: Array) -> None:
        """Start a step of these idle environments: [B] in rising order, [B, action_size]."""
        buffers = self._buffers
        workers = self._group.workers
        if len(envs) == self.size:
            buffers.actions[:] = actions
            buffers.acting.fill(True)
            stepping = list(range(len(workers)))
        else:
            buffers.actions[envs] = actions
            buffers.acting[envs] = True
            stepping = sorted(set(self._worker_of[envs].tolist()))
        for worker in stepping:
            self._busy.append(worker)
            workers[worker].post("step")

    def receive(self, patience: float | None = None) -> Steps:
        """Wait for the steps that were sent, and return them.

        A worker that failed returns no steps: see `failures`.

        Args:
            patience: if given, wait only this many seconds after the first worker has answered.
                A later call returns the steps of the slower workers.
        """
        if patience is None or len(self._busy) < 2 or self._answered:
            while self._busy:
                self._collect(self._busy[0])
        else:
            for worker in self._group.ready(self._busy, patience):
                self._collect(worker)

        buffers = self._buffers
        answered = buffers.acting & self._idle_mask() if self._busy else buffers.acting
        envs = answered.nonzero()[0]
        if len(envs) == self.size:  # as nearly always, and copying is faster than indexing
            envs = self._all_envs
            buffers.acting.fill(False)
            actions, rewards = buffers.actions.copy(), buffers.rewards.copy()
            terminated, done = buffers.terminated.copy(), buffers.done.copy()
        else:
            buffers.acting[envs] = False
            actions, rewards = buffers.actions[envs], buffers.rewards[envs]
            terminated, done = buffers.terminated[envs], buffers.done[envs]
        observations = self.observations(envs)
        for row in done.nonzero()[0].tolist():
            env = envs[row]
            for key, array in observations.items():
                array[row] = buffers.last_observations[key][env]
            if self._restarts:
                self._restarts.pop(int(self._worker_of[env]), None)
        if envs.size:
            self.action_log.record(envs, actions, done)
        info = {}
        for column, key in enumerate(self.env_spec.info_keys):
            info[key] = buffers.info[envs, column]
        episode_infos, self._episode_infos = self._episode_infos, {}
        return Steps(envs, observations, rewards, terminated, done, info, episode_infos)

    def abandon(self) -> Array:
        """Give up the steps under way, and return the environments that had been sent an action.

        The episodes of busy workers can then no longer be resumed.
        """
        for env in np.flatnonzero(~self._idle_mask() | self._buffers.acting).tolist():
            self.action_log.invalidate(env)
        return np.flatnonzero(self._buffers.acting)

    def reset(self, episodes: SeedStream) -> None:
        """Reset every environment to its first episode of this stream. Steps under way are lost."""
        while self._busy:
            with suppress(BadValueError, InputError):
                self._collect(self._busy[0])
        self._buffers.acting.fill(False)
        self._episode_infos = {}
        self.action_log = ActionLog(episodes, self.size)
        self.call_log.end_episodes()
        self._call("reset", dict.fromkeys(range(len(self._group.rows)), (episodes,)))

    def begin(self, numbers: dict[int, int]) -> None:
        """Reset some environments of a pool that `repeats`, each to the episode of its number."""
        by_worker: dict[int, dict[int, int]] = {}
        for env, number in numbers.items():
            self.action_log.begin(env, number)
            by_worker.setdefault(int(self._worker_of[env]), {})[env] = number
        self._call("begin", {worker: (own,) for worker, own in by_worker.items()})

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of each environment, found through its wrappers, and return the results.

        Steps under way finish first, and the next `receive` returns them. The call is logged, so
        that a restarted worker and a resumed run make it again.

        Raises:
            InputError: if there is no such method, an argument cannot be stored in a checkpoint,
                or a result cannot be copied.
            RunError: if the method raises.
        """
        call = encode_call(method, args, kwargs)
        results: dict[int, list[Any]] = {}
        workers = range(len(self._group.rows))
        while lacking := [worker for worker in workers if worker not in results]:
            self._wait_for_busy_workers()
            answers = self._group.call("call_envs", dict.fromkeys(lacking, (call,)))
            self._handle_errors(answers)
            for worker, answer in answers.items():
                if not isinstance(answer, WorkerError):
                    results[worker] = pickle.loads(answer)
        self.call_log.record(call, [self._position(env) for env in range(self.size)])
        return [result for worker in workers for result in results[worker]]

    def repeat_calls(self, positions: Mapping[int, Position | None]) -> None:
        """Make the calls of a restored `call_log` that these idle environments still lack.

        Args:
            positions: for each environment, how far it has come. With None it gets all calls.
        """
        by_worker: dict[int, dict[int, list[tuple[str, int]]]] = {}
        for env, position in positions.items():
            if due := self.call_log.take_due(env, position):
                by_worker.setdefault(int(self._worker_of[env]), {})[env] = due
        self._call("repeat_calls", {worker: (own,) for worker, own in by_worker.items()})

    def picture(self) -> Array | None:
        """Return the image in the first environment's observation, before preprocessing."""
        return cast(Array | None, self._call_first_worker("picture"))

    def ask(self, question: Callable[[Any], Any]) -> Any:
        """Return `question(env)` for the first environment, or `question(None)` for a batch."""
        return self._call_first_worker("ask", question)

    def ask_any(self, question: Callable[[Any], Any]) -> Any:
        """The same for the first environment of any idle worker, so steps may be under way."""
        while True:
            idle = [each for each in range(len(self._group.rows)) if each not in self._busy]
            if not idle:
                self._wait_for_busy_workers()
            worker = idle[0] if idle else 0
            answers = self._group.call("ask", {worker: (question,)})
            self._handle_errors(answers)
            if not isinstance(answers[worker], WorkerError):
                return answers[worker]

    def close(self) -> None:
        self._group.close()

    def _idle_mask(self) -> Array:
        """[size] flags of the environments whose workers are not busy."""
        is_idle = np.ones(len(self._group.rows), bool)
        is_idle[self._busy] = False
        return is_idle.take(self._worker_of)

    def _collect(self, worker: int) -> None:
        """Wait for a busy worker, and replace it if it fails."""
        self._busy.remove(worker)
        if worker in self._answered:
            self._answered.remove(worker)
            return
        try:
            report = self._group.collect(worker)
        except WorkerError as error:
            self._replace(worker, error)
            return
        if report:
            for env, entries in report.episode_infos.items():
                self._episode_infos[env] = self._info_limit.apply(entries)
            for topic, warning in report.warnings.items():
                self._warn(topic, warning)

    def _wait_for_busy_workers(self) -> None:
        """Wait until all workers can take a call. Those that have stepped still count as busy."""
        while waiting := [worker for worker in self._busy if worker not in self._answered]:
            worker = waiting[0]
            self._collect(worker)
            if self._buffers.acting[self._group.rows[worker]].any():
                self._busy.append(worker)
                self._answered.add(worker)

    def _position(self, env: int) -> Position:
        """Where an environment is, counting a step that it has made and `receive` has not seen."""
        number, steps = self.action_log.position(env)
        if not self._buffers.acting[env]:
            return number, steps
        return (number + 1, 0) if self._buffers.done[env] else (number, steps + 1)

    def _replace(self, worker: int, error: WorkerError) -> None:
        """Start a new worker in place of one that failed, or raise if it fails too often."""
        if not self._most_restarts:
            raise error
        count = self._restarts.get(worker, 0) + 1
        self._restarts[worker] = count
        if count > self._most_restarts:
            raise WorkerError(
                f"Worker {worker} has failed {count} times without finishing an episode, which is "
                f"more than max_worker_restarts. {error}"
            ) from error

        if worker in self._answered:  # its step is lost with it
            self._collect(worker)
        rows = self._group.rows[worker]
        envs = self._all_envs[rows]
        acting = self._buffers.acting[rows]
        waiting = envs[~acting]
        cause = str(error)
        if f"worker {worker}" not in cause.lower():
            cause = f"In worker {worker}: {cause}"
        failure = WorkerFailure(envs[acting], (waiting, self.observations(waiting)), cause)
        self.failures.append(failure)

        self._buffers.acting[rows] = False
        numbers = [self.action_log.number(env) + 1 for env in envs.tolist()]
        for env, number in zip(envs.tolist(), numbers, strict=True):
            self.action_log.begin(env, number)
            self._episode_infos.pop(env, None)
        calls = self.call_log.for_new_envs(envs.tolist())
        self._group.replace(worker, self.action_log.episodes, numbers, calls)
        self._busy.append(worker)

    def _call(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> None:
        """Call a method of some idle workers, and wait for them and for any replacements."""
        self._handle_errors(self._group.call(method, arguments))
        while self._busy:
            self._collect(self._busy[0])

    def _handle_errors(self, answers: dict[int, Any]) -> None:
        """Replace the workers that have failed, and raise any other error among their answers."""
        for worker, answer in answers.items():
            if isinstance(answer, WorkerError):
                self._replace(worker, answer)
        for answer in answers.values():
            if isinstance(answer, CoachError) and not isinstance(answer, WorkerError):
                raise answer

    def _call_first_worker(self, method: str, *args: Any) -> Any:
        """Call worker 0 until it answers, or has failed too often. Other workers may be busy."""
        if 0 in self._busy:
            raise RunError("The first worker was asked a question in the middle of a step.")
        while True:
            self._group.workers[0].post(method, *args)
            try:
                return self._group.workers[0].collect()
            except WorkerError as error:
                self._replace(0, error)
            while 0 in self._busy:
                self._collect(0)
