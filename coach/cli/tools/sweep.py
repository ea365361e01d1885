"""`coach sweep`: search for better values, check the winner, and write it out."""

import contextlib
import itertools
import shlex
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coach.cli import study_commands
from coach.cli.executors import open_executor
from coach.cli.outputs import make_folder_of, new_file
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number
from coach.cli.preset_flags import chosen_preset, destination
from coach.cli.run_table import RunTable
from coach.console.formats import number
from coach.errors import InputError
from coach.jobs import Executor
from coach.jobs.training_job import RunWatcher, prepare
from coach.locks import exclusively
from coach.parameters import Preset
from coach.parameters.base import as_json
from coach.parameters.source import as_source
from coach.parameters.validation import validate
from coach.regression.suite import MAX_SEEDS
from coach.runs.folder import Destination
from coach.runs.reader import dotted_settings
from coach.studies.finished_runs import without_visualization
from coach.studies.ranges import Ranges, parse_ranges, with_values
from coach.studies.seed_jobs import new_folder, with_budget
from coach.studies.sweep_plan import PLAN, SweepPlan

if TYPE_CHECKING:
    from coach.studies.search import TrialJob

DEFAULT_TRIALS = 30
MAX_TRIALS = 10_000
CHECK_SEED_OFFSET = 1_000_000
"""Added to the first seed for the winner's check, so that it shares no seed with a trial."""


def _add_flags(parser: Parser) -> None:
    parser.usage = (
        "coach sweep (-p PRESET | -lvl LEVEL) --search RANGES [options]\n"
        "       coach sweep --resume FOLDER [options]"
    )
    # fmt: off
    add = parser.add_argument
    add("-p", "--preset", action="append", metavar="PRESET", help="the preset to start from")
    add("--search", action="append", metavar="RANGES",
        help='as in "learning_rate=log(1e-5, 1e-2); agent.gae_lambda=uniform(0.8, 1); '
        'batch_size=choice(32, 64)"')
    add("--trials", type=whole_number, metavar="N",
        help=f"how many in total (default: {DEFAULT_TRIALS})")
    add("--seeds", type=whole_number, metavar="N",
        help="fresh seeds to check the winner on; 0 is none "
        f"(default: {study_commands.DEFAULT_SEEDS})")
    add("--resume", metavar="FOLDER", help="continue a sweep")
    add("-o", "--output", metavar="FILE", help="a new file for the winner (default: in the folder)")
    # fmt: on
    study_commands.add_training_flags(parser)


def sweep(flags: Namespace) -> CommandResult:
    """Start or resume a sweep, holding the lock of its folder."""
    output = None if flags.output is None else new_file(flags.output, [".py"]).absolute()
    folder = None if flags.resume is None else Path(flags.resume).expanduser().absolute()
    plan = _resumed_plan(flags, folder) if folder else _new_plan(flags)
    _set_counts(plan, flags)
    with contextlib.chdir(plan.working_folder), open_executor(flags) as executor:
        preset = _load_preset(plan)
        ranges = parse_ranges(plan.search, preset)
        where = destination(flags) or Destination.named(f"sweeps/{type(preset).__name__}")
        if where.exact and (where.path / PLAN).exists():
            raise InputError(f"{where.path} holds a sweep. To go on with it, use --resume.")
        folder = _relative_to_cwd(folder or new_folder(where))
        with exclusively(folder, f"The sweep in {folder} is still going. Stop it first."):
            plan.write(folder)
            try:
                return _run(plan, preset, ranges, folder, output, executor, flags)
            except KeyboardInterrupt:
                print(f"Interrupted. To go on: coach sweep --resume {shlex.quote(str(folder))}")
                raise


