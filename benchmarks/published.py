"""The final scores of hindsight replay, RND, gSDE, TQC, CrossQ, TRPO and PQN, against targets.

    python benchmarks/published.py                 # every run that the data file lacks
    python benchmarks/published.py 'Pendulum_*'    # only those rows; Parking_* needs highway-env
    python benchmarks/published.py --report        # the table, without training

It trains as scores.py does, on the same seeds, and keeps each run in docs/published.json as it
ends. So it can be stopped and started again. It fails if a row misses its target.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import scores
from page import publish, table
from scores import Row
from sparse_rewards import parking

from coach import Preset
from coach.catalog import find_preset
from coach.console.formats import duration, number
from coach.parameters.overrides import apply_overrides

SOLVED = 0.9
"""A seed has solved its task if this share of its evaluation episodes succeeds."""
MET = "met"


class Target(NamedTuple):
    words: str
    measure: str
    """`'return'` or `'success'`: the figure of each run that it judges."""
    is_met: Callable[[list[float]], bool]


def mean_return(least: float) -> Target:
    words = f"a mean of {number(least)}"
    return Target(words, "return", lambda returns: statistics.fmean(returns) >= least)


def share_solved(successes: list[float]) -> float:
    return statistics.fmean(each >= SOLVED for each in successes)


def variant(name: str, overrides: str) -> Callable[[], Preset]:
    """A function that makes this preset with some overrides, as -cp takes them."""

    def make() -> Preset:
        preset = find_preset(name)
        apply_overrides(preset, overrides)
        return preset

    return make


# fmt: off
TARGETS = {
    Row("Bit flipping, 20 bits", "DQN with hindsight", "BitFlip_DQN_HER", 200_000, 0, ""):
        Target("95% success", "success", lambda each: statistics.fmean(each) >= 0.95),
    Row("Bit flipping, 20 bits", "DQN", "BitFlip_DQN", 200_000, 0, "",
        make=variant("BitFlip_DQN_HER", "agent.hindsight_goals=0")):
        Target("under 5% success", "success", lambda each: statistics.fmean(each) < 0.05),
    Row("parking-v0", "TQC with hindsight", "Parking_TQC_HER", 100_000, -6.8, "RL Zoo",
        make=parking): mean_return(-7.5),
    Row("MountainCarContinuous-v0", "SAC with gSDE", "MountainCarContinuous_SAC", 50_000, 94.7,
        "RL Zoo"): mean_return(92),
    Row("Pendulum-v1", "TQC", "Pendulum_TQC", 20_000, -151, "RL Zoo"): mean_return(-160),
    Row("Pendulum-v1", "CrossQ", "Pendulum_CrossQ", 20_000, -151, "RL Zoo's TQC"):
        mean_return(-160),
    Row("HalfCheetah-v5", "CrossQ", "HalfCheetah_CrossQ", 100_000, 8112, "SimbaV2's data, v4"):
        mean_return(7000),
    Row("LunarLanderContinuous-v3", "TRPO", "LunarLanderContinuous_TRPO", 200_000, 262,
        "RL Zoo, v2"): mean_return(240),
    Row("CartPole-v1", "PQN", "CartPole_PQN", 500_000, 495, "CleanRL"): mean_return(495),
    Row("Maze", "PPO with RND", "Maze_RND", 500_000, 0, ""):
        Target("4 of 5 seeds solve it", "success", lambda each: share_solved(each) >= 0.8),
    Row("Maze", "PPO", "Maze_PPO", 500_000, 0, "",
        make=variant("Maze_RND", "agent.rnd_weight=0; agent.final_rnd_weight=None")):
        Target("no seed solves it", "success", lambda each: share_solved(each) == 0),
}
# fmt: on
"""Each row with its target. A row without a source has no published score."""
ROWS = list(TARGETS)


def figures(row: Row, runs: list[dict[str, Any]]) -> list[float | None]:
    """What the row's target judges of each run, in the order of their seeds. None if it failed."""
    return [run.get(TARGETS[row].measure) for run in sorted(runs, key=lambda run: run["seed"])]


def verdict(row: Row, data: scores.Scores, flags: argparse.Namespace) -> str:
    if not (tries := data.of(row.preset)):
        return "not run"
    runs = tries[-1]["runs"]
    if None in figures(row, runs):
        return "a run failed"
    if tries[-1]["settings"] != scores.settings_of(scores.preset_of(row, flags)):
        return "the preset has changed since"
    outcome = MET if TARGETS[row].is_met(figures(row, runs)) else "missed"
    if len(runs) < (due := scores.seeds_due(runs, scores.FINAL_SEEDS)):
        return f"{outcome} so far, on {len(runs)} of {due} seeds"
    return outcome


def line(row: Row, last: dict[str, Any]) -> list[str]:
    def text(figure: float | None) -> str:
        if figure is None:
            return "failed"
        return f"{figure:.0%}" if TARGETS[row].measure == "success" else number(figure)

    each = figures(row, last["runs"])
    mean = "-" if None in each else text(statistics.fmean(each))
    published = f"{number(row.published)} ({row.source})" if row.source else ""
    time = duration(statistics.median(run["seconds"] for run in last["runs"]))
    facts = [row.task, row.agent, f"{last['steps']:,}", published]
    return [*facts, mean, "; ".join(map(text, each)), time]


def main(arguments: list[str]) -> int:
    flags = scores.parse(arguments, ROWS, __doc__)
    rows = [row for row in ROWS if any(fnmatchcase(row.preset, each) for each in flags.patterns)]
    data = scores.Scores(None if flags.tune else flags.docs / "published.json")
    if not flags.report:
        scores.train(rows, data, flags)

    heading = ["Task", "Agent", "Steps", "Published", "Mean", "Each seed", "Time"]
    lines = [line(row, data.of(row.preset)[-1]) for row in ROWS if data.of(row.preset)]
    if flags.tune:
        print(table(heading, lines))
    elif lines:
        publish("published", table(heading, lines), flags.docs)
    verdicts = {row: verdict(row, data, flags) for row in rows}
    for row in rows:
        print(f"{row.preset}: {TARGETS[row].words}: {verdicts[row]}")
    return int(any(each != MET for each in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
