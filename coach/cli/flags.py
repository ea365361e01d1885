"""The command line's flags, and the rules for combining them."""

import argparse
from importlib import metadata

from coach.cli import printing, regression_tests
from coach.cli.executors import add_cluster_flag
from coach.cli.parsing import Parser, number, refuse, whole_number
from coach.cli.playing import is_against_run, refuse_play_flags
from coach.cli.preset_flags import (
    add_accept_flag,
    add_agent_flag,
    add_change_flags,
    add_metric_flag,
)
from coach.cli.tools import find_tools
from coach.errors import InputError

TOOLS = find_tools()

_EXAMPLES = """\
examples:
  coach -lvl my_env.py:Battery
  coach -lvl Pendulum-v1 -at SAC --print_preset > swing.py
  coach -p Carla_A3C -n 8 --steps 200000
  coach -p my_presets.py:Lander -cp "learning_rate=1e-3; agent.discount=0.98"
  coach -p ppo.yml -lvl LunarLander-v3
  coach --evaluate -crd experiments/Carla_A3C/2027-01-31_12-00-00
  coach --play -crd experiments/four --seat player_0
  coach --test

exit status: 0 done, 1 failed, 2 the input was refused, 130 interrupted after saving"""

_REFUSED_WITH = {
    "resume": ("experiment_name", "experiment_path", "checkpoint_restore_dir", "seed"),
    "profile": ("experiment_name", "experiment_path", "metric"),
    "list": ("eager",),
    "test": ("eager",),  # its runs are in other processes, which a debugger's prompt cannot reach
    "play": ("agent_type", "exploration_policy_type", "cluster", "metric"),
    "evaluate": (
        "cluster",
        "experiment_name",
        "experiment_path",
        "steps",
        "seconds",
        "metric",
        "save_model_sec",
        "tensorboard",
    ),
}
"""For each command, the flags that it cannot honour."""
_ONLY_WITH = {
    **dict.fromkeys(regression_tests.FLAGS, "test"),
    **dict.fromkeys(printing.FLAGS, "print_parameters"),
}
"""Flags that belong to a single command, each with that command."""


