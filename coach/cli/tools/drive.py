"""`coach drive`: score a run or the autopilot on a driving benchmark."""

from argparse import Namespace

from coach.benchmark.drive import drive
from coach.benchmark.drivers import AUTOPILOT, default_preset
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number
from coach.cli.preset_flags import chosen_preset, with_flags
from coach.errors import InputError
from coach.parameters.overrides import parse_overrides
from coach.runs.reader import SavedRun

_SET_BY_THE_SUITE = {
    "level": "-lvl",
    "levels": "-lvl",
    "route": "--task",
    "traffic": "--task",
    "weathers": "--weather",
    "task": "--suite",
    "rules": "--suite",
    "episode_max_time": "--suite",
}
"""Fields of `env` that have no effect in a benchmark, and the flag that does their work."""
_WORKER_FIELDS = ("worker_timeout_sec", "max_worker_restarts")
"""The only fields outside `env` that matter when the autopilot drives."""


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach drive (RUN | --autopilot) --suite corl2017|nocrash|FILE.xml [options]"
    # fmt: off
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="the run folder")
    add("--autopilot", action="store_true", help="score the autopilot, in place of a run")
    add("--suite", metavar="SUITE", help="corl2017, nocrash, or a Leaderboard route file")
    add("-lvl", "--level", action="append", dest="levels", metavar="TOWN",
        help="only this town or OpenDRIVE file; may be repeated")
    add("--task", action="append", dest="tasks", metavar="TASK",
        help="only this task, such as one_turn, empty or dense; may be repeated")
    add("--weather", action="append", dest="weathers", metavar="WEATHER",
        help="only this weather, such as ClearNoon, 8, training or test; may be repeated")
    add("--routes", type=whole_number, metavar="N",
        help="routes in each town (default: 25, or all of a file's)")
    add("--seed", type=whole_number, default=0, dest="traffic_seed", metavar="N",
        help="of the traffic; the routes stay the same (default: 0)")
    add("-n", "--num_workers", type=whole_number, default=1, dest="workers", metavar="N",
        help="processes that drive side by side (default: 1)")
    add("--maps", metavar="FOLDER", help="where a route file's towns are, as Town01.xodr")
    add("--rules", choices=("1.0", "2.0", "2.1"),
        help="the Leaderboard whose penalties apply (default: 2.1, or 1.0 for such a file)")
    add("--films", metavar="FOLDER", help="keep an MP4 of each failure in this new folder")
    add("--checkpoint", choices=("latest", "best"), help="the run's weights (default: latest)")
    add("-cp", "--custom_parameter", action="append", metavar="TEXT",
        help="set fields last, as in \"env.servers=['gpu1:2000']\"")
    add("-p", "--preset", action="append", metavar="PRESET",
        help="replaces the run's preset, or gives the autopilot its env")
    # fmt: on


def run_benchmark(flags: Namespace) -> CommandResult:
    if (flags.run is not None) == flags.autopilot:
        raise InputError("Say who drives: either a run's folder, or --autopilot.")
    if flags.suite is None:
        raise InputError("Choose a --suite: corl2017, nocrash, or a Leaderboard route file.")
    saved = None if flags.autopilot else SavedRun(flags.run)
    if flags.autopilot:
        refuse(flags, ["checkpoint"], "goes only with a run")
    _refuse_fields_without_effect(flags)
    flags.level = None  # the suite chooses the level of each episode
    if saved or flags.preset:
        preset = chosen_preset(flags, saved)
    else:
        preset = with_flags(default_preset(), flags)
    report = drive(
        saved.path if saved else AUTOPILOT,
        flags.suite,
        levels=flags.levels or (),
        tasks=flags.tasks or (),
        weathers=flags.weathers or (),
        routes=flags.routes,
        seed=flags.traffic_seed,
        workers=flags.workers,
        checkpoint=flags.checkpoint or "latest",
        preset=preset,
        maps=flags.maps,
        rules=flags.rules,
        films=flags.films,
    )
    print(report)
    if flags.films is not None:
        count = sum(episode.film is not None for episode in report.episodes)
        print(f"Films of failures: {count}, in {flags.films}.")
    return 0, report.to_json()


def _refuse_fields_without_effect(flags: Namespace) -> None:
    for text in flags.custom_parameter or []:
        for override in parse_overrides(text):
            if override.part == "env":
                if flag := _SET_BY_THE_SUITE.get(override.name):
                    raise InputError(f"In a benchmark, {flag} decides {override.field}. Use that.")
            elif flags.autopilot and override.field not in _WORKER_FIELDS:
                raise InputError(
                    f"{override.field} has no effect on the autopilot. With it, -cp sets only "
                    f"env's fields, {' and '.join(_WORKER_FIELDS)}."
                )


TOOL = Tool("score a run on CoRL 2017, NoCrash or Leaderboard routes", _add_flags, run_benchmark)
