"""The learner's side of workers that are Ray actors: a `Host` and its `Transport`."""

import re
import time
from collections.abc import Callable, Collection
from typing import Any

import ray

from coach.env_spec import EnvironmentSpec
from coach.errors import CoachError, InputError, WorkerError
from coach.processes import SECONDS_TO_CLOSE, SECONDS_TO_START
from coach.processes.child import POLL_SECONDS
from coach.workers.cluster import actors
from coach.workers.cluster.actors import ActorPlacement
from coach.workers.cluster.bundle import CodeBundle
from coach.workers.cluster.needs import Needs, describe_needs, room_for
from coach.workers.cluster.rows import RowCodec
from coach.workers.cluster.serve import CoachWorker
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.transports import Transport, timeout_failure
from coach.workers.worker import StepReport

SECONDS_TO_FREE = 3
"""How long the resources of a run that has just ended may take to count as free."""
SECONDS_TO_FIND_A_CPU = 15
"""How long a restarted worker waits for a CPU of its own, before it shares those of others."""
_MISSING_FILE = re.compile("No such file|not found|does not exist|no file|No module named")


class Cluster:
    """Runs the workers of one pool as Ray actors.

    Args:
        bundle: the user's files.
        needs: what each worker reserves.
        timeout: the seconds that a call may take.
        warn: shows the user a warning.
    """

    can_restart = True

    def __init__(
        self, bundle: CodeBundle, needs: Needs, timeout: float, warn: Callable[[str], None]
    ) -> None:
        self.bundle = bundle
        self.bundle_reference = ray.put(bundle)
        self.needs = needs
        self.timeout = timeout
        self._warn = warn
        self._workers: dict[str, RemoteWorker] = {}
        self._training_host: Cluster | None = None
        self._has_warned = False

    def for_guests(self) -> "Cluster":
        """A host for evaluation workers. They run beside these while these are idle.

        So they reserve nothing, and use the same nodes and GPUs.
        """
        host = Cluster(self.bundle, {}, self.timeout, self._warn)
        host._training_host = self
        return host

    def require(self, count: int) -> None:
        """Raise `InputError` unless the cluster has room for `count` workers now."""
        deadline = time.monotonic() + SECONDS_TO_FREE
        nodes = actors.total_resources()
        room_if_empty = room_for(self.needs, nodes)
        while (room_now := room_for(self.needs, actors.free_resources())) < count:
            if room_if_empty < count:
                raise self._too_small(count, f"{room_if_empty:g}", nodes)
            if time.monotonic() > deadline:
                raise self._too_small(count, f"{room_now:g} beside its other work", nodes)
            time.sleep(POLL_SECONDS)

    def _too_small(self, count: int, room: str, nodes: list[dict[str, float]]) -> InputError:
        workers = "1 worker" if count == 1 else f"{count} workers"
        totals = {name: sum(node.get(name, 0) for node in nodes) for name in self.needs}
        return InputError(
            f"The run has {workers} with {describe_needs(self.needs)} each, and the cluster has "
            f"room for {room}: it has {describe_needs(totals)} in all. "
            "Lower -n, add nodes, or ask for less in cluster_resources."
        )

    def launch(self, name: str) -> Transport:
        needs = self.needs
        is_replacement = name in self._workers
        if is_replacement and room_for(needs, actors.total_resources()) < len(self._workers):
            needs = self.needs_when_full()
        beside = self._training_host._placement_for(name) if self._training_host else None
        self._workers[name] = RemoteWorker(name, self, needs, beside, is_replacement)
        return self._workers[name]

    def _placement_for(self, name: str) -> ActorPlacement | None:
        """Where the worker of this name runs or, if that node is lost, where another one does."""
        living = actors.living_nodes()
        for worker in (self._workers.get(name), *self._workers.values()):
            if worker and worker.placement and worker.placement.node in living:
                return worker.placement
        return None

    def needs_when_full(self) -> Needs:
        """What a restarted worker reserves if nodes are missing: no CPU, which can be shared."""
        needs = {name: amount for name, amount in self.needs.items() if name != "CPU"}
        if not self._has_warned:
            self._has_warned = True
            waits = f", and waits for a node with {describe_needs(needs)} free" if needs else ""
            self._warn(f"The cluster is full. A restarted worker shares others' CPUs{waits}.")
        return needs

    def make_buffers(self, env_spec: EnvironmentSpec, count: int) -> SharedBuffers:
        self.env_spec = env_spec
        return SharedBuffers(env_spec, count)

    def wait(self, workers: Collection["RemoteWorker"], seconds: float) -> list[Any]:
        deadline = time.monotonic() + seconds
        while True:
            by_answer = {worker.pending_answer(): worker for worker in workers}
            seconds_left = deadline - time.monotonic()
            ready = actors.wait(list(by_answer), min(seconds_left, POLL_SECONDS))
            if ready or seconds_left <= POLL_SECONDS:
                return [by_answer[answer] for answer in ready]

    def close(self) -> None:
        self._workers.clear()


