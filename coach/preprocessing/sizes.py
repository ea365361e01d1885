"""Refusing spaces that are past Coach's limits, before anything of their size is made."""

import math
import reprlib
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.errors import InputError
from coach.parameters import EnvironmentParameters, limits
from coach.preprocessing.spaces import Space, leaves


def check_observation_size(space: Space, env: EnvironmentParameters) -> None:
    parts = [leaf for _, leaf in leaves(space, "observation")]
    fix = "Join them into fewer arrays."
    _require(len(parts), limits.MAX_OBSERVATION_PARTS, "The observation has", "parts", fix)
    fields = vars(env)  # so that these do not count as read
    values = fields["observation_stack_size"] * sum(_frame_size(part, fields) for part in parts)
    fix = (
        "Resize images, lower env.observation_stack_size, or give a large Discrete as a Box, which "
        "is not one-hot encoded."
    )
    _require(values, limits.MAX_OBSERVATION_VALUES, "One observation has", "values", fix)


def check_action_size(space: Space) -> None:
    parts = [leaf for _, leaf in leaves(space, "action")]
    subject, fix = f"The action space {reprlib.repr(space)} has", "Give the agent fewer."
    values = sum(math.prod(part.shape or ()) for part in parts)
    _require(values, limits.MAX_ACTION_VALUES, subject, "values", fix)
    _require(sum(map(_count_options, parts)), limits.MAX_ACTION_OPTIONS, subject, "options", fix)


def _frame_size(part: Space, fields: dict[str, Any]) -> int:
    """The numbers in one preprocessed frame. Colour counts even where it is made grey."""
    if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
        return _count_options(part)
    shape = part.shape or ()
    width, height = fields["desired_observation_width"], fields["desired_observation_height"]
    if isinstance(part, spaces.Box) and len(shape) >= 2 and width and height:
        channels = math.prod(sorted(shape)[:-2])
        return int(width * height * channels)
    return math.prod(shape)


def _count_options(part: Space) -> int:
    if isinstance(part, spaces.Discrete):
        return int(part.n)
    if isinstance(part, spaces.MultiDiscrete):
        return int(part.nvec.sum(dtype=np.float64))
    return 2 * math.prod(part.shape) if isinstance(part, spaces.MultiBinary) else 0


def _require(count: int, limit: int, subject: str, unit: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"{subject} {count:,} {unit}, and the limit is {limit:,}. {fix}")
