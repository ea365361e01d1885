"""One run as the dashboard shows it. Its folder may be incomplete, damaged or still growing."""

import hashlib
import os
import shlex
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from coach.dashboard.run_metrics import RunMetrics
from coach.locks import LOCK_FILE
from coach.runs.folder import CONFIG, EPISODES, EVALUATIONS, SIGNALS
from coach.runs.reader import RunReader, finite_number
from coach.visualization import trace

MEDIA = {".mp4": "video/mp4", ".webm": "video/webm", ".gif": "image/gif", trace.SUFFIX: "trace"}
MAX_MEDIA = 200
_MAX_ERROR_LENGTH = 300


def key_of(name: str) -> str:
    """A short hash that stands for a path in URLs, so that a browser never supplies a path."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


class WatchedRun:
    """Presents a run folder to the page.

    Args:
        root: the resolved folder that the dashboard serves. Links out of it are ignored.
        path: the run folder, which is `root` or lies beneath it.
    """

    def __init__(self, root: Path, path: Path) -> None:
        self.path = path
        self.name = path.name if path == root else path.relative_to(root).as_posix()
        self.key = key_of(self.name)
        self._reader = RunReader(path, root)
        self.parameters = self._parameters_as_text()
        """Each field's value as text. It is empty if the config cannot be read."""

    @property
    def preset(self) -> str:
        return self._reader.preset_name

    def refresh(self) -> None:
        """Catch up with what has changed on the disk."""
        if self._reader.refresh():
            self.parameters = self._parameters_as_text()

    def _parameters_as_text(self) -> dict[str, str]:
        parameters = {name: _as_text(value) for name, value in self._reader.settings.items()}
        seed = self._reader.recorded_seed
        if parameters and seed is not None:  # also for a preset that left the seed to be drawn
            parameters["seed"] = str(seed)
        return parameters

    def _problem(self) -> str:
        if self._reader.is_from_newer_coach:
            return "A newer Coach wrote this run, so some of it may be missing here."
        if not self.parameters:
            return f"{CONFIG} is missing or damaged, so the parameters are unknown."
        return ""

    def _error(self) -> str:
        """What a failed run died of. Of a message with a traceback, the first and the last line."""
        lines = str(self._reader.summary.get("error", "")).strip().splitlines()
        kept = lines if len(lines) < 2 else [lines[0], lines[-1]]
        return " ".join(line[:_MAX_ERROR_LENGTH] for line in kept) or "It did not record its error."

    @property
    def began(self) -> int:
        """When the run's config was written, in nanoseconds. It is 0 if there is none."""
        return self._reader.stamps.get(CONFIG, (0, 0))[0]

    def entry(self, locked: Collection[int]) -> dict[str, Any]:
        """The run's row in the page's list. `locked` has the inodes of all locked files."""
        is_locked = False
        with suppress(OSError):
            is_locked = (self.path / LOCK_FILE).stat().st_ino in locked
        latest = self._reader.latest
        status = self._reader.state(is_locked=is_locked)
        return {
            "key": self.key,
            "name": self.name,
            "preset": self.preset,
            "seed": self.parameters.get("seed"),
            "argument": shlex.quote(str(self.path)),
            "status": status,
            "error": self._error() if status == "failed" else "",
            "problem": self._problem(),
            "stamp": key_of(str(self._reader.stamps)),
            "steps": getattr(latest, self._reader.step_unit.column),
            "seconds": latest.seconds,
            "return": latest.train_return,
            "evaluation": latest.evaluation_return,
        }

    def metrics(self, has_time: Callable[[], bool]) -> tuple[RunMetrics, bool]:
        """The run's metrics, and whether they are complete.

        Once `has_time` returns False, the rest of a log is only sampled.
        """
        tables = {}
        is_complete = True
        for name in (EPISODES, EVALUATIONS, SIGNALS):
            tables[name], is_log_complete = self._reader.logs[name].read(has_time)
            is_complete = is_complete and is_log_complete
        end = {}
        if self._reader.has_ended:
            for name in ("env_steps", "updates", "seconds"):
                value = finite_number(self._reader.summary.get(name))
                if value is not None:
                    end[name] = np.array([value])
        unit = self._reader.step_unit
        logs = tables[EPISODES], tables[EVALUATIONS], tables[SIGNALS]
        return RunMetrics(*logs, end, unit, is_game=self._reader.is_game), is_complete

    def media(self) -> dict[str, Path]:
        """The videos and traces in the run folder and its direct subfolders, by name."""
        names = []
        for folder, subfolders, files in os.walk(self.path):
            relative = Path(folder).relative_to(self.path)
            if relative.parts:
                subfolders.clear()  # os.walk then goes no deeper
            subfolders.sort()
            for file in sorted(files):
                if Path(file).suffix.lower() in MEDIA and not file.startswith("."):
                    names.append((relative / file).as_posix())
        paths = {name: self._reader.file(name) for name in names[:MAX_MEDIA]}
        return {name: path for name, path in paths.items() if path}


def _as_text(value: Any) -> str:
    """A value as one would write it in a preset. 1 and 1.0 give the same text."""
    is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return repr(int(value) if is_integer else value)