class RemoteWorker:
    """A worker in a Ray actor. Its answers bring the learner's buffers up to date."""

    def __init__(
        self,
        name: str,
        host: Cluster,
        needs: Needs,
        beside: ActorPlacement | None,
        is_replacement: bool,
    ) -> None:
        self.name = name
        self.placement: ActorPlacement | None = None
        """None until its first answer."""
        self.deadline = 0.0
        self._host = host
        self._beside = beside
        self._is_busy = False
        self._closing: Any = None
        self._give_up_cpu_at: float | None = None
        if is_replacement and "CPU" in needs:
            self._give_up_cpu_at = time.monotonic() + SECONDS_TO_FIND_A_CPU
        self._launch(needs)

    def _launch(self, needs: Needs) -> None:
        self._needs = needs
        self._actor = actors.start(CoachWorker, needs, self._beside)
        gpus = self._beside.gpus if self._beside else None
        self._staged = self._actor.stage.remote(self._host.bundle_reference, gpus)

    def post(self, method: str, *args: Any) -> None:
        if method == "step":
            answer = self._actor.step.remote(self._codec.pack_actions())
            self._expect(answer, self._unpack_step)
            return
        resets = method in ("reset", "begin")
        self._call = self.name, self._host.bundle.pack((method, args)), resets
        unpack = self._codec.unpack_observations if resets else None
        extra_seconds = SECONDS_TO_START if method == "start" else 0
        self._expect(self._actor.call.remote(*self._call), unpack, extra_seconds)

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self._codec = RowCodec(self._host.env_spec, buffers, rows)
        answer = self._actor.attach.remote(self._host.env_spec, rows)
        self._expect(answer, self._codec.unpack_observations)

    def _unpack_step(self, answer: tuple[bytes, StepReport | None]) -> StepReport | None:
        rows, report = answer
        self._codec.unpack_step(rows)
        return report

    def _expect(
        self, answer: Any, unpack: Callable[[Any], Any] | None, extra_seconds: float = 0
    ) -> None:
        """Note a posted call: the reference to its answer, and what writes that to the buffers."""
        self._answer = answer
        self._unpack = unpack
        self._is_busy = True
        self._timeout = self._host.timeout + extra_seconds
        self.deadline = time.monotonic() + self._timeout

    def pending_answer(self) -> Any:
        """The reference to the next answer.

        A restarted worker that has waited too long for a CPU is first started anew without one.
        """
        if self._give_up_cpu_at and time.monotonic() > self._give_up_cpu_at:
            self._give_up_cpu_at = None
            if not self._has_node():
                actors.kill(self._actor)
                self._launch(self._host.needs_when_full())
                self._answer = self._actor.call.remote(*self._call)
        return self._answer

    def _has_node(self) -> bool:
        return bool(self.placement or actors.wait([self._staged], 0))

    def collect(self) -> Any:
        is_first_answer = self.placement is None
        try:
            answer = self._receive()
            if is_first_answer:
                placement = ray.get(self._staged)
                if isinstance(placement, CoachError):
                    raise placement
                self.placement = placement
        except ray.exceptions.RayError as error:
            cause = actors.describe_loss(error)
            raise WorkerError(f"{self._full_name().capitalize()} {cause}") from None
        self._is_busy = False
        if isinstance(answer, CoachError):
            message = f"{answer}\nThis was {self._full_name()}."
            if is_first_answer and _MISSING_FILE.search(str(answer)):
                message += " Add what it lacks to cluster_files, or install it there."
            raise type(answer)(message)
        return self._unpack(answer) if self._unpack else answer

    def _receive(self) -> Any:
        """Wait for the answer, until the deadline."""
        while True:
            seconds_left = max(self.deadline - time.monotonic(), 0)
            try:
                return ray.get(self.pending_answer(), timeout=min(seconds_left, POLL_SECONDS))
            except ray.exceptions.GetTimeoutError:
                if seconds_left == 0:
                    break
        if self._has_node():
            raise timeout_failure(self._full_name(), self._timeout)
        raise WorkerError(
            f"{self.name.capitalize()} found no node with {describe_needs(self._needs)} free in "
            f"{self._timeout:g} seconds."
        )

    def _full_name(self) -> str:
        return f"{self.name} on {self.placement.address}" if self.placement else self.name

    def ask_to_close(self) -> None:
        is_hung = self._is_busy and time.monotonic() > self.deadline
        if ray.is_initialized() and self._has_node() and not is_hung:
            self._closing = self._actor.close.remote()
        seconds = SECONDS_TO_CLOSE / 4 if self._is_busy else SECONDS_TO_CLOSE
        self._close_by = time.monotonic() + seconds

    def close(self) -> None:
        if self._closing is not None:
            actors.wait([self._closing], self._close_by - time.monotonic())
        actors.kill(self._actor)
