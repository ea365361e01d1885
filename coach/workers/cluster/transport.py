"""The learner's side of workers that are Ray actors."""

import re
import time
from collections.abc import Callable, Collection
from typing import Any

import ray

from coach.env_spec import EnvironmentSpec
from coach.errors import CoachError, InputError, WorkerError
from coach.workers.cluster import actors
from coach.workers.cluster.actors import SECONDS_BETWEEN_LOOKS, Place
from coach.workers.cluster.bundle import CodeBundle
from coach.workers.cluster.needs import Needs, in_words, room_for
from coach.workers.cluster.rows import RowCodec
from coach.workers.cluster.serve import CoachWorker
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.transports import SECONDS_TO_CLOSE, SECONDS_TO_START, Transport, hung

SECONDS_TO_FREE = 3
"""For the resources of a run that has just ended to count as free."""
SECONDS_TO_FIND_A_CPU = 15
"""After which a replacement does without one of its own."""
_LACKS_A_FILE = re.compile("No such file|not found|does not exist|no file|No module named")


class Cluster:
    """The host of `RemoteWorker`, for one pool."""

    can_restart = True

    def __init__(
        self, bundle: CodeBundle, needs: Needs, timeout: float, warn: Callable[[str], None]
    ) -> None:
        self.bundle, self.sent_bundle = bundle, ray.put(bundle)
        self.needs, self.timeout, self._warn = needs, timeout, warn
        self._workers: dict[str, RemoteWorker] = {}
        self._first: Cluster | None = None
        self._has_warned = False

    def for_guests(self) -> "Cluster":
        """For workers that step only while these are idle, and so use what these have reserved."""
        host = Cluster(self.bundle, {}, self.timeout, self._warn)
        host._first = self
        return host

    def require(self, count: int) -> None:
        until = time.monotonic() + SECONDS_TO_FREE
        whole = room_for(self.needs, nodes := actors.total_resources())
        while (free := room_for(self.needs, actors.free_resources())) < count:
            if whole < count or time.monotonic() > until:
                has = {name: sum(node.get(name, 0) for node in nodes) for name in self.needs}
                room = f"{whole:g}" if whole < count else f"{free:g} beside its other work"
                raise InputError(
                    f"The run has {count} worker{'s' * (count > 1)} with {in_words(self.needs)} "
                    f"each, and the cluster has room for {room}: it has {in_words(has)} in all. "
                    "Lower -n, add nodes, or ask for less in cluster_resources."
                )
            time.sleep(SECONDS_BETWEEN_LOOKS)

    def launch(self, name: str) -> Transport:
        needs, is_replacement = self.needs, name in self._workers
        if is_replacement and room_for(needs, actors.total_resources()) < len(self._workers):
            needs = self.crowded()
        beside = self._first._place_for(name) if self._first else None
        self._workers[name] = RemoteWorker(name, self, needs, beside, is_replacement)
        return self._workers[name]

    def _place_for(self, guest: str) -> Place | None:
        """That of its namesake or, if that node is lost, of another worker."""
        living = actors.living_nodes()
        workers = sorted(self._workers.values(), key=lambda worker: worker.name != guest)
        return next((w.place for w in workers if w.place and w.place.node in living), None)

    def crowded(self) -> Needs:
        """What a replacement settles for where nodes are missing: CPUs can be shared."""
        rest = {name: amount for name, amount in self.needs.items() if name != "CPU"}
        if not self._has_warned:
            self._has_warned = True
            waits = f", and waits for a node with {in_words(rest)} free" if rest else ""
            self._warn(f"The cluster is full. A restarted worker shares others' CPUs{waits}.")
        return rest

    def make_buffers(self, problem: EnvironmentSpec, count: int) -> SharedBuffers:
        self.problem = problem
        return SharedBuffers(problem, count)

    def wait(self, workers: Collection["RemoteWorker"], seconds: float) -> list[Any]:
        until = time.monotonic() + seconds
        while True:
            waiting = {worker.awaited(): worker for worker in workers}
            left = until - time.monotonic()
            ready = actors.wait(list(waiting), min(left, SECONDS_BETWEEN_LOOKS))
            if ready or left <= SECONDS_BETWEEN_LOOKS:
                return [waiting[answer] for answer in ready]

    def close(self) -> None:
        self._workers.clear()


