"""`coach judge`: a run's return, estimated from a dataset."""

from argparse import Namespace

from coach.cli.parsing import CommandResult, Parser, Tool, number, whole_number
from coach.inference.judge import judge
from coach.judging.judge import MAX_STEPS


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach judge RUN [DATASET] [options]"
    # fmt: off
    add = parser.add_argument
    add("run", metavar="RUN", help="the run folder")
    add("dataset", nargs="?", metavar="DATASET",
        help="a dataset's folder or Minari id (default: the episodes that the run held out)")
    add("--checkpoint", choices=("latest", "best"), default="latest",
        help="the run's weights (default: latest)")
    add("--horizon", type=whole_number, metavar="N",
        help="the most steps that a return counts (default: those of the longest episode)")
    add("--discount", type=number, default=1.0, metavar="G", help="of the returns (default: 1)")
    add("--all-episodes", action="store_true", help="also use those that the run learned from")
    add("--max-steps", type=whole_number, default=MAX_STEPS, metavar="N",
        help=f"read a sample of at most so many logged steps (default: {MAX_STEPS:,})")
    add("-p", "--preset", action="append", metavar="PRESET",
        help="the run's preset, if it has classes of yours that cannot be imported again")
    # fmt: on


def judge_run(flags: Namespace) -> CommandResult:
    result = judge(
        flags.run,
        flags.dataset,
        checkpoint=flags.checkpoint,
        horizon=flags.horizon,
        discount=flags.discount,
        all_episodes=flags.all_episodes,
        max_steps=flags.max_steps,
        preset=flags.preset[0] if flags.preset else None,
    )
    print(result)
    return 0, result.to_json()


TOOL = Tool("estimate a run's return from a dataset, without a simulator", _add_flags, judge_run)
