"""Training one preset on several seeds."""

import copy
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from coach.errors import InputError
from coach.jobs.training_job import RunJob, RunWatcher
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.counters import Budget
from coach.runs.files import locked
from coach.runs.folder import Destination
from coach.studies.finished_runs import FinishedRun
from coach.training.messages import describe_goal


def with_budget(preset: Preset, watcher: RunWatcher) -> Preset:
    """A validated copy of a preset that has a budget and a final evaluation.

    A preset without a budget gets that of its regression test.
    """
    preset = validate(preset)
    name = type(preset).__name__
    if Budget(preset).is_endless:
        if preset.test_max_env_steps is None:
            raise InputError(f"{name} would train for ever. Give --steps or --seconds.")
        preset.num_env_steps = preset.test_max_env_steps
        watcher.note(f"{name} has no budget, and gets its test's: --steps {preset.num_env_steps}.")
    if not preset.evaluation_episodes:
        raise InputError(f"{name} is judged by evaluation, so evaluation_episodes must be above 0.")
    if goal := describe_goal(preset):
        watcher.note(f"{name}: {goal}")
    return preset


def seed_folder(folder: Path, seed: int) -> Path:
    """The run folder of one seed, inside the folder of its preset."""
    return folder / f"seed_{seed}"


def unfinished_jobs(
    label: str, preset: Preset, seeds: Iterable[int], folder: Path, watcher: RunWatcher
) -> Iterator[RunJob]:
    """Yield a job for each seed without a finished run. A partial run is deleted first."""
    for seed in seeds:
        run_folder = seed_folder(folder, seed)
        if run_folder.exists():
            with suppress(InputError):
                FinishedRun.read(run_folder)
                continue
            with locked(run_folder):
                pass  # refuses a run that is still going; a held lock file cannot be deleted
            shutil.rmtree(run_folder)
        seeded = copy.deepcopy(preset)
        seeded.seed = seed
        yield RunJob(label, seeded, Destination.at(run_folder), watcher)


def new_folder(where: Destination) -> Path:
    """Create the folder of a comparison or sweep. A folder that exists must be empty."""
    if not where.exact:
        return where.create()
    try:
        where.path.mkdir(parents=True, exist_ok=True)
        if any(where.path.iterdir()):
            raise InputError(f"{where.path} is not empty. Choose a new folder.")
    except OSError as error:
        raise InputError(f"Cannot use the folder {where.path}: {error.strerror}.") from error
    return where.path
