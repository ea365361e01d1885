"""The settings that follow from an environment alone: preprocessing, scales and the network."""

import math

import numpy as np
from gymnasium import spaces

from coach.automatic.fields import choose
from coach.automatic.probe import EnvironmentFacts
from coach.env_spec import SMALLEST_PICTURE, Input, InputKind
from coach.parameters import DDPG, NAF, GymVectorObservation, Preset
from coach.preprocessing.spaces import Space, leaves

ENVIRONMENTS = 8
LARGEST_PICTURE = 128
"""A picture with a longer side is shrunk, so that this side has `SHRUNK_SIDE` pixels."""
SHRUNK_SIDE = 96
LARGEST_CODE = 32
"""Bytes that stay below this are counts or codes, and no pixels."""
WIDE_INPUT = 64
"""With more numbers than this in an observation, dense layers get twice the units."""
USUAL_REWARDS = (0.01, 1000)


def observation_kind(facts: EnvironmentFacts) -> InputKind:
    """The kind of the observation's most demanding part."""
    kinds = {part.kind for part in facts.spec.inputs.values()}
    for kind in (InputKind.PICTURE, InputKind.GRID):
        if kind in kinds:
            return kind
    return InputKind.VECTOR


def choose_environment_settings(preset: Preset, facts: EnvironmentFacts, workers: int) -> None:
    """Choose the number of environments, and how inputs and rewards are scaled."""
    env = preset.env
    choose(env, envs_per_worker=facts.fixed_count or math.ceil(ENVIRONMENTS / max(workers, 1)))
    if _has_unscaled_numbers(facts):
        choose(env, normalize_observation=True)

    # Standardising brings rewards to scale, but its running std starts at 1 and has a floor.
    low, high = USUAL_REWARDS
    if facts.largest_reward and not low <= facts.largest_reward <= high:
        choose(env, reward_scaling=float(f"1e{round(math.log10(facts.largest_reward))}"))

    is_plain_gym = isinstance(env, GymVectorObservation)
    if is_plain_gym and observation_kind(facts) is InputKind.PICTURE:
        choose(env, observation_stack_size=2)  # shows motion
        _shrink_large_pictures(preset, facts)


def _has_unscaled_numbers(facts: EnvironmentFacts) -> bool:
    """Whether any input needs normalising. Pixels, flags and one-hot choices do not."""
    raw_spaces = [space for _, space in leaves(facts.interface.observation_space, "observation")]
    return any(map(_needs_normalizing, raw_spaces, facts.spec.inputs.values()))


def _needs_normalizing(space: Space, part: Input) -> bool:
    if part.dtype == "uint8" or not isinstance(space, spaces.Box):
        return False
    is_within_one = space.low.min() >= -1 and space.high.max() <= 1
    is_float_vector = np.issubdtype(space.dtype, np.floating) and part.kind is InputKind.VECTOR
    return bool(is_float_vector or not is_within_one)


def _shrink_large_pictures(preset: Preset, facts: EnvironmentFacts) -> None:
    """Resizing applies to every part with two or more axes, so all of them must be pictures."""
    parts = [part for part in facts.spec.inputs.values() if len(part.shape) == 3]
    height, width = max((part.shape[:2] for part in parts), key=max)
    are_pictures = all(part.kind is InputKind.PICTURE for part in parts)
    if are_pictures and max(height, width) > LARGEST_PICTURE:
        scale = SHRUNK_SIDE / max(height, width)
        choose(
            preset.env,
            desired_observation_height=max(round(height * scale), SMALLEST_PICTURE),
            desired_observation_width=max(round(width * scale), SMALLEST_PICTURE),
        )
        choose(preset, rescaling_interpolation_type="area")


def choose_network(preset: Preset, facts: EnvironmentFacts) -> None:
    """Choose the layers. Grids and pictures keep the default embedders, which suit their size."""
    agent = preset.agent
    kind = observation_kind(facts)
    if kind is not InputKind.VECTOR:
        units = 512 if kind is InputKind.PICTURE else 128
        choose(agent, middleware_layers=[units], hidden_layers_activation_function="relu")
        if kind is InputKind.PICTURE and _has_bytes(facts):
            choose(agent, center_pixels=True)
        return

    numbers = sum(math.prod(part.shape) for part in facts.spec.inputs.values())
    units = 128 if numbers > WIDE_INPUT else 64
    if isinstance(agent, DDPG | NAF):
        choose(agent, embedder_layers=[], middleware_layers=[256, 256])
    elif agent._has_replay:
        choose(agent, embedder_layers=[], middleware_layers=[2 * units, 2 * units])
    else:
        choose(agent, embedder_layers=[], middleware_layers=[units, units])
        choose(agent, hidden_layers_activation_function="tanh")

    if _has_bytes(facts):
        inputs = facts.spec.inputs
        largest = max(
            facts.largest_inputs[name] for name in inputs if inputs[name].dtype == "uint8"
        )
        if largest < LARGEST_CODE:  # divided by 255, they would all be next to zero
            choose(agent, input_rescaler=max(largest, 1.0), center_pixels=False)


def _has_bytes(facts: EnvironmentFacts) -> bool:
    return any(part.dtype == "uint8" for part in facts.spec.inputs.values())
