"""`coach dataset`: make a dataset from a table of logs, or from a run's replay buffer."""

import os
from argparse import Namespace

from coach import demonstrations
from coach.cli.parsing import CommandResult, Parser, Tool, number, refuse, whole_number
from coach.console.console import Console
from coach.errors import InputError

_TABLE_FLAGS = (
    "observation",
    "action",
    "reward",
    "episode",
    "terminated",
    "truncated",
    "step",
    "time",
    "next_observation",
    "probability",
    "mask",
    "action_names",
    "action_bounds",
    "decimal",
    "max_episode_steps",
)


def _add_flags(parser: Parser) -> None:
    parser.usage = (
        "coach dataset TABLE -o FOLDER --observation COLUMN... --action COLUMN... "
        "--reward COLUMN [options]\n       coach dataset RUN -o FOLDER"
    )
    # fmt: off
    add = parser.add_argument
    add("source", metavar="TABLE | RUN",
        help="a CSV or Parquet file with a row for each step, or a run with a replay buffer")
    add("-o", "--output", metavar="FOLDER", required=True, help="the new dataset")
    add("--max_episode_steps", type=whole_number, metavar="N",
        help="cut a table's longer episodes, such as an endless process, into pieces of N steps")
    add = parser.add_argument_group("the table's columns").add_argument
    add("--observation", nargs="+", metavar="COLUMN", help="numbers; 'sensor_*' names several")
    add("--action", nargs="+", metavar="COLUMN", help="what was done on the row's observation")
    add("--reward", metavar="COLUMN", help="what that action earned")
    add("--episode", metavar="COLUMN", help="an id (default: an episode begins after each end)")
    add("--terminated", metavar="COLUMN", help="whether the step ended its episode for good")
    add("--truncated", metavar="COLUMN", help="whether a time limit cut the episode there")
    add("--step", metavar="COLUMN", help="a count that orders the rows, and shows missing ones")
    add("--time", metavar="COLUMN", help="a number or an ISO date that orders the rows")
    add("--next_observation", nargs="+", metavar="COLUMN", help="the observation after the step")
    add("--probability", metavar="COLUMN", help="the logging policy's probability of the action")
    add("--mask", nargs="+", metavar="COLUMN", help="for each action, whether it was legal")
    add = parser.add_argument_group("the table's values").add_argument
    add("--action_names", nargs="+", metavar="NAME", help="all discrete actions, numbered from 0")
    add("--action_bounds", nargs="+", type=number, metavar="LOW HIGH",
        help="of continuous actions: one pair for all, or a pair for each")
    add("--decimal", choices=(".", ","), metavar="MARK",
        help="'.' or ',', if the numbers leave it in doubt")
    # fmt: on


def dataset(flags: Namespace) -> CommandResult:
    if os.path.isdir(flags.source):  # noqa: PTH112 - never raises
        refuse(
            flags, _TABLE_FLAGS, f"is for one CSV or Parquet file, but {flags.source} is a folder"
        )
        summary = demonstrations.save_replay(flags.source, flags.output)
    else:
        if not os.path.lexists(flags.source):
            raise InputError(f"There is no table or run {flags.source}.")
        options = {name: getattr(flags, name) for name in _TABLE_FLAGS}
        if bounds := flags.action_bounds:
            if len(bounds) % 2:
                raise InputError("--action_bounds takes pairs of a low and a high value.")
            options["action_bounds"] = bounds[::2], bounds[1::2]
        summary = demonstrations.make_dataset(flags.source, flags.output, **options)
    console = Console()
    for line in str(summary).splitlines():
        console.say(line)
    return 0, {
        "path": str(summary.path.resolve()),
        "episodes": summary.episodes,
        "steps": summary.steps,
        "observation_columns": summary.observation_columns,
        "action_names": summary.action_names,
        "notices": summary.notices,
    }


TOOL = Tool("make a dataset from a table of logs or a run's replay", _add_flags, dataset)
