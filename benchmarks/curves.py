"""Draws the training returns of finished runs side by side, as in docs/results.md.

python benchmarks/curves.py runs/qbert runs/miner runs/walker -o docs/images/experiments.png
"""

import argparse
from pathlib import Path

from coach.studies.finished_runs import FinishedRun
from coach.studies.plots import draw_band, learning_curve
from coach.visualization.learning_curve import new_figure


def draw(runs: list[FinishedRun], file: Path) -> None:
    figure = new_figure(figsize=(3.2 * len(runs), 2.6))
    for place, run in enumerate(runs, 1):
        axes = figure.add_subplot(1, len(runs), place)
        draw_band(axes, [learning_curve(run, run.steps)], run.steps)
        axes.set(title=run.preset, xlabel="steps", ylabel="training return")
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the picture")
    flags = parser.parse_args()
    draw([FinishedRun.read(folder) for folder in flags.folders], flags.output)


if __name__ == "__main__":
    main()
