"""The callback that passes a run on to a tracker, without ever holding training up."""

import json
import math
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.errors import RunError
from coach.runs.episode_info import info_columns
from coach.runs.files import write_json
from coach.runs.logger import STEPS_BETWEEN_METRICS
from coach.runs.reader import RunReader
from coach.training.callbacks import Callback, Progress
from coach.training.trackers.tracker import SECONDS_TO_FINISH, TrackedRun, Tracker
from coach.visualization.visualizer import BEST_GIFS, GIF
from coach.workers.seeds import separate_global_generators

_FREE_POINTS = 100
"""After this many points of training metrics, a fast run is held to `_POINTS_PER_SECOND`."""
_POINTS_PER_SECOND = 1
_MOST_WAITING = 10_000
"""How many calls may wait for a slow tracker. Further ones are dropped."""


class Tracking(Callback):
    """Sends the means of each period's episodes and updates, each evaluation, and the GIFs.

    The names are those of TensorBoard, such as `episode/return` and `learning/loss`.
    """

    def __init__(self, tracker_class: type[Tracker], console: Console) -> None:
        self._tracker_class = tracker_class
        self._console = console
        self._sender: _Sender | None = None
        self._sums: dict[str, tuple[float, int]] = {}
        """For each metric, the sum and the count of its values since the last point."""
        self._points = 0

    def on_start(self, progress: Progress) -> None:
        run = RunReader(progress.path)
        self._unit = run.step_unit
        self._period = self._steps(progress) // STEPS_BETWEEN_METRICS[self._unit]
        self._began = time.monotonic()
        self._seen_gifs = set(_gifs(progress.path))
        self._tracker = self._open(run)
        self._sender = _Sender(self._tracker_class.title, self._console)

    def _open(self, run: RunReader) -> Tracker:
        """Begin the tracker's run, or go on with the one that the run folder names."""
        title, package = self._tracker_class.title, self._tracker_class.package
        file = run.path / f"{package}.json"
        address = _read_address(file)
        try:
            # The libraries draw random names, which must not change a seeded run.
            with phase(f"Connecting to {title}"), separate_global_generators(0):
                tracker = self._tracker_class(_describe(run), address)
        except Exception as error:
            raise RunError(
                f"{title} could not start ({_one_line(error)}). To train without it, add "
                f'-cp "visualization.{package}=False".'
            ) from error
        if file.exists() and address.get("id") != tracker.address["id"]:
            self._console.warn(f"The earlier run in {title} was not found, so a new one begins.")
        write_json(file, tracker.address)
        return tracker

    def on_episode(self, progress: Progress, episode_return: float, length: int) -> None:
        results = {"return": episode_return, "length": length} | info_columns(progress.info)
        self._gather(progress, "episode", results)

    def on_update(self, progress: Progress, signals: Mapping[str, float]) -> None:
        self._gather(progress, "learning", signals)

    def on_evaluation(self, progress: Progress, returns: Sequence[float]) -> None:
        self._send_means(progress)
        results = {"return": fmean(returns)} | info_columns(progress.info)
        self._send_metrics(progress, {f"evaluation/{name}": x for name, x in results.items()})
        self._send_new_gifs(progress)

    def on_end(self, progress: Progress, summary: Mapping[str, Any]) -> None:
        if self._sender is None:  # it could not start
            return
        self._send_means(progress)
        self._send_new_gifs(progress)
        self._sender.close(partial(self._tracker.finish, summary["stop_reason"]))

    def _steps(self, progress: Progress) -> int:
        return int(getattr(progress, self._unit.column))

    def _gather(self, progress: Progress, group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            total, count = self._sums.get(f"{group}/{name}", (0.0, 0))
            self._sums[f"{group}/{name}"] = total + value, count + 1
        period = self._steps(progress) // STEPS_BETWEEN_METRICS[self._unit]
        seconds = time.monotonic() - self._began
        points_allowed = _FREE_POINTS + _POINTS_PER_SECOND * seconds
        if period != self._period and self._points < points_allowed:
            self._period = period
            self._points += 1
            self._send_means(progress)

    def _send_means(self, progress: Progress) -> None:
        means = {name: total / count for name, (total, count) in self._sums.items()}
        self._sums.clear()
        self._send_metrics(progress, means)

    def _send_metrics(self, progress: Progress, metrics: dict[str, float]) -> None:
        finite = {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        if finite and self._sender:
            self._sender.send(partial(self._tracker.log_metrics, self._steps(progress), finite))

    def _send_new_gifs(self, progress: Progress) -> None:
        for gif, changed in _gifs(progress.path):
            if (gif, changed) not in self._seen_gifs and self._sender:
                self._seen_gifs.add((gif, changed))
                name = "evaluation" if gif.name == GIF else "best"
                self._sender.send(
                    partial(self._tracker.log_video, self._steps(progress), name, gif)
                )


class _Sender:
    """Makes a tracker's calls in a thread of its own. One that fails is dropped, with a warning."""

    def __init__(self, title: str, console: Console) -> None:
        self._title = title
        self._console = console
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._has_warned = False
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._work, name="coach-tracker", daemon=True)
        self._thread.start()

    def send(self, call: Callable[[], None]) -> None:
        if self._calls.qsize() < _MOST_WAITING:
            self._calls.put(call)
        else:
            self._failure = "it does not keep up"
        self._warn_of_failure()

    def close(self, last_call: Callable[[], None]) -> None:
        self._calls.put(last_call)
        self._calls.put(None)
        with phase(f"Waiting for {self._title}"):
            self._thread.join(SECONDS_TO_FINISH)
        if self._thread.is_alive():
            self._failure = f"it has not finished within {SECONDS_TO_FINISH} seconds"
        self._warn_of_failure()

    def _work(self) -> None:
        while call := self._calls.get():
            try:
                call()
            except Exception as error:  # whatever a library raises, the run matters more
                self._failure = _one_line(error)

    def _warn_of_failure(self) -> None:
        """The training thread does the talking, since a job's console is not for other threads."""
        if self._failure and not self._has_warned:
            self._has_warned = True
            self._console.warn(
                f"{self._title} is missing some of this run ({self._failure}). The run is not "
                "affected, and its folder has everything."
            )


def _describe(run: RunReader) -> TrackedRun:
    """Name a run by its folder, from the working folder on if it is inside that."""
    folder = run.path.resolve()
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    parameters = {"preset": run.preset_name} | run.settings | {"seed": run.recorded_seed}
    group = shown.parent.as_posix()
    return TrackedRun(folder, shown.as_posix(), group, parameters, run.step_unit.column)


def _read_address(file: Path) -> dict[str, str]:
    """What `Tracker.address` was, or nothing if the file is missing or damaged."""
    try:
        stored = json.loads(file.read_bytes())
        return {key: value for key, value in stored.items() if isinstance(value, str)}
    except (OSError, ValueError, AttributeError, RecursionError):
        return {}


def _gifs(folder: Path) -> list[tuple[Path, int]]:
    """A run's GIFs, each with the time at which it was written."""
    files = [*sorted(folder.glob(f"{BEST_GIFS}/*.gif")), *folder.glob(GIF)]
    return [(file, file.stat().st_mtime_ns) for file in files]


def _one_line(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"
