"""A run's logged metrics as series over steps, time, episodes or updates."""

import numpy as np

from coach.env_spec import Array, Arrays
from coach.runs.counters import StepUnit
from coach.runs.episode_info import INFO_PREFIX, POLICY_RETURN

AXES = {"steps": "env_steps", "time": "seconds", "episodes": "episode", "updates": "updates"}
_NOT_METRICS = {*AXES.values(), "env"}
_DISPLAY_NAMES = {"length": "episode length"}

Series = tuple[Array, Array]
"""The x and y values of one metric."""


class RunMetrics:
    """The metrics in a run's three logs. An axis that a log lacks is interpolated."""

    def __init__(
        self,
        episodes: Arrays,
        evaluations: Arrays,
        learning: Arrays,
        end: Arrays,
        unit: StepUnit,
        *,
        is_game: bool = False,
    ) -> None:
        """The logs are tables of columns. `end` has the run's final counts, if it has ended."""
        self._tables = episodes, learning, evaluations, end
        self._is_game = is_game
        self._sources = {
            self._display_name(name): (episodes, name)
            for name in episodes
            if name not in _NOT_METRICS
        }
        if "return" in evaluations:
            self._sources["evaluation return"] = evaluations, "return"
        for name in evaluations:
            if name.startswith(INFO_PREFIX):
                self._sources[f"evaluation {self._display_name(name)}"] = evaluations, name
        for name in learning.keys() - _NOT_METRICS:
            self._sources[f"learning {name}" if name in self._sources else name] = learning, name
        self._step_column = unit.column
        """The column that all logs share: steps, or updates for a run that learns offline."""

    def _display_name(self, column: str) -> str:
        if self._is_game and column.startswith(INFO_PREFIX + POLICY_RETURN):
            return column.removeprefix(INFO_PREFIX)
        return _DISPLAY_NAMES.get(column, column)

    def names(self) -> list[str]:
        """The metrics that have at least one finite value."""
        sources = self._sources.items()
        return [name for name, (table, key) in sources if np.isfinite(table[key]).any()]

    def points(self, name: str, axis: str) -> Series:
        """A metric's finite values, sorted along `axis`. It is empty if the run lacks either."""
        if name in self._sources:
            table, column = self._sources[name]
            xs = self._axis_values(table, self._step_column if axis == "steps" else AXES[axis])
            if xs is not None:
                return _in_order(xs, table[column])
        return np.empty(0), np.empty(0)

    def _axis_values(self, table: Arrays, column: str) -> Array | None:
        """The value of `column` at each row of `table`, from another log if need be.

        Past the other log's last row, it is extrapolated at that log's mean rate.
        """
        if column in table:
            return table[column]
        for other in self._tables:
            if self._step_column in table and {self._step_column, column} <= other.keys():
                known, values = _in_order(other[self._step_column], other[column])
                if known.size and known[-1] > 0:
                    wanted = table[self._step_column]
                    beyond = np.maximum(wanted - known[-1], 0) * values[-1] / known[-1]
                    return np.asarray(np.interp(wanted, np.r_[0, known], np.r_[0, values]) + beyond)
        return None


def _in_order(xs: Array, ys: Array) -> Series:
    """Drop the points that are not finite, and sort the rest by x."""
    finite = np.isfinite(xs) & np.isfinite(ys)
    if not finite.all():
        xs = xs[finite]
        ys = ys[finite]
    if (xs[1:] < xs[:-1]).any():
        order = np.argsort(xs, kind="stable")
        xs = xs[order]
        ys = ys[order]
    return xs, ys
