"""Holds each regression test's threshold against untrained policies, on ten seeds.

    python benchmarks/untrained.py             # both tiers
    python benchmarks/untrained.py 'Doom_*'    # only those rows

It rewrites their rows in docs/scores.md, and fails if an untrained policy reaches a threshold.
"""

import argparse
import statistics
import sys
from contextlib import closing
from pathlib import Path

from page import DOCS, publish, table, with_earlier

from coach import Preset
from coach.console.console import Console
from coach.console.formats import number
from coach.game_spec import GameSpec
from coach.regression.selection import select
from coach.regression.suite import as_test
from coach.runs.metric import EvaluationMetric
from coach.training.builder import Builder
from coach.training.games import build_game_agent
from coach.training.resume import ResumeState
from coach.workers.seeds import FINAL_EVALUATION, SeedStream

SEEDS = range(10)
FEWER_EPISODES = {"Carla": 1, "Pong": 2, "Foraging": 10, "SpeakerListener": 20, "Spread": 10}
FEWER_EPISODES |= {"ConnectFour": 100, "TicTacToe": 100}
"""Episodes for each seed on the costly tasks. Fewer episodes only make a lucky mean likelier."""
SECTION = "untrained"
HEADING = ["Preset", "Threshold", "Best seed", "Mean", "Episodes a seed"]


def untrained_return(test: Preset, seed: int) -> float:
    """The evaluation score of the network that a run with this seed starts from."""
    test.seed = seed
    builder = Builder(test, Console())
    with closing(builder.evaluator()) as evaluator:
        env_spec = evaluator.open(SeedStream(FINAL_EVALUATION)).env_spec
        if isinstance(env_spec, GameSpec):
            return untrained_game_return(builder)
        evaluation = evaluator.evaluate(builder.agent(env_spec, envs=1), FINAL_EVALUATION)
    return evaluation.score(EvaluationMetric.parse(test.evaluation_metric))


def untrained_game_return(builder: Builder) -> float:
    """The same for a game, whose policies are made for its training environments."""
    start = ResumeState(builder.preset, None, builder.console)
    with closing(builder.pool(1, SeedStream())) as pool, closing(builder.evaluator()) as evaluator:
        evaluation = evaluator.evaluate(build_game_agent(builder, pool, start), FINAL_EVALUATION)
    return evaluation.score(EvaluationMetric.parse(builder.preset.evaluation_metric))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", metavar="PRESET", help="names or patterns")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder of scores.md")
    flags = parser.parse_args(arguments)

    rows, reached = [], []
    for name, preset in select(flags.patterns, "all").items():
        test = as_test(preset, workers=1)
        task = name.partition("_")[0]
        test.evaluation_episodes = FEWER_EPISODES.get(task, test.evaluation_episodes)
        returns = [untrained_return(test, seed) for seed in SEEDS]
        print(name, *map(number, returns), file=sys.stderr)
        threshold = test.test_min_return_threshold
        metric = EvaluationMetric.parse(test.evaluation_metric)
        best = min(returns) if metric.lower_is_better else max(returns)
        if metric.reaches(best, threshold):
            reached.append(name)
        figures = [threshold, best, statistics.fmean(returns), test.evaluation_episodes]
        rows.append([f"`{name}`", *map(number, figures)])

    if flags.patterns:
        rows = with_earlier(SECTION, rows, flags.docs)
    publish(SECTION, table(HEADING, sorted(rows)), flags.docs)
    if reached:
        print(f"An untrained policy reaches the threshold of {', '.join(reached)}.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
