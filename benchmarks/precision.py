"""Whether bfloat16 costs return: two pixel presets, in both precisions, on the same seeds.

    python benchmarks/precision.py [--seeds 1 2 3]

Each figure is the mean of 50 episodes with the last weights, after training at a constant rate.
"""

import argparse
import statistics
import tempfile

from coach.catalog import find_preset
from coach.console.console import Console
from coach.runs.folder import Destination
from coach.training.run import run_preset

BUDGETS = {"Doom_Basic_A3C": 40_000, "Doom_Basic_DQN": 20_000}


def final_return(name, precision, seed):
    preset = find_preset(name)
    preset.precision, preset.seed, preset.num_env_steps = precision, seed, BUDGETS[name]
    preset.final_learning_rate = None
    preset.evaluation_episodes, preset.visualization.dump_gifs = 50, False
    with tempfile.TemporaryDirectory() as folder:
        run = run_preset(preset, Destination.at(folder), Console(quiet=True))
    return run.summary["evaluation_return"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5, 6])
    seeds = parser.parse_args().seeds
    for name in BUDGETS:
        for precision in ("float32", "bfloat16"):
            returns = [final_return(name, precision, seed) for seed in seeds]
            each = ", ".join(f"{value:.1f}" for value in returns)
            print(
                f"| {name} | {precision} | {statistics.fmean(returns):.1f} ({each}) |", flush=True
            )
