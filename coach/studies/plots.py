"""Plots of learning curves with their spread over seeds."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coach.console.formats import counted
from coach.env_spec import Array
from coach.runs.counters import ENV_STEPS, UPDATES
from coach.runs.files import replacing
from coach.runs.folder import EPISODES, EVALUATIONS
from coach.runs.log_readers import read_points
from coach.runs.metric import RETURN
from coach.studies.comparison import Comparison
from coach.studies.finished_runs import FinishedRun
from coach.studies.significance import CONFIDENCE, interquartile_mean
from coach.visualization.learning_curve import new_figure

POINTS = 40
_DIFFERENCES_IN_LEGEND = 3
_LONGEST_LEGEND_LINE = 55


def _curve_points(run: FinishedRun, column: str) -> tuple[str, Array, Array]:
    """Which episodes a run's curve shows, the steps at which they ended, and their `column`."""
    ended_at, values = read_points(run.path / EPISODES, "env_steps", column)
    if ended_at.size:
        return "training episodes", ended_at, values
    return "evaluations", *read_points(run.path / EVALUATIONS, run.step_unit.column, column)


def learning_curve(run: FinishedRun, steps: int, points: int = POINTS) -> Array:
    """The mean return in each of `points` equal bins of the first `steps` steps.

    It uses training episodes, or evaluations if there are none. A bin in which no episode ended is
    interpolated. Bins before the first episode and after the run's end are NaN.
    """
    _, ended_at, returns = _curve_points(run, RETURN)
    return _binned(run, ended_at, returns, steps, points)


def _binned(run: FinishedRun, ended_at: Array, values: Array, steps: int, points: int) -> Array:
    values = values[ended_at <= steps]
    ended_at = ended_at[ended_at <= steps]
    edges = np.linspace(0, max(steps, 1), points + 1)
    counts, _ = np.histogram(ended_at, edges)
    sums, _ = np.histogram(ended_at, edges, weights=values)
    known = np.flatnonzero(counts)
    if not known.size:
        return np.full(points, np.nan)
    curve = np.interp(np.arange(points), known, sums[known] / counts[known], left=np.nan)
    return np.where(edges[:-1] < run.steps, curve, np.nan)


def draw_band(axes: Any, curves: Sequence[Any], steps: int, **style: Any) -> Any:
    """Draw the curves' interquartile mean in a band from worst to best. Returns the line."""
    from matplotlib.ticker import EngFormatter

    values = np.array(curves, dtype=float)
    middles = (np.arange(values.shape[1]) + 0.5) * steps / values.shape[1]
    low, line, high = np.full((3, values.shape[1]), np.nan)
    for index, column in enumerate(values.T):
        known = column[~np.isnan(column)]
        if known.size:
            low[index] = known.min()
            line[index] = interquartile_mean(known)
            high[index] = known.max()
    (drawn,) = axes.plot(middles, line, **style)
    axes.fill_between(middles, low, high, color=drawn.get_color(), alpha=0.18, linewidth=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return drawn


def draw_comparison(comparison: Comparison, file: Path) -> None:
    """Save `comparison_figure` as a PNG."""
    figure = comparison_figure(comparison)
    with replacing(file) as opened:
        figure.savefig(opened, format="png")


def comparison_figure(comparison: Comparison) -> Any:
    """Both groups' learning curves, and beside them the final scores that decide the verdict.

    Training episodes explore and evaluations do not, so the panels may rank the groups differently.
    """
    figure = new_figure(figsize=(9, 5))
    during, final = figure.subplots(1, 2, width_ratios=(3, 1), sharey=True)
    groups = (comparison.a, comparison.b)
    lines = []
    sources = set()
    for place, group in enumerate(groups):
        steps = max(run.steps for run in group.runs)
        color = f"C{place}"
        curves = []
        for run in group.runs:
            source, ended_at, values = _curve_points(run, comparison.metric.column)
            sources.add(source)
            curves.append(_binned(run, ended_at, values, steps, POINTS))
        lines.append(draw_band(during, curves, steps, color=color))
        spread = np.linspace(-0.3, -0.1, len(group.scores))
        final.plot(place + spread, group.scores, ".", color=color, alpha=0.6)
        if group.score.low is not None:
            final.vlines(place + 0.1, group.score.low, group.score.high, color=color, linewidth=2)
        final.plot(place + 0.1, group.score.value, "D", color=color)
    counts_steps = all(group.runs[0].step_unit == ENV_STEPS for group in groups)
    unit = ENV_STEPS if counts_steps else UPDATES
    during.set_xlabel(unit.label)
    during.set_ylabel(comparison.metric.label, parse_math=False)
    shown = " or ".join(sorted(sources)).capitalize()
    if sources == {"training episodes"}:
        shown += ", with exploration"
    during.set_title(f"{shown}\ninterquartile mean, and all runs' range", fontsize="medium")
    final.set_title(f"{comparison.source.capitalize()}\nthe verdict's scores", fontsize="medium")
    final.set(xticks=[], xlim=(-0.6, 1.5), xlabel=f"runs, and {CONFIDENCE:.0%} interval")
    final.spines[["top", "right"]].set_visible(False)
    final.grid(alpha=0.25)
    names = [_legend_entry(comparison, side) for side in (0, 1)]
    legend = figure.legend(lines, names, frameon=False, loc="outside lower center", ncols=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(comparison.verdict(), parse_math=False)
    return figure


def _legend_entry(comparison: Comparison, side: int) -> str:
    """The name of A (side 0) or B (side 1), and its values of the fields in which they differ."""
    group = (comparison.a, comparison.b)[side]
    differences = comparison.main_differences()
    lines = []
    for name, values in differences[:_DIFFERENCES_IN_LEGEND]:
        lines.append(f"{name} = {_distinct_part(values[side], values[1 - side])}")
    lines = [
        line if len(line) <= _LONGEST_LEGEND_LINE else f"{line[:25]}…{line[-29:]}" for line in lines
    ]
    if rest := differences[_DIFFERENCES_IN_LEGEND:]:
        lines.append(f"and {counted(len(rest), 'other difference')}")
    return "\n".join([f"{group.name} ({counted(len(group.runs), 'run')})", *lines])


def _distinct_part(value: Any, other: Any) -> str:
    """A field's value as text. Of a dict, it has only the entries that differ from `other`."""
    if isinstance(value, dict) and isinstance(other, dict):
        own = {key: item for key, item in value.items() if other.get(key) != item}
        if own != value:
            return json.dumps(own)[:-1] + (", …}" if own else "…}")
    return json.dumps(value)