def _run(
    plan: SweepPlan,
    preset: Preset,
    ranges: Ranges,
    folder: Path,
    output: Path | None,
    executor: Executor,
    flags: Namespace,
) -> CommandResult:
    """Run the trials, write the best one out as a preset, and compare it with the original."""
    from coach.studies.comparison import Comparison
    from coach.studies.search import Search

    first_seed = preset.seed or 0
    search = Search(preset, ranges, first_seed, folder)
    print(f"Sweep folder: {folder}")
    columns = {"Trial": ">5"} | study_commands.progress_columns([preset]) | {"Values": ""}
    with RunTable(columns, _cells, _ending, flags.verbose) as table:
        executor.run(search.trials(plan.trials, table))

    best = search.describe(search.best())
    name = type(preset).__name__
    winner = validate(with_values(preset, best["values"]))
    winner.seed = None
    description = f"{name} with {_assignments(best['values'])}"
    print(f"\nTrial {best['number']} is the best, with {number(best['score'])}.")
    source = as_source(winner, f"{name}_Tuned", f"The winner of a sweep.\n\n{description}.")
    file = _write_winner(source, output, folder / f"winner_{best['number']}.py")
    print(f"To train it: coach -p {shlex.quote(str(file))}")
    result: dict[str, Any] = {
        "path": str(folder.resolve()),
        "trials": [search.describe(trial) for trial in search.ended()],
        "metric": str(search.metric),
        "best": best,
        "winner": str(file.resolve()),
        "check": None,
    }
    if not plan.seeds:
        return 0, result

    print("\nChecking it on fresh seeds, since the best of many trials was also a lucky one.")
    places = {
        name: (preset, folder / "check" / "original"),
        f"{name}_Tuned": (winner, folder / "check" / f"winner_{best['number']}"),
    }
    first_check_seed = first_seed + CHECK_SEED_OFFSET
    seeds = range(first_check_seed, first_check_seed + plan.seeds)
    runs, failed = study_commands.train_on_seeds(places, seeds, executor, flags)
    check = study_commands.report(Comparison(dict(runs), search.metric), failed, folder)
    status = 1 if failed else 0
    return status, result | {"check": check}


def _new_plan(flags: Namespace) -> SweepPlan:
    if not flags.preset and flags.level is None:
        raise InputError(
            "Name one preset with -p, an environment with -lvl, or a sweep to go on with by "
            "--resume."
        )
    return SweepPlan(
        flags.preset[0] if flags.preset else None,
        flags.search or [],
        DEFAULT_TRIALS,
        study_commands.DEFAULT_SEEDS,
        **{name: getattr(flags, name) for name in study_commands.TRAINING_FLAGS},
        working_folder=str(Path.cwd()),
        resolved={},
        metric=flags.metric,
    )


def _resumed_plan(flags: Namespace, folder: Path) -> SweepPlan:
    fixed = (
        "preset",
        "search",
        "metric",
        *study_commands.TRAINING_FLAGS,
        "experiment_name",
        "experiment_path",
    )
    refuse(flags, fixed, "does not go with --resume: all trials of a sweep must be alike")
    plan = SweepPlan.read(folder)
    plan.follow_move(folder)
    return plan


def _set_counts(plan: SweepPlan, flags: Namespace) -> None:
    """Apply --trials and --seeds, which a resumed sweep may change."""
    for name, least, most in (("trials", 1, MAX_TRIALS), ("seeds", 0, MAX_SEEDS)):
        if (count := getattr(flags, name)) is not None:
            if not least <= count <= most:
                raise InputError(f"--{name} is {count}, but must be from {least} to {most:,}.")
            setattr(plan, name, count)


def _load_preset(plan: SweepPlan) -> Preset:
    """Load the plan's preset, and refuse it if it has changed or could not run."""
    flags = Namespace(**vars(plan) | {"preset": None if plan.preset is None else [plan.preset]})
    watcher = RunWatcher()
    preset = with_budget(chosen_preset(flags), watcher)
    as_source(preset, "Winner", "")  # fails now if the winner could not be written out
    before = without_visualization(dotted_settings(plan.resolved))
    plan.resolved = as_json(preset)
    now = without_visualization(dotted_settings(plan.resolved))
    if changed := [name for name, value in before.items() if now.get(name, value) != value]:
        raise InputError(
            f"{plan.preset or plan.level} has changed since the sweep began, in "
            f"{', '.join(changed)}. Change it back, or start a new sweep."
        )
    prepare([preset], watcher)
    return preset


def _relative_to_cwd(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _write_winner(source: str, wanted: Path | None, default: Path) -> Path:
    """Write the source to the first free path: `wanted`, `default`, or a numbered one.

    A file that already holds this source counts as free. No other file is overwritten.
    """
    spares = (default.with_stem(f"{default.stem}_{n}") for n in itertools.count(2))
    preferred = [wanted, default] if wanted else [default]
    for file in itertools.chain(preferred, spares):
        make_folder_of(file)
        with contextlib.suppress(FileExistsError), file.open("xb") as opened:
            opened.write(source.encode())
        if file.read_bytes() == source.encode():
            break
    return _relative_to_cwd(file)


def _assignments(values: dict[str, str]) -> str:
    return "; ".join(f"{name}={text}" for name, text in values.items())


def _cells(trial: "TrialJob") -> list[str]:
    return [trial.label, *study_commands.progress_cells(trial), _assignments(trial.values)]


def _ending(trial: "TrialJob") -> tuple[str, str | None]:
    if trial.is_pruned and not trial.failure:
        return "pruned", None
    return study_commands.ending(trial)


TOOL = Tool("search for better values of a preset's fields", _add_flags, sweep)
