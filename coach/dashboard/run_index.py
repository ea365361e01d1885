"""Finding the runs under a folder, and preparing their data for the page."""

import base64
import os
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from coach.dashboard.curves import Curve, Span, make_curves
from coach.dashboard.watched_run import MEDIA, WatchedRun, key_of
from coach.env_spec import Array
from coach.runs.episode_info import ELO, INFO_PREFIX, POLICY_RETURN
from coach.runs.folder import CONFIG, LOGS

MAX_DEPTH = 8
MAX_FOLDERS = 20_000
MAX_RUNS = 1000
_RETURNS = ("return", "evaluation return")
_FIRST_SIGNALS = (*_RETURNS, "episode length", "loss")
_RATING = f"{INFO_PREFIX}{ELO}"
_MOST_OVERLAID_POLICIES = 4


class RunIndex:
    """The runs under one folder. It is not thread-safe."""

    def __init__(self, root: Path) -> None:
        self._name = str(root)
        self._root = root.resolve()
        self._runs: dict[Path, WatchedRun] = {}
        self._note = ""
        self._run_order: dict[str, int] = {}
        self._group_order: dict[str, int] = {}
        """Each key's place in the order of appearance, from which the page takes its colour."""

    def overview(self) -> dict[str, Any]:
        """Rescan the folder, and list its runs. Runs that differ only in seed make a group."""
        found = list(self._search())
        self._runs = {path: self._runs.get(path) or WatchedRun(self._root, path) for path in found}
        alike: dict[str, list[WatchedRun]] = defaultdict(list)
        for run in self._runs.values():
            run.refresh()
            if run.parameters or any((run.path / name).exists() for name in LOGS):
                alike[_group_key(run)].append(run)
        members = [(run, key) for key, runs in alike.items() for run in runs]
        for run, key in sorted(members, key=lambda member: member[0].began):
            self._run_order.setdefault(run.key, len(self._run_order))
            self._group_order.setdefault(key, len(self._group_order))
        locked = _locked_inodes()
        firsts = [runs[0] for runs in alike.values()]
        groups = [
            {
                "key": key,
                "name": runs[0].preset or runs[0].name,
                "detail": detail,
                "order": self._group_order[key],
                "runs": [run.entry(locked) | {"order": self._run_order[run.key]} for run in runs],
            }
            for (key, runs), detail in zip(alike.items(), _details(firsts), strict=True)
        ]
        command = f"coach -p CartPole_A3C -ep {shlex.quote(str(self._root / 'cartpole'))}"
        return {"folder": self._name, "groups": groups, "note": self._note, "command": command}

    def _search(self) -> Iterator[Path]:
        """Yield the run folders. Links to folders and hidden folders are skipped."""
        runs = 0
        self._note = ""
        for count, (name, subfolders, files) in enumerate(os.walk(self._root)):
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
            depth = len(folder.parts) - len(self._root.parts)
            if has_logs or depth >= MAX_DEPTH:
                subfolders.clear()  # os.walk then goes no deeper
            else:
                visible = [each for each in subfolders if not each.startswith(".")]
                subfolders[:] = sorted(visible, key=_natural_order)

    def _runs_by_key(self, keys: Sequence[str]) -> list[WatchedRun]:
        """The runs with these keys, skipping any that have since been deleted."""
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
        """The chart data of some metrics, with a curve for each group of runs.

        Args:
            groups: the run keys of each group.
            signals: the metrics' names.
            axis: the horizontal axis, one of `AXES`.
            smoothing: as for `make_curves`.
            span: the visible range, or None for all of it.
            seconds: the time allowed for reading. Logs that take longer are sampled.
        """
        deadline = time.monotonic() + seconds
        read = [
            [run.metrics(lambda: time.monotonic() < deadline) for run in self._runs_by_key(group)]
            for group in groups
        ]
        charts = {}
        for name in signals:
            points = [[run.points(name, axis) for run, _ in group] for group in read]
            grid, curves = make_curves(points, smoothing, span)
            packed = [_packed_curve(curve) if curve else None for curve in curves]
            charts[name] = {"x": grid.tolist(), "curves": packed}
        names_by_run = [run.names() for group in read for run, _ in group]
        return {
            "charts": charts,
            "signals": sorted(set().union(*names_by_run), key=_signal_order),
            "usual": _usual_signals(names_by_run),
            "sampled": sum(not is_complete for group in read for _, is_complete in group),
        }

    def parameters(self, keys: Sequence[str]) -> dict[str, dict[str, str]]:
        """The fields of each run, as text."""
        return {run.key: run.parameters for run in self._runs_by_key(keys)}

    def media(self, keys: Sequence[str]) -> list[dict[str, str]]:
        """List the videos and traces of these runs."""
        found = []
        for run in self._runs_by_key(keys):
            for name, path in run.media().items():
                with suppress(OSError):
                    entry = {
                        "run": run.key,
                        "name": name,
                        "kind": kind_of(name),
                        "address": f"{run.key}/{key_of(name)}",
                        "stamp": str(path.stat().st_mtime_ns),
                    }
                    found.append(entry)
        return found

    def file(self, run_key: str, file_key: str) -> tuple[Path, str] | None:
        """The path and kind of a file that `media` lists, or None."""
        for run in self._runs_by_key([run_key]):
            for name, path in run.media().items():
                if key_of(name) == file_key:
                    return path, kind_of(name)
        return None


