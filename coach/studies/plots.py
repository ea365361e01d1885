"""Plots of learning curves with their spread over seeds."""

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
from coach.studies.comparison import Comparison
from coach.studies.finished_runs import FinishedRun
from coach.studies.significance import CONFIDENCE, interquartile_mean
from coach.visualization.learning_curve import new_figure

POINTS = 40


def learning_curve(run: FinishedRun, steps: int, points: int = POINTS) -> Array:
    """The mean return in each of `points` equal bins of the first `steps` steps.

    It uses training episodes, or evaluations if there are none. A bin in which no episode ended is
    interpolated. Bins before the first episode and after the run's end are NaN.
    """
    ended_at, returns = read_points(run.path / EPISODES, "env_steps", "return")
    if not ended_at.size:
        ended_at, returns = read_points(run.path / EVALUATIONS, run.step_unit.column, "return")
    returns = returns[ended_at <= steps]
    ended_at = ended_at[ended_at <= steps]
    edges = np.linspace(0, max(steps, 1), points + 1)
    counts, _ = np.histogram(ended_at, edges)
    sums, _ = np.histogram(ended_at, edges, weights=returns)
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
    """Save a PNG with both groups' learning curves, and their final scores beside them."""
    figure = new_figure(figsize=(9, 4.5))
    during, final = figure.subplots(1, 2, width_ratios=(3, 1), sharey=True)
    groups = (comparison.a, comparison.b)
    lines = []
    for place, group in enumerate(groups):
        steps = max(run.steps for run in group.runs)
        color = f"C{place}"
        curves = [learning_curve(run, steps) for run in group.runs]
        lines.append(draw_band(during, curves, steps, color=color))
        spread = np.linspace(-0.3, -0.1, len(group.scores))
        final.plot(place + spread, group.scores, ".", color=color, alpha=0.6)
        if group.score.low is not None:
            final.vlines(place + 0.1, group.score.low, group.score.high, color=color, linewidth=2)
        final.plot(place + 0.1, group.score.value, "D", color=color)
    counts_steps = all(group.runs[0].step_unit == ENV_STEPS for group in groups)
    unit = ENV_STEPS if counts_steps else UPDATES
    during.set(xlabel=unit.label, ylabel="return")
    during.set_title("While training: interquartile mean, and all runs' range", fontsize="medium")
    final.set_title(f"At the end: {CONFIDENCE:.0%} interval", fontsize="medium")
    final.set(xticks=[], xlim=(-0.6, 1.5))
    final.spines[["top", "right"]].set_visible(False)
    final.grid(alpha=0.25)
    names = [f"{group.name} ({counted(len(group.runs), 'run')})" for group in groups]
    legend = figure.legend(lines, names, frameon=False, loc="outside lower center", ncols=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(comparison.verdict(), parse_math=False)
    with replacing(file) as opened:
        figure.savefig(opened, format="png")
