"""The Ray actor that does jobs on a node, each in a `JobProcess` as on the driver's machine."""

import json
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from coach.errors import InputError
from coach.gpus import NO_GPUS
from coach.jobs.interface import JobOutcome
from coach.jobs.job_process import JobProcess, end_all
from coach.locks import LOCK_FILE
from coach.processes.child import POLL_SECONDS
from coach.workers.cluster import CodeBundle
from coach.workers.cluster.actors import StagedActor


@dataclass(frozen=True)
class JobReport:
    """A report from the work, which is waiting for a `reply`."""

    progress: Any


@dataclass(frozen=True)
class JobEnded:
    """The last message of a job."""

    outcome: JobOutcome
    files: dict[Path, bytes]
    """What the work left in its folder, by relative path."""


class CoachRuns(StagedActor):
    """Does one job at a time. Ray shows this name in its lists of processes.

    A thread watches the job's process. The driver's calls each return its next message.
    """

    def __init__(self) -> None:
        super().__init__()
        self._process: JobProcess | None = None
        self._thread = ThreadPoolExecutor(1)
        self._replies: Queue[bool] = Queue()
        self._messages: Queue[JobReport | Future[JobEnded]] = Queue()
        self._is_interrupted = False

    def begin(
        self, bundle: CodeBundle, pickled_work: bytes, timeout: float, folder: Path | None
    ) -> JobReport | JobEnded | None:
        """Start a job's work. `folder` is the driver's path of the folder to bring back."""
        placement = self.stage(bundle)
        if isinstance(placement, InputError):
            return JobEnded(JobOutcome(failure=str(placement)), {})
        if self._process is None:
            self._process = JobProcess(None, {"CUDA_VISIBLE_DEVICES": placement.gpus or NO_GPUS})
        self._process.start(self._staging.relocate(pickled_work, bundle.file_modules), timeout)
        ending = self._thread.submit(self._watch, self._process, folder)
        ending.add_done_callback(self._messages.put)
        return self.next_message()

    def next_message(self) -> JobReport | JobEnded | None:
        """The next message, or None after a second without one, so that `interrupt` gets a turn."""
        try:
            message = self._messages.get(timeout=1)
        except Empty:
            return None
        return message if isinstance(message, JobReport) else message.result()

    def reply(self, should_stop: bool) -> JobReport | JobEnded | None:
        """Answer a report."""
        self._replies.put(should_stop)
        return self.next_message()

    def interrupt(self) -> JobEnded:
        """Have the work save and end."""
        self._is_interrupted = True
        self._replies.put(False)
        while isinstance(message := self._messages.get(), JobReport):
            self._replies.put(False)
        return message.result()

    def _watch(self, process: JobProcess, folder: Path | None) -> JobEnded:
        """Follow the work to its end, and put the driver's paths back into what it left."""
        outcome = None
        while outcome is None:
            if self._is_interrupted:
                outcome = JobOutcome(failure="It was interrupted.")
            else:
                wait([process.fileno()], POLL_SECONDS)
                outcome = process.poll(self._forward_report)
        if not process.is_reusable_after(outcome):
            end_all([process])
            self._process = None
        restore = self._staging.with_driver_paths
        failure = restore(outcome.failure) if outcome.failure else None
        files = self._take_files(self._staging.path_of(folder)) if folder else {}
        return JobEnded(JobOutcome(outcome.result, failure, restore(outcome.output)), files)

    def _forward_report(self, progress: Any) -> bool:
        if isinstance(progress, str):
            progress = self._staging.with_driver_paths(progress)
        self._messages.put(JobReport(progress))
        return self._replies.get()

    def _take_files(self, folder: Path) -> dict[Path, bytes]:
        """Read and delete a run's folder. JSON gets the driver's paths, so that it can resume."""
        root_in_json = json.dumps(self._staging.root).strip('"').encode()
        files = {}
        for path in folder.rglob("*"):
            if path.is_file() and path.name != LOCK_FILE:
                content = path.read_bytes()
                if path.suffix == ".json":
                    content = content.replace(root_in_json, b"")
                files[path.relative_to(folder)] = content
        shutil.rmtree(folder, ignore_errors=True)
        return files