class RemoteWorker:
    """A worker in an actor. Its answers bring the learner's buffers up to date."""

    def __init__(
        self, name: str, host: Cluster, needs: Needs, beside: Place | None, is_replacement: bool
    ) -> None:
        self.name, self._host, self._beside = name, host, beside
        self.place: Place | None = None
        self.deadline, self._is_busy = 0.0, False
        self._closed: list[Any] = []
        may_crowd = is_replacement and "CPU" in needs
        self._crowd_at = time.monotonic() + SECONDS_TO_FIND_A_CPU if may_crowd else None
        self._launch(needs)

    def _launch(self, needs: Needs) -> None:
        self._needs, self._actor = needs, actors.start(CoachWorker, needs, self._beside)
        gpus = self._beside.gpus if self._beside else None
        self._arrival = self._actor.move_in.remote(self._host.sent_bundle, gpus)

    def post(self, method: str, *args: Any) -> None:
        if method == "step":
            answer = self._actor.step.remote(self._rows.pack_actions())
            self._expect(answer, self._rows.unpack_step)
            return
        resets = method in ("reset", "begin")
        self._call = self.name, self._host.bundle.pack((method, args)), resets
        unpack = self._rows.unpack_observations if resets else None
        extra = SECONDS_TO_START if method == "start" else 0
        self._expect(self._actor.answer.remote(*self._call), unpack, extra)

    def attach(self, buffers: SharedBuffers, rows: slice) -> None:
        self._rows = RowCodec(self._host.problem, buffers, rows)
        answer = self._actor.attach.remote(self._host.problem, rows)
        self._expect(answer, self._rows.unpack_observations)

    def _expect(
        self, answer: Any, unpack: Callable[[bytes], None] | None, extra_seconds: float = 0
    ) -> None:
        self._answer, self._unpack, self._is_busy = answer, unpack, True
        self._limit = self._host.timeout + extra_seconds
        self.deadline = time.monotonic() + self._limit

    def awaited(self) -> Any:
        """The answer to come. A replacement that has found no place by now asks for less."""
        if self._crowd_at and time.monotonic() > self._crowd_at:
            self._crowd_at = None
            if not self._has_arrived():
                actors.kill(self._actor)
                self._launch(self._host.crowded())
                self._answer = self._actor.answer.remote(*self._call)
        return self._answer

    def _has_arrived(self) -> bool:
        return bool(self.place or actors.wait([self._arrival], 0))

    def collect(self) -> Any:
        try:
            answer = self._receive()
            is_first = self.place is None
            if is_first:
                place = ray.get(self._arrival)
                if isinstance(place, CoachError):
                    raise place
                self.place = place
        except ray.exceptions.RayError as error:
            raise WorkerError(f"{self._title().capitalize()} {actors.explain(error)}") from None
        self._is_busy = False
        if isinstance(answer, CoachError):
            lacks = is_first and _LACKS_A_FILE.search(str(answer))
            hint = " Add what it lacks to cluster_files, or install it there." if lacks else ""
            raise type(answer)(f"{answer}\nThis was {self._title()}.{hint}")
        return self._unpack(answer) if self._unpack else answer

    def _receive(self) -> Any:
        while True:
            left = max(self.deadline - time.monotonic(), 0)
            try:
                return ray.get(self.awaited(), timeout=min(left, SECONDS_BETWEEN_LOOKS))
            except ray.exceptions.GetTimeoutError:
                if left:
                    continue
            if self._has_arrived():
                raise hung(self._title(), self._limit)
            raise WorkerError(
                f"{self.name.capitalize()} found no node with {in_words(self._needs)} free in "
                f"{self._limit:g} seconds."
            )

    def _title(self) -> str:
        return f"{self.name} on {self.place.address}" if self.place else self.name

    def ask_to_close(self) -> None:
        is_hung = self._is_busy and time.monotonic() > self.deadline
        if ray.is_initialized() and self._has_arrived() and not is_hung:
            self._closed = [self._actor.close.remote()]
        self._close_by = time.monotonic() + SECONDS_TO_CLOSE / (4 if self._is_busy else 1)

    def close(self) -> None:
        if self._closed:
            actors.wait(self._closed, self._close_by - time.monotonic())
        actors.kill(self._actor)
