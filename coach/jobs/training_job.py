"""A training run as a job, and the watcher that follows such runs."""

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
from coach.jobs.gpu_probe import GpuProbe, PresetJob
from coach.jobs.interface import Job, JobOutcome, ReportProgress, Work
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.processes import SECONDS_TO_START, require_posix
from coach.processes.pickling import pickle_naming_files
from coach.runs.counters import Budget, Counters
from coach.runs.folder import Destination
from coach.runs.metric import EvaluationMetric
from coach.training.builder import check_parts
from coach.training.callbacks import Callback, Progress, preset_callbacks
from coach.training.dataset import find_or_record
from coach.training.run import run_preset
from coach.training.trackers import chosen_trackers

OUTPUT = "output.log"
SECONDS_OF_GRACE = 30
"""Added to `worker_timeout_sec`: for compiling, and so that a worker's own time-out comes first."""
_SECONDS_BETWEEN_REPORTS = 0.5


@dataclass(frozen=True)
class RunStatus:
    """How far a run has got."""

    steps: int = 0
    """Environment steps, or updates if the agent learns only from a dataset."""
    episodes: int = 0
    share: float = 0.0
    """The fraction of its budget that it has used."""
    evaluations: tuple[float | None, ...] = ()
    """The score of each evaluation so far, or None if its `info` lacked the preset's metric."""

    @property
    def scores(self) -> list[float]:
        """The scores of the evaluations that have one."""
        return [score for score in self.evaluations if score is not None]

    @property
    def latest_score(self) -> float | None:
        return self.evaluations[-1] if self.evaluations else None


class RunWatcher:
    """Follows runs for the user. This base class prints only their notices and warnings."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def note(self, text: str) -> None:
        """Print a notice or a warning, unless another run has already caused the same."""
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def say(self, text: str) -> None:
        """Print a line."""
        print(text, flush=True)

    def moved(self, run: "RunJob") -> None:
        """Called when a run has begun, and whenever its `status` has changed."""

    def ended(self, run: "RunJob") -> None:
        """Called when a run has its `summary` or its `failure`."""


@dataclass(eq=False)
class RunJob(PresetJob):
    """Trains a preset, with one learner thread unless the preset asks for more.

    Its checkpoints hold no replay buffer, since those of many runs would fill the disk.
    """

    label: str
    preset: Preset
    where: Destination
    watcher: RunWatcher = field(default_factory=RunWatcher)

    def __post_init__(self) -> None:
        preset = validate(self.preset)
        preset.learner_threads = preset.learner_threads or 1
        if preset.agent._has_replay:
            preset.checkpoint_replay = False
        self.preset = preset
        self.metric = EvaluationMetric.parse(preset.evaluation_metric)
        self.kind = preset.learner_threads  # TensorFlow's threads are fixed once it has started
        self.cores = max(preset.learner_threads, preset.num_threads)
        self.gpus = preset.num_gpus if preset.device == "gpu" else 0
        self._longest_silence = preset.worker_timeout_sec + SECONDS_OF_GRACE
        self.timeout = self._longest_silence + SECONDS_TO_START
        self.status = RunStatus()
        self.seconds = 0.0
        self.output = ""
        self.summary: dict[str, Any] = {}
        """Empty until the run has ended, and after a failure."""
        self.failure: str | None = None

    def gpu_probe(self) -> Job | None:
        simulator = check_parts(self.preset)
        self.chooses_own_gpus = bool(simulator.resources.get("GPU"))
        if self.preset.device != "auto":
            return None
        # A costly simulator is not worth starting twice, and several GPUs are asked for outright.
        if simulator.costly or self.preset.num_gpus > 1:
            self._use_gpus(True)
            return None
        return GpuProbe(self.preset, self._use_gpus)

    def _use_gpus(self, wanted: bool) -> None:
        self.gpus = self.preset.num_gpus if wanted else 0

    def warn(self, text: str) -> None:
        self.watcher.note(f"Warning: {text}")

    def begin(self) -> Work:
        # The folder is made here, so that it is known however the run ends.
        self.folder = self.where.path if self.where.exact else self.where.create()
        self._began = time.monotonic()
        self.watcher.moved(self)
        silence = self._longest_silence
        if self.preset.max_worker_restarts and check_parts(self.preset).costly:
            silence += SECONDS_TO_START  # a restart of its server may take that long
        return functools.partial(_train, self.preset, self.folder, self.registered_level(), silence)

    def on_report(self, progress: RunStatus | str) -> bool:
        """Receive the run's status, or the text of a warning."""
        self.seconds = time.monotonic() - self._began
        if isinstance(progress, str):
            self.warn(f"{type(self.preset).__name__}: {progress}")
            return False
        has_evaluated = len(progress.evaluations) > len(self.status.evaluations)
        self.status = progress
        self.watcher.moved(self)
        return has_evaluated and self.should_stop()

    def should_stop(self) -> bool:
        """Whether to stop the run early. A subclass is asked after each evaluation."""
        return False

    def end(self, outcome: JobOutcome) -> None:
        self.seconds = time.monotonic() - self._began
        self.summary = outcome.result or {}
        self.failure = outcome.failure
        self.output = outcome.output
        if self.folder.is_dir():
            text = f"{outcome.output}{outcome.failure or ''}".rstrip()
            (self.folder / OUTPUT).write_text(f"{text}\n", encoding="utf-8")
        self.conclude()
        self.watcher.ended(self)

    def conclude(self) -> None:
        """Let a subclass judge the finished run, before the watcher is told of it."""


