"""All the runs under a folder, and the answers to what the page asks of them."""

import base64
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from coach.dashboard.curves import Curve, Span, make_curves
from coach.dashboard.watched_run import LOGS, MEDIA, WatchedRun, key_of
from coach.env_spec import Array
from coach.runs.folder import CONFIG

MAX_DEPTH, MAX_FOLDERS, MAX_RUNS = 8, 20_000, 1000
_FIRST_SIGNALS = ("return", "evaluation return", "episode length", "loss")


class RunIndex:
    """Not for two threads at once."""

    def __init__(self, root: Path) -> None:
        self._name, self._root = str(root), root.resolve()
        self._runs: dict[Path, WatchedRun] = {}
        self._note = ""

    def overview(self) -> dict[str, Any]:
        """Look at the folder again. Runs that differ only in their seeds make a group."""
        found = list(self._search())
        self._runs = {path: self._runs.get(path) or WatchedRun(self._root, path) for path in found}
        alike: dict[str, list[WatchedRun]] = defaultdict(list)
        for run in self._runs.values():
            run.refresh()
            if run.parameters or any((run.path / name).exists() for name in LOGS):
                settings = (
                    (run.preset, sorted(_settings(run).items())) if run.parameters else run.name
                )
                alike[key_of(str(settings))].append(run)
        locked = _locked_inodes()
        firsts = [runs[0] for runs in alike.values()]
        groups = [
            {"key": key, "name": runs[0].preset or runs[0].name, "detail": detail}
            | {"runs": [run.entry(locked) for run in runs]}
            for (key, runs), detail in zip(alike.items(), _details(firsts), strict=True)
        ]
        return {"folder": self._name, "groups": groups, "note": self._note}

    def _search(self) -> Iterator[Path]:
        """Follows no link to a folder, and enters no hidden one."""
        runs, self._note = 0, ""
        for count, (name, inner, files) in enumerate(os.walk(self._root)):
            if runs == MAX_RUNS or count == MAX_FOLDERS:
                self._note = (
                    f"The search stopped at its limit of {MAX_RUNS:,} runs or {MAX_FOLDERS:,} "
                    "folders. Open a folder further down."
                )
                return
            folder = Path(name)
            has_logs = any(log in files for log in LOGS)
            if has_logs or CONFIG in files:
                runs += 1
                yield folder
            goes_on = not has_logs and len(folder.parts) - len(self._root.parts) < MAX_DEPTH
            inner[:] = sorted((each for each in inner if goes_on and each[0] != "."), key=_natural)

    def _chosen(self, keys: Sequence[str]) -> list[WatchedRun]:
        """A run that has gone since the page last looked is no error."""
        if not self._runs:
            self.overview()
        by_key = {run.key: run for run in self._runs.values()}
        return [by_key[key] for key in keys if key in by_key]

    def charts(
        self,
        groups: Sequence[Sequence[str]],
        signals: Sequence[str],
        axis: str,
        smoothing: float,
        span: Span | None,
        seconds: float,
    ) -> dict[str, Any]:
        """A curve for each signal and group. A log that `seconds` do not suffice for is sampled."""
        deadline = time.monotonic() + seconds
        read = [
            [run.signals(lambda: time.monotonic() < deadline) for run in self._chosen(group)]
            for group in groups
        ]
        charts = {}
        for name in signals:
            points = [[run.points(name, axis) for run, _ in group] for group in read]
            grid, curves = make_curves(points, smoothing, span)
            packed = [curve and _packed_curve(curve) for curve in curves]
            charts[name] = {"x": grid.tolist(), "curves": packed}
        names = {name for group in read for run, _ in group for name in run.names()}
        first = [name for name in _FIRST_SIGNALS if name in names]
        return {
            "charts": charts,
            "signals": first + sorted(names.difference(first)),
            "sampled": sum(not whole for group in read for _, whole in group),
        }

    def parameters(self, keys: Sequence[str]) -> dict[str, dict[str, str]]:
        return {run.key: run.parameters for run in self._chosen(keys)}

    def media(self, keys: Sequence[str]) -> list[dict[str, str]]:
        found = []
        for run in self._chosen(keys):
            for name, path in run.media().items():
                with suppress(OSError):
                    address = f"{run.key}/{key_of(name)}"
                    entry = {
                        "run": run.key,
                        "name": name,
                        "kind": kind_of(name),
                        "address": address,
                    }
                    found.append(entry | {"stamp": str(path.stat().st_mtime_ns)})
        return found

    def file(self, run_key: str, file_key: str) -> tuple[Path, str] | None:
        """One of those that `media` lists, and its kind."""
        for run in self._chosen([run_key]):
            for name, path in run.media().items():
                if key_of(name) == file_key:
                    return path, kind_of(name)
        return None


def kind_of(name: str) -> str:
    return MEDIA[Path(name).suffix.lower()]


def _natural(name: str) -> list[Any]:
    """So that seed_2 comes before seed_10."""
    parts = re.split("([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _settings(run: WatchedRun) -> dict[str, str]:
    """The fields that bear on what a run learns, the most telling first."""
    return {
        name: run.parameters[name]
        for name in sorted(run.parameters, key=lambda name: name not in ("agent.type", "env.level"))
        if name != "seed" and not name.startswith("visualization.")
    }


def _details(runs: Sequence[WatchedRun]) -> list[str]:
    """What sets each run apart from the others of its preset."""
    firsts: dict[str, dict[str, str]] = {}
    differing: dict[str, set[str]] = defaultdict(set)
    settings = [(run.preset, _settings(run)) for run in runs]
    for preset, fields in settings:
        if fields:
            first = firsts.setdefault(preset, fields)
            differing[preset].update(name for name, _ in first.items() ^ fields.items())
    return [
        ", ".join(f"{name}={value}" for name, value in fields.items() if name in differing[preset])
        for preset, fields in settings
    ]


def _locked_inodes() -> set[int]:
    """Trying a run's lock could keep it from starting, so this reads Linux's list of locks."""
    try:
        locks = Path("/proc/locks").read_text()
    except OSError:
        return set()
    return set(map(int, re.findall(r"FLOCK +\w+ +WRITE +\S+ +\w+:\w+:(\d+)", locks)))


def _packed_curve(curve: Curve) -> dict[str, Any]:
    is_band = curve.runs.max() > 1
    names = ("mean", "low", "high", "runs") if is_band else ("mean", "unsmoothed")
    return {name: _packed(getattr(curve, name)) for name in names} | {"dots": curve.dots}


def _packed(values: Array) -> str:
    """Far quicker than JSON's numbers, and it has NaN."""
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
