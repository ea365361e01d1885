"""The executor of a Ray cluster. Call `coach.workers.cluster.connect` before importing it."""

import math
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import ray

from coach.jobs.actor import CoachRuns, JobEnded, JobReport
from coach.jobs.cluster_job import ClusterJob
from coach.jobs.interface import Job, JobOutcome
from coach.jobs.scheduling import JobQueue, closing_if_busy
from coach.processes import SECONDS_TO_CLOSE
from coach.processes.child import POLL_SECONDS
from coach.workers.cluster import actors
from coach.workers.cluster.needs import describe_needs

MAX_RETRIES = 2
"""How often a job is begun again after its actor is lost."""
SECONDS_OF_SILENT_WAITING = 30
"""After this long without any answer, the user is told what the next job is waiting for."""
_ROUNDING = 1e-9


class _JobActor:
    """A handle on an actor, and the job that it serves or last served."""

    def __init__(self, task: ClusterJob) -> None:
        self.task = task
        self.actor = actors.start(CoachRuns, task.needs)
        self.is_placed = False
        """Whether Ray has found a node for it."""
        self.answer: Any = self.actor.__ray_ready__.remote()
        """The reference to its next answer."""

    def begin(self, task: ClusterJob) -> None:
        self.task = task
        self.is_placed = True
        task.begin()
        arguments = task.bundle, task.pickled_work, task.job.timeout, task.folder
        self.answer = self.actor.begin.remote(*arguments)


class ClusterExecutor:
    """Runs each job wholly on one node, and brings its folder back.

    Args:
        cores: the most cores to fill over the whole cluster. By default there is no limit.
    """

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores or math.inf
        self._idle: list[_JobActor] = []
        self._busy: list[_JobActor] = []

    def run(self, jobs: Iterable[Job]) -> None:
        has_gpus = any(node.get("GPU") for node in actors.total_resources())
        self._queue = JobQueue(jobs, has_gpus=has_gpus)
        self._next: ClusterJob | None = None
        self._explain_wait_at = time.monotonic() + SECONDS_OF_SILENT_WAITING
        with closing_if_busy(lambda: bool(self._busy), self.close) as interrupts:
            self._start_jobs()
            while self._busy and not interrupts.received:
                self._handle_answers()

    def _start_jobs(self) -> None:
        """Start jobs until the next one does not fit."""
        while not self._is_full():
            if self._next is None:
                if self._queue.peek() is None:
                    return
                self._next = ClusterJob.of(self._queue.pop(), actors.total_resources())
            if not self._has_room_for(self._next):
                return
            self._start(self._next)
            self._next = None

    def _load(self) -> tuple[float, int]:
        """The fraction of the cluster, and the number of cores, that the running jobs take."""
        tasks = [each.task for each in self._busy]
        return sum(task.cluster_share for task in tasks), sum(task.job.cores for task in tasks)

    def _is_full(self) -> bool:
        share, cores = self._load()
        return share > 1 - _ROUNDING or cores >= self._cores

    def _has_room_for(self, task: ClusterJob) -> bool:
        if not self._busy:
            return True
        share, cores = self._load()
        return share + task.cluster_share < 1 + _ROUNDING and cores + task.job.cores <= self._cores

    def _start(self, task: ClusterJob) -> None:
        """Give a job to an idle actor of its kind, or else ask Ray for a new one."""
        for idle in self._idle:
            if idle.task.kind == task.kind:
                self._idle.remove(idle)
                self._busy.append(idle)
                idle.begin(task)
                return
        self._busy.append(_JobActor(task))

    def _handle_answers(self) -> None:
        """Wait briefly, then deal with each actor that has answered or is lost."""
        if unplaced := [each for each in self._busy if not each.is_placed]:
            self._make_room_for(unplaced[0].task)
        by_answer = {each.answer: each for each in self._busy}
        for answer in actors.wait(list(by_answer), POLL_SECONDS):
            try:
                message = ray.get(answer)
            except ray.exceptions.RayError as error:
                self._retry_or_fail(by_answer[answer], f"Its actor {actors.describe_loss(error)}")
            else:
                self._handle(by_answer[answer], message)

    def _handle(self, sender: _JobActor, message: JobReport | JobEnded | None) -> None:
        task = sender.task
        self._explain_wait_at = time.monotonic() + SECONDS_OF_SILENT_WAITING
        if not sender.is_placed:
            sender.begin(task)
        elif isinstance(message, JobEnded):
            self._busy.remove(sender)
            self._idle.append(sender)
            self._finish(task, task.save_files(message.outcome, message.files))
        elif isinstance(message, JobReport):
            should_stop = task.job.on_report(message.progress)
            sender.answer = sender.actor.reply.remote(should_stop)
        else:
            sender.answer = sender.actor.next_message.remote()

    def _make_room_for(self, task: ClusterJob) -> None:
        """Free what idle actors have reserved, and explain a long wait once."""
        while self._idle:
            actors.kill(self._idle.pop().actor)
        if time.monotonic() > self._explain_wait_at:
            self._explain_wait_at = math.inf
            needs = describe_needs(task.needs)
            print(f"Waiting for a node with {needs} free.", file=sys.stderr, flush=True)

    def _retry_or_fail(self, lost: _JobActor, cause: str) -> None:
        task = lost.task
        self._busy.remove(lost)
        actors.kill(lost.actor)
        task.times_lost += 1
        if task.times_lost <= MAX_RETRIES:
            print(f"Warning: A run begins again. {cause}", file=sys.stderr, flush=True)
            self._busy.append(_JobActor(task))
            return
        task.begin()  # a job cannot end without having begun
        self._finish(task, JobOutcome(failure=f"It was lost {task.times_lost} times. {cause}"))

    def _finish(self, task: ClusterJob, outcome: JobOutcome) -> None:
        self._queue.finish(task.job, outcome)
        self._start_jobs()

    def close(self) -> None:
        everyone = [*self._idle, *self._busy]
        working = [each for each in self._busy if each.is_placed]
        self._idle = []
        self._busy = []
        try:
            _interrupt(working)
        finally:
            for each in everyone:
                actors.kill(each.actor)


def _interrupt(working: list[_JobActor]) -> None:
    """Have running work save and end, and bring its folders back."""
    last_answers = [each.actor.interrupt.remote() for each in working]
    deadline = time.monotonic() + SECONDS_TO_CLOSE
    for each, last_answer in zip(working, last_answers, strict=True):
        # The work may have ended just before, and then the earlier answer has its files.
        for answer in (each.answer, last_answer):
            with suppress(ray.exceptions.RayError):
                message = ray.get(answer, timeout=max(0, deadline - time.monotonic()))
                if isinstance(message, JobEnded):
                    each.task.save_files(message.outcome, message.files)
                    break
