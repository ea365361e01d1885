"""Every signal of a run, against any of the things that count its progress."""

import numpy as np

from coach.env_spec import Array, Arrays
from coach.runs.counters import step_unit

AXES = {"steps": "env_steps", "time": "seconds", "episodes": "episode", "updates": "updates"}
_NO_SIGNALS = {*AXES.values(), "env"}
_NAMES = {"length": "episode length"}

Series = tuple[Array, Array]


class RunMetrics:
    """The three logs of one run. Each has only some of the axes, and borrows the others."""

    def __init__(
        self, episodes: Arrays, evaluations: Arrays, learning: Arrays, end: Arrays
    ) -> None:
        """`end` has one row: where the run ended, if it has."""
        self._tables = episodes, learning, evaluations, end
        self._sources = {
            _NAMES.get(name, name): (episodes, name) for name in episodes if name not in _NO_SIGNALS
        }
        if "return" in evaluations:
            self._sources["evaluation return"] = evaluations, "return"
        for name in learning.keys() - _NO_SIGNALS:
            self._sources[f"learning {name}" if name in self._sources else name] = learning, name
        plays = any(np.any(table.get("env_steps", 0) > 0) for table in self._tables)
        self._clock = step_unit(plays).column
        """What all logs count by. A run that only learns from a dataset takes no steps."""

    def names(self) -> list[str]:
        """Of those that have a number."""
        sources = self._sources.items()
        return [name for name, (table, key) in sources if np.isfinite(table[key]).any()]

    def points(self, name: str, axis: str) -> Series:
        """Finite, and in rising order along the axis."""
        if name in self._sources:
            table, column = self._sources[name]
            xs = self._along(table, self._clock if axis == "steps" else AXES[axis])
            if xs is not None:
                return _in_order(xs, table[column])
        return np.empty(0), np.empty(0)

    def _along(self, table: Arrays, column: str) -> Array | None:
        if column in table:
            return table[column]
        for other in self._tables:
            if self._clock in table and {self._clock, column} <= other.keys():
                known, values = _in_order(other[self._clock], other[column])
                if known.size and known[-1] > 0:
                    wanted = table[self._clock]
                    beyond = np.maximum(wanted - known[-1], 0) * values[-1] / known[-1]
                    return np.asarray(np.interp(wanted, np.r_[0, known], np.r_[0, values]) + beyond)
        return None


def _in_order(xs: Array, ys: Array) -> Series:
    if not (finite := np.isfinite(xs) & np.isfinite(ys)).all():
        xs, ys = xs[finite], ys[finite]
    if (xs[1:] < xs[:-1]).any():
        order = np.argsort(xs, kind="stable")
        xs, ys = xs[order], ys[order]
    return xs, ys
