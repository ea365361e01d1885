"""A training run as a job."""

import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from coach.console.console import Console
from coach.demonstrations.ensure import ensure_dataset
from coach.jobs.interface import Job, JobOutcome, ReportProgress, Work
from coach.jobs.packing import pack
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.counters import Budget, Counters
from coach.runs.folder import Destination
from coach.training.builder import check_parts
from coach.training.callbacks import Callback, Progress
from coach.training.run import run_preset
from coach.workers.transports import SECONDS_TO_START

OUTPUT = "output.log"
SECONDS_OF_GRACE = 30
"""Beyond `worker_timeout_sec`: for compiling, and so that a worker's own time-out comes first."""
_SECONDS_BETWEEN_REPORTS = 0.5


@dataclass(frozen=True)
class RunStatus:
    steps: int = 0
    """Or updates, if the agent does not play."""
    episodes: int = 0
    share: float = 0.0
    """Of the budget."""
    evaluations: tuple[float, ...] = ()
    """The mean return of each so far."""


class RunWatcher:
    """Follows runs. This one says only what the user must know, each thing once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def say(self, text: str) -> None:
        print(text, flush=True)

    def moved(self, run: "RunJob") -> None:
        """It has begun, or its status has changed."""

    def ended(self, run: "RunJob") -> None:
        """It has its summary, or its failure."""


@dataclass(eq=False)
class RunJob(Job):
    """Trains with one learner thread, unless the preset asks for more.

    Its checkpoints hold no replay: those of many runs would fill the disk.
    """

    label: str
    preset: Preset
    where: Destination
    watcher: RunWatcher = field(default_factory=RunWatcher)

    def __post_init__(self) -> None:
        self.preset = preset = validate(self.preset)
        self.kind = preset.learner_threads = preset.learner_threads or 1
        self.cores = max(preset.learner_threads, preset.num_threads)
        if preset.agent._has_replay:
            preset.checkpoint_replay = False
        self._silence = preset.worker_timeout_sec + SECONDS_OF_GRACE
        self.patience = self._silence + SECONDS_TO_START
        self.status, self.seconds, self.output = RunStatus(), 0.0, ""
        self.summary: dict[str, Any] = {}
        """Empty until the run has ended, and after a failure."""
        self.failure: str | None = None

    def begin(self) -> Work:
        # The folder is made here, so that it is known however the run ends.
        self.folder = self.where.path if self.where.exact else self.where.create()
        self._began = time.monotonic()
        self.watcher.moved(self)
        if self.preset.max_worker_restarts and check_parts(self.preset).costly:
            self._silence += SECONDS_TO_START  # as a restart of its server may take
        level = self.preset.env.level
        spec = gymnasium.registry.get(level) if isinstance(level, str) else None
        return functools.partial(_train, self.preset, self.folder, spec, self._silence)

    def hear(self, news: RunStatus | str) -> bool:
        self.seconds = time.monotonic() - self._began
        if isinstance(news, str):
            self.watcher.note(f"Warning: {type(self.preset).__name__}: {news}")
            return False
        has_evaluated = len(news.evaluations) > len(self.status.evaluations)
        self.status = news
        self.watcher.moved(self)
        return has_evaluated and self.should_stop()

    def should_stop(self) -> bool:
        """Asked after each evaluation."""
        return False

    def end(self, outcome: JobOutcome) -> None:
        self.seconds = time.monotonic() - self._began
        self.summary, self.failure = outcome.result or {}, outcome.failure
        self.output = outcome.output
        if self.folder.is_dir():
            text = f"{outcome.output}{outcome.failure or ''}".rstrip()
            (self.folder / OUTPUT).write_text(f"{text}\n", encoding="utf-8")
        self.conclude()
        self.watcher.ended(self)

    def conclude(self) -> None:
        """Draw conclusions, before the watcher hears of the end."""


def prepare(presets: Iterable[Preset], watcher: RunWatcher) -> None:
    """Refuse what cannot run before any run starts, and record each missing dataset only once."""
    checked = [(preset, check_parts(preset)) for preset in map(validate, presets)]
    for preset, simulator in checked:
        pack(preset)
        if simulator.notice:
            watcher.note(simulator.notice)
        if preset.agent.load_memory_from_file_path:
            ensure_dataset(preset, watcher.note)


def _train(
    preset: Preset, folder: Path, spec: EnvSpec | None, patience: float, report: ReportProgress
) -> dict[str, Any]:
    if spec:  # a script, a notebook or a conftest.py may have registered it
        gymnasium.registry[spec.id] = spec
    reporter = _Reporter(report, patience)
    return run_preset(preset, Destination.at(folder), reporter, [reporter]).summary


class _Reporter(Console, Callback):
    """Reports whenever the run shows a sign of life, so that silence means a hang."""

    def __init__(self, report: ReportProgress, patience: float) -> None:
        super().__init__()
        self._report, self._patience = report, patience
        self._allowance = SECONDS_TO_START
        self._counters, self._next_report = Counters(), 0.0
        self._evaluations: tuple[float, ...] = ()

    def _tell(self, news: RunStatus | str) -> bool:
        self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        return self._report(news, self._patience + self._allowance)

    def warn(self, text: str) -> None:
        super().warn(text)
        self._tell(text)

    @contextmanager
    def training(self, budget: Budget) -> Iterator[None]:
        self._share_used, self._allowance = budget.share_used, 0
        self._tell(self._status())
        with super().training(budget):
            yield

    def progress(self, counters: Counters, signals: dict[str, float]) -> None:
        super().progress(counters, signals)
        self._counters = counters
        self.tick()

    def tick(self) -> None:
        if time.monotonic() >= self._next_report:
            self._tell(self._status())

    def on_evaluation(self, progress: Progress, returns: Sequence[float]) -> bool:
        self._evaluations += (fmean(returns),)
        return self._tell(self._status())

    def _status(self) -> RunStatus:
        now = self._counters
        return RunStatus(now.steps, now.episodes, self._share_used(now), self._evaluations)
