"""The learning curve that a run leaves."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.runs.counters import RECENT_EPISODES, step_unit
from coach.runs.files import replacing
from coach.runs.folder import EPISODES, EVALUATIONS, SIGNALS
from coach.runs.log_readers import read_points

CURVE = "learning_curve.png"
_MOST_DOTS = 5000


def new_figure(**options: Any) -> Any:
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it announces its font cache
    from matplotlib.figure import Figure

    return Figure(dpi=110, layout="constrained", **options)


def draw_curve(folder: Path, title: str, *, plays: bool) -> None:
    """Without play, the losses stand in for the training episodes."""
    from matplotlib.ticker import EngFormatter

    figure = new_figure(figsize=(8, 4.5))
    axes = figure.subplots()
    steps, returns = read_points(folder / EPISODES, "env_steps", "return")
    if steps.size:
        every = max(1, len(steps) // _MOST_DOTS)
        axes.plot(steps[::every], returns[::every], ".", color="C0", alpha=0.25, label="episode")
        window = max(RECENT_EPISODES, len(steps) // 100)
        axes.plot(steps, _trailing_mean(returns, window), color="C0", label=f"mean of {window}")
    evaluations = read_points(folder / EVALUATIONS, step_unit(plays).column, "return")
    axes.plot(*evaluations, "D", color="C1", label="evaluation")
    axes.set(xlabel=step_unit(plays).label, ylabel="return")
    if not plays:
        losses = axes.twinx()
        for name, color in (("loss", "C0"), ("held_out_loss", "C2")):
            logged = read_points(folder / SIGNALS, "updates", name)
            losses.plot(*logged, color, label=name.replace("_", " "))
        losses.set(ylabel="loss", ylim=(0, None))
        losses.spines["top"].set_visible(False)
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(frameon=False, loc="outside lower center", ncols=3)
    with replacing(folder / CURVE) as file:
        figure.savefig(file, format="png")


def _trailing_mean(values: Array, window: int) -> Array:
    sums = np.cumsum([0.0, *values])
    ends = np.arange(1, len(sums))
    starts = np.maximum(ends - window, 0)
    means: Array = (sums[ends] - sums[starts]) / (ends - starts)
    return means
