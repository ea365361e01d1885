"""The regression test of a preset: does it still learn?"""

import shutil
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass

from coach.errors import CoachError, InputError
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.training.assembly import check_parts
from coach.training.console import Console, number
from coach.training.folder import Destination
from coach.training.runs import run_preset

DEFAULT_SEED = 0
LEAST_EPISODES = 10


@dataclass
class Verdict:
    preset: str
    threshold: float
    budget: str
    passed: bool = False
    evaluation_return: float | None = None
    env_steps: int | None = None
    seconds: float = 0.0
    cause: str | None = None
    """Why it failed."""
    run_folder: str | None = None
    """Kept only after a failure."""


def as_test(preset: Preset, steps: int | None = None, workers: int | None = None) -> Preset:
    """A copy that trains until it confirms its threshold, or until its budget is spent."""
    test = validate(preset)
    if not test.test_max_env_steps and test.test_max_step_threshold == 1 and not test.test:
        raise InputError(
            f"{type(test).__name__} has no regression test. Set test = True, "
            "test_min_return_threshold and test_max_env_steps."
        )
    test.test_max_env_steps = test.test_max_env_steps if steps is None else steps
    test.test_num_workers = workers or test.test_num_workers
    if test.test_max_env_steps:
        test.num_env_steps = test.test_max_env_steps
    elif not test.agent.collect_new_data:
        raise InputError(f"{type(test).__name__} plays no episodes: set test_max_env_steps.")
    else:
        test.num_episodes = test.test_max_step_threshold
        test.evaluate_every_x_episodes = max(1, test.num_episodes // 10)
    test.stop_at_return = test.test_min_return_threshold
    test.num_threads = test.test_num_workers
    test.seed = DEFAULT_SEED if test.seed is None else test.seed
    test.evaluation_episodes = max(test.evaluation_episodes, LEAST_EPISODES)
    test.visualization.dump_gifs = False
    check_parts(validate(test))
    return test


def run_test(test: Preset, destination: Destination | None, console: Console) -> Verdict:
    """Judge a separate evaluation of the last weights. A crash is a failure.

    Without a `destination`, the run folder is kept only if the test fails.
    """
    name, start = type(test).__name__, time.monotonic()
    in_steps = test.test_max_env_steps
    unit = "steps" if test.agent.collect_new_data else "updates"
    budget = f"{in_steps:,} {unit}" if in_steps else f"{test.num_episodes:,} episodes"
    verdict = Verdict(name, test.test_min_return_threshold, budget)
    try:
        run = run_preset(test, destination or Destination.named(f"tests/{name}"), console)
    except CoachError as error:
        verdict.cause = str(error)
    except Exception:
        verdict.cause = traceback.format_exc()
    else:
        verdict.evaluation_return = result = run.summary["evaluation_return"]
        verdict.env_steps = run.summary["env_steps"] or run.summary["updates"]
        verdict.passed = result >= verdict.threshold
        if not verdict.passed:
            verdict.cause = f"The evaluation return was {number(result)} when the budget ran out."
        if verdict.passed and destination is None:
            shutil.rmtree(run.path)
            with suppress(OSError):  # the folders above it go too, if nothing else is in them
                for folder in run.path.parents[:3]:
                    folder.rmdir()
        else:
            verdict.run_folder = str(run.path)
    verdict.seconds = time.monotonic() - start
    return verdict
