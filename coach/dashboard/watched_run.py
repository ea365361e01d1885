"""One run's folder, as the page lists it. Nothing in it is trusted to be whole."""

import functools
import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from coach.dashboard.run_metrics import RunMetrics
from coach.env_spec import Arrays
from coach.locks import LOCK_FILE
from coach.parameters.preset import PARTS
from coach.runs.counters import RECENT_EPISODES
from coach.runs.folder import (
    CONFIG,
    EPISODES,
    EVALUATIONS,
    FORMAT_VERSION,
    MAX_CONFIG_BYTES,
    SIGNALS,
)
from coach.runs.log_readers import open_log
from coach.visualization import trace

SUMMARY = "summary.json"
LOGS = EPISODES, EVALUATIONS, SIGNALS
MEDIA = {".mp4": "video/mp4", ".webm": "video/webm", ".gif": "image/gif", trace.SUFFIX: "trace"}
MAX_MEDIA = 200
SECONDS_OF_SILENCE = 60
"""A run that has no summary and no lock counts as live for this long after it last wrote."""
_ENDS = {"interrupted": "interrupted", "error": "failed"}


def key_of(name: str) -> str:
    """What stands for a file or folder in addresses, so that no path ever comes from a browser."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


class WatchedRun:
    def __init__(self, root: Path, path: Path) -> None:
        """`root` is resolved. A file that leads out of it is taken not to exist."""
        self._root, self.path = root, path
        self.name = path.name if path == root else path.relative_to(root).as_posix()
        self.key = key_of(self.name)
        self._logs = [open_log(name, functools.partial(self._file, name)) for name in LOGS]
        self._stamps: dict[str, tuple[int, int]] = {}
        self._summary: dict[str, Any] = {}
        self._progress: dict[str, float | None] = {}
        self.problem = ""
        self.preset = ""
        self.parameters: dict[str, str] = {}
        """Each field's value as text."""

    def _file(self, name: str) -> Path | None:
        with suppress(OSError, RuntimeError):  # the second for a loop of links
            path = (self.path / name).resolve()
            if path.is_relative_to(self._root) and path.is_file():
                return path
        return None

    def refresh(self) -> None:
        """Catch up with what has changed on the disk."""
        before, self._stamps = self._stamps, {}
        for name in (CONFIG, SUMMARY, *LOGS):
            with suppress(OSError):
                found = (self.path / name).stat()
                self._stamps[name] = found.st_mtime_ns, found.st_size
        if before.get(CONFIG, ()) != self._stamps.get(CONFIG):
            self._read_config()
        if before != self._stamps:
            self._summary = self._json(SUMMARY) if self._has_ended() else {}
            self._progress = self._read_progress()

    def _json(self, name: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, RecursionError):
            if (file := self._file(name)) and file.stat().st_size <= MAX_CONFIG_BYTES:
                data = json.loads(file.read_bytes())
                return data if isinstance(data, dict) else {}
        return {}

    def _read_config(self) -> None:
        config = self._json(CONFIG)
        self.preset, self.parameters, self.problem = str(config.get("preset_name", "")), {}, ""
        if (_finite(config.get("format_version")) or 0) > FORMAT_VERSION:
            self.problem = "A newer Coach wrote this run, so some of it may be missing here."
        if isinstance(config.get("preset"), dict):
            self.parameters = dict(_fields(config["preset"]))
            with suppress(LookupError, TypeError):  # where the preset has none, one was drawn
                self.parameters["seed"] = str(config["seeds"]["run"])
        elif not self.problem:
            self.problem = f"{CONFIG} is missing or damaged, so the parameters are unknown."

    @property
    def _last_written(self) -> float:
        return (
            max((self._stamps[name][0] for name in self._stamps.keys() - {SUMMARY}), default=0)
            / 1e9
        )

    def _has_ended(self) -> bool:
        """A resumed run writes on after its first summary. Copying shifts times by a little."""
        return SUMMARY in self._stamps and self._stamps[SUMMARY][0] / 1e9 + 5 > self._last_written

    def _read_progress(self) -> dict[str, float | None]:
        tails = episodes, evaluations, _ = [log.tail() for log in self._logs]

        def furthest(column: str) -> float:
            logged = [*(_last(tail, column) for tail in tails), self._summary.get(column)]
            return max(_finite(value) or 0 for value in logged)

        return {
            "steps": furthest("env_steps") or furthest("updates"),
            "seconds": furthest("seconds"),
            "return": _last(episodes, "return", RECENT_EPISODES),
            "evaluation": _last(evaluations, "return"),
        }

    def entry(self, locked: Collection[int]) -> dict[str, Any]:
        """`locked` holds the inodes of the lock files that runs on this machine hold."""
        status = "unfinished"
        if self._summary:
            status = _ENDS.get(str(self._summary.get("stop_reason")), "finished")
        elif time.time() - self._last_written < SECONDS_OF_SILENCE:
            status = "live"
        with suppress(OSError):
            status = "live" if (self.path / LOCK_FILE).stat().st_ino in locked else status
        return self._progress | {
            "key": self.key,
            "name": self.name,
            "preset": self.preset,
            "seed": self.parameters.get("seed"),
            "status": status,
            "problem": self.problem,
            "stamp": key_of(str(self._stamps)),
        }

    def signals(self, has_time: Callable[[], bool]) -> tuple[RunMetrics, bool]:
        """And whether they are whole."""
        tables, whole = zip(*(log.read(has_time) for log in self._logs), strict=True)
        ends = {
            name: _finite(self._summary.get(name)) for name in ("env_steps", "updates", "seconds")
        }
        end = {name: np.array([value]) for name, value in ends.items() if value is not None}
        return RunMetrics(tables[0], tables[1], tables[2], end), all(whole)

    def media(self) -> dict[str, Path]:
        """The videos and traces here and one folder down, by name."""
        names: list[str] = []
        for folder, inner, files in os.walk(self.path):
            place = Path(folder).relative_to(self.path)
            inner[:] = [] if place.parts else sorted(inner)
            shown = [file for file in files if Path(file).suffix.lower() in MEDIA]
            names += [(place / file).as_posix() for file in sorted(shown) if file[0] != "."]
        return {name: path for name in names[:MAX_MEDIA] if (path := self._file(name))}


def _fields(preset: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in preset.items():
        if name in PARTS and isinstance(value, dict):
            yield from ((f"{name}.{field}", _text(item)) for field, item in value.items())
        else:
            yield name, _text(value)


def _text(value: Any) -> str:
    """As one would write it in a preset. 1 and 1.0 are the same setting."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return repr(int(value) if is_whole else value)


def _finite(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None


def _last(table: Arrays, column: str, count: int = 1) -> float | None:
    values = table.get(column, np.empty(0))
    values = values[np.isfinite(values)][-count:]
    return float(values.mean(dtype=float)) if values.size else None