def make_parser() -> Parser:
    """Build the parser of `coach` without a subcommand."""
    tools = "".join(f"  coach {name:12}{tool.summary}\n" for name, tool in TOOLS.items())
    parser = Parser(
        prog="coach",
        usage="coach (-lvl LEVEL | -p PRESET) [options]\n       coach (-l | --test | --play | "
        "--resume FOLDER | --evaluate -crd FOLDER) [options]\n       coach TOOL [options]",
        description="Train reinforcement-learning agents from presets.",
        epilog=f"tools, each with its own --help:\n{tools}\n{_EXAMPLES}",
    )
    parser.add_argument("--version", action="version", version=metadata.version("coach-toolkit"))

    # fmt: off
    commands = parser.add_argument_group("what to do, if not to train")
    add = commands.add_mutually_exclusive_group().add_argument
    add("-l", "--list", action="store_true", help="list the shipped presets")
    add("--print_parameters", action="store_true", help="print the preset's parameters")
    add("--print_preset", action="store_true", help="print the preset as Python, to keep and edit")
    add("--test", action="store_true", help="test that presets still learn")
    add("--evaluate", action="store_true", help="evaluate the run that -crd names")
    add("--profile", action="store_true", help="train briefly, and show where the time goes")
    add("--play", action="store_true",
        help="play from the keyboard, and record a dataset; or against the run that -crd names")
    add("--resume", metavar="FOLDER", help="continue a run; --steps is then the new total")

    add = parser.add_argument_group("the preset").add_argument
    add("-p", "--preset", action="append", metavar="PRESET",
        help="a name, file.py:Class, a file with one preset, or another toolkit's file; "
             "--test takes several")
    add_agent_flag(add)
    add("-et", "--environment_type", metavar="CLASS", help="an environment class, such as Atari")
    add("-ept", "--exploration_policy_type", metavar="CLASS",
        help="an exploration class. These three make a preset, or replace that part of -p")
    add_change_flags(add, "agent.discount=0.9; seed=1")
    add_accept_flag(add)

    run = parser.add_argument_group("the run")
    add = run.add_argument
    add("-n", "--num_workers", type=whole_number, metavar="N", help="worker processes")
    add_cluster_flag(run, "the workers, or the runs of --test,")
    add("--steps", type=whole_number, metavar="N", help="stop after N environment steps")
    add("--seconds", type=number, metavar="S", help="stop after S seconds of training")
    add("--seed", type=whole_number, metavar="N", help="make the run repeat bit for bit")
    add_metric_flag(add)
    add("-s", "--save_model_sec", type=number, metavar="S", help="seconds between checkpoints")
    add("-crd", "--checkpoint_restore_dir", metavar="FOLDER", help="start from this run's weights")
    add("--checkpoint", choices=("latest", "best"),
        help="which to evaluate, or to play against (default: latest)")
    add("-f", "--framework", metavar="NAME", help="tensorflow, the only one")
    add("--eager", action="store_true",
        help="compile nothing, so that print, breakpoint() and .numpy() see values")

    output = parser.add_argument_group("output")
    add = output.add_mutually_exclusive_group().add_argument
    add("-e", "--experiment_name", metavar="NAME", help="make a new folder in experiments/NAME")
    add("-ep", "--experiment_path", metavar="FOLDER", help="use exactly this run folder")
    add = output.add_argument
    add("-tb", "--tensorboard", action="store_const", const=True, help="write TensorBoard events")
    add("-r", "--render", action="store_true", help="show the environment in a window")
    add("-dg", "--dump_gifs", action="store_true", help="keep a GIF of each best evaluation")
    add("-ns", "--no_summary", action="store_true", help="do not print the final summary")
    _add_common_flags(output)

    regression_tests.add_flags(parser.add_argument_group("with --test"))
    printing.add_flags(parser.add_argument_group("with --print_parameters"))

    add = parser.add_argument_group("with --play").add_argument
    add("-o", "--output", metavar="FOLDER", help="the new dataset (default: one in datasets/)")
    add("--episodes", type=whole_number, metavar="N", help="stop after N episodes")
    add("--seat", metavar="AGENT", help="with -crd, the agent that you play (default: it asks)")
    # fmt: on
    parser.set_defaults(tool=None)
    return parser


def make_tool_parser(name: str) -> Parser:
    """Build the parser of the subcommand `coach NAME`."""
    tool = TOOLS[name]
    description = f"{tool.summary[0].upper()}{tool.summary[1:]}."
    parser = Parser(prog=f"coach {name}", description=description)
    tool.add_flags(parser)
    _add_common_flags(parser)
    parser.set_defaults(tool=tool)
    return parser


def _add_common_flags(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--json", action="store_true", help="print one JSON document, and the rest to stderr")
    add("-v", "--verbose", action="store_true", help="show TensorFlow's messages and tracebacks")


def parse(arguments: list[str]) -> argparse.Namespace:
    """Parse a command line, and refuse flags that do not go together."""
    if arguments and arguments[0] in TOOLS:
        return make_tool_parser(arguments[0]).read(arguments[1:])
    flags = make_parser().read(arguments, TOOLS)
    for command, others in _REFUSED_WITH.items():
        if getattr(flags, command):
            refuse(flags, others, f"does not go with --{command}")
    others = ("list", "print_parameters", "print_preset", "test", "evaluate", "resume", "profile")
    if any(getattr(flags, command) for command in others):
        refuse_play_flags(flags)
    if not is_against_run(flags):
        refuse(flags, ["seat"], "goes only with --play -crd FOLDER")
        if not flags.evaluate:
            refuse(flags, ["checkpoint"], "goes only with --evaluate, or with --play -crd FOLDER")
    for flag, command in _ONLY_WITH.items():
        if getattr(flags, flag) not in (None, False) and not getattr(flags, command):
            raise InputError(f"--{flag} goes only with --{command}.")
    return flags
