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


def with_budget(preset: Preset, watcher: RunWatcher) -> Preset:
    """A valid copy that ends by itself, and is then evaluated."""
    preset = validate(preset)
    name = type(preset).__name__
    if Budget(preset).is_endless:
        if preset.test_max_env_steps is None:
            raise InputError(f"{name} would train for ever. Give --steps or --seconds.")
        preset.num_env_steps = preset.test_max_env_steps
        watcher.note(f"{name} has no budget, and gets its test's: --steps {preset.num_env_steps}.")
    if not preset.evaluation_episodes:
        raise InputError(f"{name} is judged by evaluation, so evaluation_episodes must be above 0.")
    return preset


def runs_left(
    label: str, preset: Preset, seeds: Iterable[int], folder: Path, watcher: RunWatcher
) -> Iterator[RunJob]:
    """A job for each seed that has no finished run in `folder`. An unfinished one starts anew."""
    for seed in seeds:
        place = folder / f"seed_{seed}"
        if place.exists():
            with suppress(InputError):
                FinishedRun.read(place)
                continue
            with locked(place):
                pass  # refuses a run that is still going; a held lock file cannot be deleted
            shutil.rmtree(place)
        seeded = copy.deepcopy(preset)
        seeded.seed = seed
        yield RunJob(label, seeded, Destination.at(place), watcher)


def new_folder(where: Destination) -> Path:
    """For a study, which must not mix its runs with what is there."""
    if not where.exact:
        return where.create()
    try:
        where.path.mkdir(parents=True, exist_ok=True)
        if any(where.path.iterdir()):
            raise InputError(f"{where.path} is not empty. Choose a new folder.")
    except OSError as error:
        raise InputError(f"Cannot use the folder {where.path}: {error.strerror}.") from error
    return where.path