def prepare(presets: Iterable[Preset], watcher: RunWatcher) -> None:
    """Refuse what cannot run before any run starts, and record each missing dataset only once."""
    checked = [(preset, check_parts(preset)) for preset in map(validate, presets)]
    for preset, simulator in checked:
        require_posix("Training runs side by side, as a test, a comparison or a sweep does,")
        pickle_naming_files(preset)
        preset_callbacks(preset)
        chosen_trackers(preset)
        if simulator.notice:
            watcher.note(simulator.notice)
        if preset.agent.load_memory_from_file_path:
            find_or_record(preset, watcher.note)


def _train(
    preset: Preset, folder: Path, spec: EnvSpec | None, timeout: float, report: ReportProgress
) -> dict[str, Any]:
    """A `RunJob`'s work. Returns the run's summary."""
    if spec:
        gymnasium.registry[spec.id] = spec
    console = _ReportingConsole(report, timeout)
    reporter = _ReportEvaluations(console, EvaluationMetric.parse(preset.evaluation_metric))
    return run_preset(preset, Destination.at(folder), console, [reporter]).summary


class _ReportingConsole(Console):
    """Reports whenever the run shows a sign of life, so that silence means a hang."""

    def __init__(self, report: ReportProgress, timeout: float) -> None:
        super().__init__()
        self._report = report
        self._timeout = timeout
        self._is_training = False
        self._counters = Counters()
        self._next_report = 0.0
        self._evaluations: list[float | None] = []

    def warn(self, text: str) -> None:
        super().warn(text)
        self._send(text)

    @contextmanager
    def training(self, budget: Budget) -> Iterator[None]:
        self._budget = budget
        self._is_training = True
        self._send(self._status())
        with super().training(budget):
            yield

    def progress(self, counters: Counters, signals: dict[str, float]) -> None:
        super().progress(counters, signals)
        self._counters = counters
        self.tick()

    def tick(self) -> None:
        if time.monotonic() >= self._next_report:
            self._send(self._status())

    def report_evaluation(self, score: float | None) -> bool:
        """Report at once, and return whether the job wants the run to stop."""
        self._evaluations.append(score)
        return self._send(self._status())

    def _status(self) -> RunStatus:
        counters = self._counters
        share = self._budget.share_used(counters) if self._is_training else 0.0
        return RunStatus(counters.steps, counters.episodes, share, tuple(self._evaluations))

    def _send(self, progress: RunStatus | str) -> bool:
        self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        timeout = self._timeout if self._is_training else self._timeout + SECONDS_TO_START
        return self._report(progress, timeout)


class _ReportEvaluations(Callback):
    """Lets the job stop the run after an evaluation."""

    def __init__(self, console: _ReportingConsole, metric: EvaluationMetric) -> None:
        self._console = console
        self._metric = metric

    def on_evaluation(self, progress: Progress, returns: Sequence[float]) -> bool:
        return self._console.report_evaluation(self._metric.score(fmean(returns), progress.info))
