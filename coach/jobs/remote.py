"""The actor that does jobs on a cluster's node, each in a process as on the driver's machine."""

import json
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from coach.errors import InputError
from coach.jobs.interface import JobOutcome
from coach.jobs.local import BYTES_FOR_A_PROCESS
from coach.jobs.process import Process, end_all
from coach.workers.cluster import CodeBundle
from coach.workers.cluster.actors import SECONDS_BETWEEN_LOOKS, Lodger


@dataclass(frozen=True)
class News:
    content: Any


@dataclass(frozen=True)
class Ending:
    outcome: JobOutcome
    files: dict[Path, bytes]
    """What the work left in its folder."""


class CoachRuns(Lodger):
    """`begin` a job, and `reply` to each piece of news. Both return what comes next."""

    def __init__(self) -> None:
        super().__init__()
        self._process: Process | None = None
        self._thread = ThreadPoolExecutor(1)
        self._replies: Queue[bool] = Queue()
        self._news: Queue[News | Future[Ending]] = Queue()
        self._is_interrupted = False

    def begin(
        self, bundle: CodeBundle, packed: bytes, patience: float, folder: Path | None
    ) -> News | Ending | None:
        if isinstance(refusal := self.move_in(bundle), InputError):
            return Ending(JobOutcome(failure=str(refusal)), {})
        self._process = self._process or Process(None)
        self._process.start(self._mirror.parcel(packed, bundle.file_modules), patience)
        self._thread.submit(self._attend, self._process, folder).add_done_callback(self._news.put)
        return self.reply(None)

    def reply(self, should_stop: bool | None) -> News | Ending | None:
        """None is no news within a second, and the reply to that."""
        if should_stop is not None:
            self._replies.put(should_stop)
        with suppress(Empty):
            news = self._news.get(timeout=1)
            return news if isinstance(news, News) else news.result()
        return None

    def interrupt(self) -> Ending:
        """Have the work save and end."""
        self._is_interrupted = True
        self._replies.put(False)
        while isinstance(news := self._news.get(), News):
            self._replies.put(False)
        return news.result()

    def _attend(self, process: Process, folder: Path | None) -> Ending:
        outcome = None
        while outcome is None:
            if self._is_interrupted:
                outcome = JobOutcome(failure="It was interrupted.")
            elif process.connection.poll(SECONDS_BETWEEN_LOOKS):
                outcome = process.answer(self._pass_on)
            elif not process.is_alive():
                outcome = process.crashed()
            elif time.monotonic() > process.deadline:
                outcome = process.hung()
        if outcome.failure or process.has_outgrown(BYTES_FOR_A_PROCESS):
            end_all([process])
            self._process = None
        clean = self._mirror.unmirrored
        failure = outcome.failure and clean(outcome.failure)
        files = self._take_files(self._mirror.place(folder)) if folder else {}
        return Ending(JobOutcome(outcome.result, failure, clean(outcome.output)), files)

    def _pass_on(self, news: Any) -> bool:
        self._news.put(News(self._mirror.unmirrored(news) if isinstance(news, str) else news))
        return self._replies.get()

    def _take_files(self, folder: Path) -> dict[Path, bytes]:
        """With the driver's paths in `config.json`, so that the run can be resumed there."""
        files, root = {}, json.dumps(self._mirror.root).strip('"').encode()
        for path in filter(Path.is_file, folder.rglob("*")):
            content = path.read_bytes()
            is_json = path.suffix == ".json"
            files[path.relative_to(folder)] = content.replace(root, b"") if is_json else content
        shutil.rmtree(folder, ignore_errors=True)
        return files