def kind_of(name: str) -> str:
    """The MIME type of a video, or `'trace'`."""
    return MEDIA[Path(name).suffix.lower()]


def _natural_order(name: str) -> list[Any]:
    """A sort key that puts seed_2 before seed_10."""
    parts = re.split("([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _signal_order(name: str) -> tuple[float, str, bool]:
    """A sort key: returns, those of a game's policies, length, loss, `info`, and the rest.

    Each quantity comes before its evaluations' means.
    """
    quantity = name.removeprefix("evaluation ")
    rank: float
    if name in _FIRST_SIGNALS:
        rank = _FIRST_SIGNALS.index(name)
    elif quantity.startswith(POLICY_RETURN):
        rank = len(_RETURNS) - 0.5
    else:
        rank = len(_FIRST_SIGNALS) + (0 if quantity.startswith(INFO_PREFIX) else 1)
    return rank, quantity, quantity != name


def _usual_signals(names_by_run: Sequence[list[str]]) -> list[str]:
    """What the large chart shows until the user chooses.

    If all runs have several policies, that is their returns: the mean over them may well be 0.
    In self-play it is the rating, with the return against the evaluation's opponents.
    """
    by_run = [[name for name in names if name.startswith(POLICY_RETURN)] for names in names_by_run]
    if by_run and all(by_run) and all(_RATING in names for names in names_by_run):
        return [_RATING, "evaluation return"]
    if not by_run or min(map(len, by_run)) < 2:
        return list(_RETURNS)
    policies = sorted(set().union(*by_run))[:_MOST_OVERLAID_POLICIES]
    return [signal for name in policies for signal in (name, f"evaluation {name}")]


def _settings(run: WatchedRun) -> dict[str, str]:
    """The fields that affect what a run learns, with the agent and the level first."""
    return {
        name: run.parameters[name]
        for name in sorted(run.parameters, key=lambda name: name not in ("agent.type", "env.level"))
        if name != "seed" and not name.startswith("visualization.")
    }


def _group_key(run: WatchedRun) -> str:
    """A key shared by runs of the same settings. A run with unknown settings has its own."""
    if not run.parameters:
        return key_of(run.name)
    return key_of(str((run.preset, sorted(_settings(run).items()))))


def _details(runs: Sequence[WatchedRun]) -> list[str]:
    """For each run, the fields in which the runs of its preset differ, as text."""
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
    """The inodes of locked files, from Linux's list of locks.

    Trying to take a run's lock instead could keep that run from starting.
    """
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
    """Encode values as base64 float32, which is far faster than JSON and can hold NaN."""
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
