"""The learning curve that a run leaves."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.runs.counters import ENV_STEPS, RECENT_EPISODES, StepUnit
from coach.runs.episode_info import INFO_PREFIX, POLICY_RETURN
from coach.runs.files import replacing
from coach.runs.folder import EPISODES, EVALUATIONS, SIGNALS
from coach.runs.log_readers import read_points
from coach.runs.reader import SavedRun

CURVE = "learning_curve.png"
_MAX_DOTS = 5000
_MOST_POLICIES = 10


def new_figure(**options: Any) -> Any:
    """A matplotlib figure that needs no display."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it announces its font cache
    from matplotlib.figure import Figure

    return Figure(dpi=110, layout="constrained", **options)


def draw_curve(folder: Path, title: str, unit: StepUnit) -> None:
    """Plot a run's returns from its logs. An offline run has losses in the place of episodes.

    A game with several policies has a line for each, since their mean may well be 0.
    """
    figure = new_figure(figsize=(8, 4.5))
    from matplotlib.ticker import EngFormatter

    axes = figure.subplots()
    policies = list(SavedRun(folder).policies)
    if len(policies) > 1:
        _plot_policies(axes, folder, policies[:_MOST_POLICIES])
    else:
        if unit == ENV_STEPS:
            _plot_episodes(axes, folder)
        else:
            _plot_losses(axes.twinx(), folder)
        steps, returns = read_points(folder / EVALUATIONS, unit.column, "return")
        axes.plot(steps, returns, "D", color="C1", label="evaluation")
    axes.set(xlabel=unit.label, ylabel="return")
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(frameon=False, loc="outside lower center", ncols=3)
    with replacing(folder / CURVE) as file:
        figure.savefig(file, format="png")


def _plot_episodes(axes: Any, folder: Path) -> None:
    steps, returns = read_points(folder / EPISODES, "env_steps", "return")
    if steps.size:
        every = max(1, len(steps) // _MAX_DOTS)
        axes.plot(steps[::every], returns[::every], ".", color="C0", alpha=0.25, label="episode")
        window = max(RECENT_EPISODES, len(steps) // 100)
        axes.plot(steps, _trailing_mean(returns, window), color="C0", label=f"mean of {window}")


def _plot_policies(axes: Any, folder: Path, policies: list[str]) -> None:
    for index, policy in enumerate(policies):
        column = f"{INFO_PREFIX}{POLICY_RETURN}{policy}"
        steps, returns = read_points(folder / EPISODES, "env_steps", column)
        means = _trailing_mean(returns, max(RECENT_EPISODES, len(steps) // 100))
        label = policy.replace("$", r"\$").lstrip("_")  # which matplotlib would interpret
        axes.plot(steps, means, color=f"C{index}", label=label)
        axes.plot(*read_points(folder / EVALUATIONS, "env_steps", column), "D", color=f"C{index}")
    axes.plot([], [], "D", color="grey", label="evaluation")


def _plot_losses(axes: Any, folder: Path) -> None:
    for name, color in (("loss", "C0"), ("held_out_loss", "C2")):
        updates, losses = read_points(folder / SIGNALS, "updates", name)
        axes.plot(updates, losses, color, label=name.replace("_", " "))
    axes.set(ylabel="loss", ylim=(0, None))
    axes.spines["top"].set_visible(False)


def _trailing_mean(values: Array, window: int) -> Array:
    """The mean of each value and those before it, `window` in all or as many as there are."""
    sums = np.cumsum([0.0, *values])
    ends = np.arange(1, len(sums))
    starts = np.maximum(ends - window, 0)
    means: Array = (sums[ends] - sums[starts]) / (ends - starts)
    return means
