"""The drivers' table: NoCrash on 25 fixed routes in each town, empty and in regular traffic.

python benchmarks/drivers.py [RUN ...] [--scramble RUN ...] [--maps FILE.xodr ...] [-n 2]

The autopilot is always driven, also on each of --maps. Each run of --scramble is driven once more
on the empty roads, with a random command in place of the true one at each junction.
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import coach
from coach.runs.reader import SavedRun

TOWNS = ["town1", "town2"]
TASKS = ["empty", "regular"]
FOLLOW = 0


class ScrambledCommands(gymnasium.ObservationWrapper):
    """Replaces each junction's command by one of left, right and straight on, at random."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._random = np.random.default_rng([seed or 0, 1])
        self._true_command = FOLLOW
        self._given_command = FOLLOW
        return super().reset(seed=seed, options=options)

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        command = observation["command"]
        if command != self._true_command:
            self._given_command = FOLLOW if command == FOLLOW else self._random.integers(1, 4)
        self._true_command = command
        return observation | {"command": np.int64(self._given_command)}


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("runs", nargs="*", metavar="RUN")
    parser.add_argument("--scramble", nargs="+", default=[], metavar="RUN")
    parser.add_argument("--maps", nargs="+", default=[], metavar="FILE.xodr")
    parser.add_argument("--checkpoint", choices=("latest", "best"), default="latest")
    parser.add_argument("--routes", type=int, default=25)
    parser.add_argument("-n", type=int, default=2, dest="workers")
    flags = parser.parse_args()
    for run in flags.runs + flags.scramble:
        SavedRun(run)  # refuses a wrong folder before the autopilot has driven for minutes

    drivers: list[tuple[str, str, dict[str, Any]]] = []
    drivers.append(("Autopilot", "autopilot", {"levels": TOWNS + flags.maps}))
    weights = {"checkpoint": flags.checkpoint}
    for run in flags.runs:
        drivers.append((Path(run).name, run, weights))
    for run in flags.scramble:
        options = {"tasks": ["empty"], "wrappers": [ScrambledCommands]}
        drivers.append((f"{Path(run).name}, scrambled commands", run, weights | options))

    usual = {"levels": TOWNS, "tasks": TASKS, "weathers": "ClearNoon"}
    usual |= {"routes": flags.routes, "workers": flags.workers}
    lines = [
        "| Driver | Town | Traffic | Success | Completion | Driving score | Of the autopilot's |",
        "|-|-|-|-|-|-|-|",
    ]
    autopilot_scores: dict[tuple[str, str], float] = {}
    for name, driver, options in drivers:
        report = coach.drive(driver, "nocrash", **usual | options)
        print(report, end="\n\n", flush=True)
        for row in report.rows:
            best = autopilot_scores.setdefault((row.town, row.task), row.driving_score)
            lines.append(
                f"| {name} | {row.town} | {row.task} | {row.success:.0f}% | "
                f"{row.route_completion:.1f}% | {row.driving_score:.1f} | "
                f"{row.driving_score / best:.0%} |"
            )
    print("\n".join(lines))


if __name__ == "__main__":
    try:
        main()
    except coach.CoachError as error:
        raise SystemExit(f"Error: {error}") from None
