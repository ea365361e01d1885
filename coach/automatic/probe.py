"""Looking at an environment: its spaces, and a few random steps."""

import functools
import sys
from contextlib import closing, redirect_stdout
from dataclasses import dataclass

import numpy as np

from coach.env_spec import DESIRED_GOAL, MASK, Array, EnvironmentSpec, input_key
from coach.errors import InputError, RunError
from coach.parameters import Preset
from coach.preprocessing.interface import Interface
from coach.simulator import Env
from coach.workers.env_groups import find_simulator
from coach.workers.goals import GoalFunctions
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream, separate_global_generators
from coach.workers.worker import WorkerConfig

MOST_STEPS = 200
ENOUGH_REWARDS = 20
"""The random play ends once it has seen this many rewards other than 0."""
_SEED = 0
_FIRST_ENV = np.zeros(1, int)


@dataclass(frozen=True)
class EnvironmentFacts:
    """What the settings are chosen by."""

    interface: Interface
    """The spaces before preprocessing."""
    spec: EnvironmentSpec
    """What an agent would see."""
    largest_reward: float
    """The largest magnitude in the random steps, or 0 if none was rewarded."""
    largest_inputs: dict[str, float]
    """The same for each input."""
    fixed_count: int | None
    """How many environments there must be, if the simulator leaves no choice."""
    goal_info_keys: list[str] | None
    """The entries of `info` that relabelling its goals needs; or None, if that cannot be done."""


def probe(preset: Preset) -> EnvironmentFacts:
    """Make one of a valid preset's environments, play in it at random, and close it."""
    simulator = find_simulator(preset.env)
    simulator.require(1)
    config = WorkerConfig(
        preset.env, preset.rescaling_interpolation_type, _SEED, range(1), may_batch=False
    )
    processes = 1 if simulator.needs_process else 0
    start = functools.partial(EnvPool, config, SeedStream(), processes, preset.worker_timeout_sec)
    # The command's own output may be a preset's source, into which nothing else must print.
    with (
        redirect_stdout(sys.stderr),
        separate_global_generators(_SEED),
        closing(start(warn=lambda _: None)) as pool,  # the run will give the same warnings
    ):
        vector_size = pool.ask(_vector_size)
        goal_info_keys = _goal_info_keys(pool)
        largest_reward, largest_inputs = _play(pool)
    fixed_count = vector_size or (1 if simulator.costly else None)
    return EnvironmentFacts(
        pool.interface, pool.env_spec, largest_reward, largest_inputs, fixed_count, goal_info_keys
    )


def _vector_size(env: Env) -> int | None:
    """The size that the user's `VectorEnv` should train with, if `env` is one of its own."""
    return env.get_wrapper_attr("vector_size") if env.has_wrapper_attr("vector_size") else None


def _goal_info_keys(pool: EnvPool) -> list[str] | None:
    if DESIRED_GOAL not in pool.env_spec.inputs:
        return None
    try:
        return GoalFunctions(pool, warn=lambda _: None).needed_info_keys()
    except (InputError, RunError) as error:
        cause = str(error).partition("\n")[0]
        print(f"Warning: Hindsight replay is left off. {cause}", file=sys.stderr)
        return None


def _play(pool: EnvPool) -> tuple[float, dict[str, float]]:
    """Return the largest reward and the largest value of each input in a few random steps."""
    spec = pool.env_spec
    generator = np.random.default_rng(_SEED)
    rewards: list[float] = []
    largest = dict.fromkeys(spec.inputs, 0.0)
    for _ in range(MOST_STEPS):
        observations = pool.observations(_FIRST_ENV)
        for name in largest:
            largest[name] = max(largest[name], float(np.abs(observations[input_key(name)]).max()))
        mask = observations[MASK][0] if spec.masked else np.ones(sum(spec.discrete_sizes), bool)
        try:
            pool.send(_FIRST_ENV, _random_action(spec, mask, generator)[np.newaxis])
            reward = float(pool.receive().rewards[0])
        except RunError as error:  # the doctor or the run will say more
            cause = str(error).partition("\n")[0]
            print(f"Warning: The environment failed in a random step. {cause}", file=sys.stderr)
            break
        if reward:
            rewards.append(abs(reward))
        if len(rewards) == ENOUGH_REWARDS:
            break
    return max(rewards, default=0.0), largest


def _random_action(spec: EnvironmentSpec, mask: Array, generator: np.random.Generator) -> Array:
    """[action_size] a legal option for each discrete part, then values from -1 to 1."""
    choices = []
    start = 0
    for size in spec.discrete_sizes:
        legal = np.flatnonzero(mask[start : start + size])
        choices.append(generator.choice(legal) if legal.size else 0)
        start += size
    return np.array([*choices, *generator.uniform(-1, 1, len(spec.is_bounded))], np.float32)
