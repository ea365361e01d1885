"""Looking at an environment: its spaces, and a few random steps."""

import functools
import sys
from contextlib import closing, redirect_stdout
from dataclasses import dataclass

import numpy as np

from coach.env_spec import DESIRED_GOAL, MASK, Array, EnvironmentSpec, Steps, input_key
from coach.errors import InputError, RunError
from coach.game_spec import ACTING, REWARDS, GameSpec, group_key
from coach.parameters import Preset
from coach.preprocessing.game_interface import GameInterface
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
    agents_at_once: int = 1
    """How many agents of a game's first step have these spaces, and act."""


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
        closing(start()) as pool,  # without warnings, which the run itself will give
    ):
        if isinstance(pool.env_spec, GameSpec):
            return _probe_game(pool, pool.env_spec, 1 if simulator.costly else None)
        vector_size = pool.ask(_vector_size)
        goal_info_keys = _goal_info_keys(pool)
        largest_reward, largest_inputs = _play(pool)
    fixed_count = vector_size or (1 if simulator.costly else None)
    return EnvironmentFacts(
        pool.interface, pool.env_spec, largest_reward, largest_inputs, fixed_count, goal_info_keys
    )


def _probe_game(pool: EnvPool, game: GameSpec, fixed_count: int | None) -> EnvironmentFacts:
    """The facts about those of a game's agents that have the largest observations."""
    assert isinstance(pool.interface, GameInterface)
    index = game.largest_group
    seats, spec = list(game.groups[index].seats), game.groups[index].env_spec
    at_once = max(int(pool.observations(_FIRST_ENV)[ACTING][0, seats].sum()), 1)
    generator = np.random.default_rng(_SEED)
    largest_reward = 0.0
    largest = dict.fromkeys(spec.inputs, 0.0)
    for _ in range(MOST_STEPS):
        observations = pool.observations(_FIRST_ENV)
        for name in largest:
            values = observations[group_key(input_key(name), index)]
            largest[name] = max(largest[name], float(np.abs(values).max()))
        actions = []
        for number, group in enumerate(game.groups):
            masks = observations.get(group_key(MASK, number))
            for place in range(len(group.seats)):
                mask = None if masks is None else masks[0, place]
                actions.append(_random_action(group.env_spec, mask, generator))
        steps = _try_step(pool, np.concatenate(actions))
        if steps is None:
            break
        largest_reward = max(largest_reward, float(np.abs(steps.observations[REWARDS]).max()))
    interface = pool.interface.seats[seats[0]]
    return EnvironmentFacts(interface, spec, largest_reward, largest, fixed_count, None, at_once)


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
        mask = observations[MASK][0] if spec.masked else None
        steps = _try_step(pool, _random_action(spec, mask, generator))
        if steps is None:
            break
        if reward := float(steps.rewards[0]):
            rewards.append(abs(reward))
        if len(rewards) == ENOUGH_REWARDS:
            break
    return max(rewards, default=0.0), largest


def _try_step(pool: EnvPool, action: Array) -> Steps | None:
    """Take one step, or warn and return None if the environment fails in it."""
    try:
        pool.send(_FIRST_ENV, action[np.newaxis])
        return pool.receive()
    except RunError as error:  # the doctor or the run will say more
        cause = str(error).partition("\n")[0]
        print(f"Warning: The environment failed in a random step. {cause}", file=sys.stderr)
        return None


def _random_action(
    spec: EnvironmentSpec, mask: Array | None, generator: np.random.Generator
) -> Array:
    """[action_size] a legal option for each discrete part, then values from -1 to 1."""
    if mask is None:
        mask = np.ones(sum(spec.discrete_sizes), bool)
    choices = []
    start = 0
    for size in spec.discrete_sizes:
        legal = np.flatnonzero(mask[start : start + size])
        choices.append(generator.choice(legal) if legal.size else 0)
        start += size
    return np.array([*choices, *generator.uniform(-1, 1, len(spec.is_bounded))], np.float32)
