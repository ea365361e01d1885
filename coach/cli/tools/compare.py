"""`coach compare`: is one preset better than another, or was it luck?"""

import os
from argparse import Namespace
from pathlib import Path

from coach.catalog import part_classes
from coach.cli import study_commands
from coach.cli.executors import open_executor
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number
from coach.cli.preset_flags import automatic_preset, destination, named_preset, with_flags
from coach.console.console import Console
from coach.errors import InputError
from coach.jobs.training_job import RunWatcher, prepare
from coach.parameters import Preset
from coach.regression.suite import check_seeds
from coach.runs.folder import Destination
from coach.runs.metric import EvaluationMetric
from coach.studies.finished_runs import FinishedRun, finished_runs
from coach.studies.seed_jobs import new_folder, with_budget


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach compare (A B | [A [B]] -lvl LEVEL) [--seeds N] [options]"
    # fmt: off
    add = parser.add_argument
    add("a", nargs="?", metavar="A",
        help="a preset to train, a folder with finished runs, or with -lvl an agent class")
    add("b", nargs="?", metavar="B",
        help="what to compare it with. With -lvl, one that is left out is Coach's own choice")
    add("--seeds", type=whole_number, metavar="N",
        help=f"runs of each preset (default: {study_commands.DEFAULT_SEEDS})")
    add("-cpa", action="append", metavar="TEXT", help="as -cp, but for A alone")
    add("-cpb", action="append", metavar="TEXT", help="as -cp, but for B alone")
    # fmt: on
    study_commands.add_training_flags(parser)


def compare(flags: Namespace) -> CommandResult:
    """Train whichever of A and B are presets, and compare the two groups of runs."""
    if flags.b is None and flags.level is None:
        raise InputError("Name A and B: presets, or folders with runs. Or name a level with -lvl.")
    watcher = RunWatcher()
    sides = {side: _read_side(side, flags, watcher) for side in "ab"}
    names = _names(flags, sides)
    metric = _metric(flags, sides)
    presets = {side: each for side, each in sides.items() if isinstance(each, Preset)}
    if not presets:
        unused = [*study_commands.TRAINING_FLAGS, "seeds", "cores", "cluster"]
        refuse(flags, unused, "does not go with two folders")
    count = check_seeds(study_commands.DEFAULT_SEEDS if flags.seeds is None else flags.seeds)
    own_seeds = [preset.seed for preset in presets.values() if preset.seed is not None]
    first_seed = own_seeds[0] if own_seeds else 0

    with open_executor(flags) as executor:
        prepare(presets.values(), watcher)
        folder = new_folder(destination(flags) or Destination.named("compare"))
        runs = {names[side]: each for side, each in sides.items() if isinstance(each, list)}
        failed: list[str] = []
        if presets:
            places = {names[side]: (each, folder / side) for side, each in presets.items()}
            seeds = range(first_seed, first_seed + count)
            trained, failed = study_commands.train_on_seeds(places, seeds, executor, flags)
            runs |= trained

    from coach.studies.comparison import Comparison

    comparison = Comparison({name: runs[name] for name in names.values()}, metric)
    status = 1 if failed else 0
    return status, study_commands.report(comparison, failed, folder)


def _read_side(side: str, flags: Namespace, watcher: RunWatcher) -> Preset | list[FinishedRun]:
    """What the argument A or B names: a preset to train, or the runs in a folder."""
    given = getattr(flags, side)
    own_overrides = getattr(flags, f"cp{side}")
    overrides = [*(flags.custom_parameter or []), *(own_overrides or [])]
    own_flags = Namespace(**vars(flags) | {"custom_parameter": overrides})
    if given is None:
        return with_budget(automatic_preset(own_flags), watcher)
    if not given:
        raise InputError(f"{side.upper()} is empty. Name a preset, or a folder with runs.")
    folder = os.path.expanduser(given)  # noqa: PTH111 - never raises
    if os.path.isdir(folder):  # noqa: PTH112 - never raises
        if own_overrides:
            raise InputError(f"-cp{side} cannot change {given}, which is a folder of runs.")
        return finished_runs(Path(folder), Console().warn)
    if os.sep in given and not Path(given).suffix and ":" not in given:
        raise InputError(f"There is no folder {given}.")
    if given.lower() in map(str.lower, part_classes("agent")):
        if flags.level is None:
            raise InputError(f"{given} is an agent. Name its environment too, with -lvl.")
        own_flags.agent_type = given
        return with_budget(automatic_preset(own_flags), watcher)
    return with_budget(with_flags(named_preset(given, flags), own_flags), watcher)


def _metric(flags: Namespace, sides: dict[str, Preset | list[FinishedRun]]) -> EvaluationMetric:
    """The metric of --metric, or else the one on which all presets and runs agree."""
    if flags.metric is not None:
        return EvaluationMetric.parse(flags.metric)
    metrics = set()
    for each in sides.values():
        if isinstance(each, Preset):
            metrics.add(EvaluationMetric.parse(each.evaluation_metric))
        else:
            metrics.update(run.metric for run in each)
    if len(metrics) > 1:
        listed = ", ".join(sorted(map(str, metrics)))
        raise InputError(f"The runs have different metrics ({listed}). Choose one with --metric.")
    return metrics.pop()


def _names(flags: Namespace, sides: dict[str, Preset | list[FinishedRun]]) -> dict[str, str]:
    """Two different labels: the presets' names, or else the folders', or else A and B."""
    names = {
        side: type(each).__name__ if isinstance(each, Preset) else each[0].preset
        for side, each in sides.items()
    }
    if names["a"] == names["b"]:
        for side, each in sides.items():
            if not isinstance(each, Preset):
                names[side] = getattr(flags, side)
    if names["a"] == names["b"]:
        return {"a": "A", "b": "B"}
    return names


TOOL = Tool("tell whether one preset is better than another", _add_flags, compare)
