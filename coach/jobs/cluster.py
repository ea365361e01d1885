"""The executor of a Ray cluster. `connect` before importing it."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import ray

from coach.jobs.interface import Job, JobOutcome
from coach.jobs.orders import Order
from coach.jobs.remote import CoachRuns, Ending, News
from coach.jobs.stopping import stopping
from coach.workers.cluster import actors
from coach.workers.cluster.needs import in_words
from coach.workers.transports import SECONDS_TO_CLOSE

MOST_LOSSES = 2
"""How often a job is begun again after its actor is lost."""
SECONDS_OF_SILENT_WAITING = 30


class _Runner:
    """An actor, and the order that it serves or last served."""

    def __init__(self, order: Order) -> None:
        self.order, self.actor = order, actors.start(CoachRuns, order.needs)
        self.answer: Any = self.actor.__ray_ready__.remote()
        self.has_place = False

    def begin(self, order: Order) -> None:
        self.order, self.has_place = order, True
        if not order.work:
            order.begin()
        arguments = order.bundle, order.work, order.job.patience, order.folder
        self.answer = self.actor.begin.remote(*arguments)


class ClusterExecutor:
    """Runs each job wholly on one node, and brings its folder back."""

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores or math.inf
        self._idle: list[_Runner] = []
        self._busy: list[_Runner] = []

    def run(self, jobs: Iterable[Job]) -> None:
        self._coming: Iterator[Job] = iter(jobs)
        self._next: Order | None = None
        self._complain_at = time.monotonic() + SECONDS_OF_SILENT_WAITING
        with stopping(lambda: self._busy, self.close) as interrupts:
            self._fill()
            while self._busy and not interrupts.received:
                self._attend()

    def _fill(self) -> None:
        while self._has_room(share=1e-6, cores=1):
            if self._next is None and (job := next(self._coming, None)) is not None:
                self._next = Order.of(job, actors.total_resources())
            order = self._next
            if order is None or not self._has_room(order.share, order.job.cores):
                break
            self._next = None
            self._start(order)

    def _has_room(self, share: float, cores: int) -> bool:
        orders = [runner.order for runner in self._busy]
        share += sum(order.share for order in orders)
        cores += sum(order.job.cores for order in orders)
        return not orders or (share < 1 + 1e-9 and cores <= self._cores)

    def _start(self, order: Order) -> None:
        runner = next((each for each in self._idle if each.order.kind == order.kind), None)
        if runner:
            self._idle.remove(runner)
            self._busy.append(runner)
            runner.begin(order)
        else:
            self._busy.append(_Runner(order))

    def _attend(self) -> None:
        if placeless := [runner for runner in self._busy if not runner.has_place]:
            self._make_room(placeless)
        waiting = {runner.answer: runner for runner in self._busy}
        for answer in actors.wait(list(waiting), actors.SECONDS_BETWEEN_LOOKS):
            runner, order = waiting[answer], waiting[answer].order
            try:
                message = ray.get(answer)
            except ray.exceptions.RayError as error:
                self._lose(runner, f"Its actor {actors.explain(error)}")
                continue
            self._complain_at = time.monotonic() + SECONDS_OF_SILENT_WAITING
            if not runner.has_place:
                runner.begin(order)
            elif isinstance(message, Ending):
                self._busy.remove(runner)
                self._idle.append(runner)
                self._end(order, order.keep(message.outcome, message.files))
            else:
                reply = order.job.hear(message.content) if isinstance(message, News) else None
                runner.answer = runner.actor.reply.remote(reply)

    def _make_room(self, placeless: list[_Runner]) -> None:
        while self._idle:
            actors.kill(self._idle.pop().actor)
        if time.monotonic() > self._complain_at:
            self._complain_at = math.inf
            needs = in_words(placeless[0].order.needs)
            print(f"Waiting for a node with {needs} free.", file=sys.stderr, flush=True)

    def _lose(self, runner: _Runner, cause: str) -> None:
        order = runner.order
        self._busy.remove(runner)
        actors.kill(runner.actor)
        order.losses += 1
        if order.losses <= MOST_LOSSES:
            print(f"Warning: A run begins again. {cause}", file=sys.stderr, flush=True)
            self._busy.append(_Runner(order))
            return
        if not order.work:
            order.begin()
        self._end(order, JobOutcome(failure=f"It was lost {order.losses} times. {cause}"))

    def _end(self, order: Order, outcome: JobOutcome) -> None:
        order.job.end(outcome)
        self._fill()

    def close(self) -> None:
        runners, working = [*self._idle, *self._busy], [r for r in self._busy if r.has_place]
        self._idle, self._busy = [], []
        try:
            orders = {runner.actor.interrupt.remote(): runner for runner in working}
            until = time.monotonic() + SECONDS_TO_CLOSE
            for answer, runner in orders.items():
                # The work may have ended just before, and then the earlier answer says so.
                for each in (runner.answer, answer):
                    with suppress(ray.exceptions.RayError):
                        message = ray.get(each, timeout=max(0, until - time.monotonic()))
                        if isinstance(message, Ending):
                            runner.order.keep(message.outcome, message.files)
                            break
        finally:
            for runner in runners:
                actors.kill(runner.actor)
