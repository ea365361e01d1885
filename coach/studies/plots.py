"""Learning curves with their spread over seeds, and the picture of a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.runs.counters import step_unit
from coach.runs.files import replacing
from coach.runs.folder import EPISODES, EVALUATIONS
from coach.runs.log_readers import read_points
from coach.studies.comparison import Comparison
from coach.studies.finished_runs import FinishedRun
from coach.studies.significance import CONFIDENCE, interquartile_mean
from coach.visualization.learning_curve import new_figure

POINTS = 40


def learning_curve(run: FinishedRun, steps: int, points: int = POINTS) -> Array:
    """[points] the mean return in each equal part of the first `steps` steps.

    It is that of training episodes, or of evaluations where there are none. A part in which no
    episode ended is interpolated, and is NaN before the first and after the run's end.
    """
    when, returns = read_points(run.path / EPISODES, "env_steps", "return")
    if not when.size:
        when, returns = read_points(run.path / EVALUATIONS, step_unit(run.plays).column, "return")
    when, returns = when[when <= steps], returns[when <= steps]
    edges = np.linspace(0, max(steps, 1), points + 1)
    counts, sums = (np.histogram(when, edges, weights=each)[0] for each in (None, returns))
    if not (known := np.flatnonzero(counts)).size:
        return np.full(points, np.nan)
    curve = np.interp(np.arange(points), known, sums[known] / counts[known], left=np.nan)
    return np.where(edges[:-1] < run.steps, curve, np.nan)


def draw_band(axes: Any, curves: Sequence[Any], steps: int, **style: Any) -> Any:
    """The interquartile mean of the curves as a line, in a band from the worst to the best."""
    from matplotlib.ticker import EngFormatter

    values = np.array(curves, dtype=float)
    middles = (np.arange(values.shape[1]) + 0.5) * steps / values.shape[1]
    known = [column[~np.isnan(column)] for column in values.T]
    low, line, high = np.transpose(
        [(k.min(), interquartile_mean(k), k.max()) if k.size else (np.nan,) * 3 for k in known]
    )
    (drawn,) = axes.plot(middles, line, **style)
    axes.fill_between(middles, low, high, color=drawn.get_color(), alpha=0.18, linewidth=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return drawn


def draw_comparison(comparison: Comparison, file: Path) -> None:
    figure = new_figure(figsize=(9, 4.5))
    during, final = figure.subplots(1, 2, width_ratios=(3, 1), sharey=True)
    groups, lines = (comparison.a, comparison.b), []
    for place, group in enumerate(groups):
        steps, color = max(run.steps for run in group.runs), f"C{place}"
        curves = [learning_curve(run, steps) for run in group.runs]
        lines.append(draw_band(during, curves, steps, color=color))
        spread = np.linspace(-0.3, -0.1, len(group.scores))
        final.plot(place + spread, group.scores, ".", color=color, alpha=0.6)
        if group.score.low is not None:
            final.vlines(place + 0.1, group.score.low, group.score.high, color=color, linewidth=2)
        final.plot(place + 0.1, group.score.value, "D", color=color)
    during.set(
        xlabel=step_unit(all(group.runs[0].plays for group in groups)).label, ylabel="return"
    )
    during.set_title("While training: interquartile mean, and all runs' range", fontsize="medium")
    final.set_title(f"At the end: {CONFIDENCE:.0%} interval", fontsize="medium")
    final.set(xticks=[], xlim=(-0.6, 1.5))
    final.spines[["top", "right"]].set_visible(False)
    final.grid(alpha=0.25)
    names = [
        f"{group.name} ({len(group.runs)} run{'s' * bool(group.runs[1:])})" for group in groups
    ]
    legend = figure.legend(lines, names, frameon=False, loc="outside lower center", ncols=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(comparison.verdict(), parse_math=False)
    with replacing(file) as opened:
        figure.savefig(opened, format="png")
