"""Refusing observations from which a policy could only compute nonsense."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from coach.env_spec import MEASUREMENTS, Arrays, EnvironmentSpec, input_key
from coach.errors import InputError
from coach.preprocessing.spaces import Space, leaves, pick


def require_measurements(observation: Any) -> None:
    if not (isinstance(observation, Mapping) and MEASUREMENTS in observation):
        raise InputError(
            "This policy also sees measurements: give it {'observation': …, 'measurements': "
            "…}, with info['measurements'], followed by the episode's return so far if the "
            "preset sets agent.use_accumulated_reward_as_measurement."
        )


def require_finite(inputs: Arrays, row: int, env_spec: EnvironmentSpec) -> None:
    """Refuse NaN and infinity in a preprocessed row. The preprocessor has checked the rest."""
    for name, part in env_spec.inputs.items():
        values = inputs[input_key(name)][row]
        if part.dtype == "float32" and not np.isfinite(values).all():
            which = "" if name == "observation" else f"'s part {name!r}"
            found = values[~np.isfinite(values)][0]
            raise InputError(f"The observation{which} has the value {found} as a float32.")


def split_observations(observations: Any, space: Space) -> list[Any]:
    """The observations in a list or an array, or in the dict of arrays that a vector env gives."""
    if not isinstance(observations, Mapping):
        return split_rows(observations, "observations")
    if not isinstance(space, spaces.Dict):
        raise InputError(f"act_batch got a dict, but needs a list of observations from {space}.")
    try:
        lengths = {len(pick(observations, path)) for path, _ in leaves(space, "observation")}
        if len(lengths) == 1:
            return list(iterate(batch_space(space), observations))
    except (LookupError, TypeError, ValueError):
        pass
    raise InputError(
        f"act_batch needs a list of observations, or a dict with equally many rows for each part "
        f"of {space}."
    )


def split_rows(batch: Any, what: str) -> list[Any]:
    """The rows of a list, tuple or array. `what` they are is for the error."""
    if not isinstance(batch, str | bytes | Mapping):
        try:
            return list(batch)
        except TypeError:
            pass
    raise InputError(f"act_batch needs a list of {what}, but got {reprlib.repr(batch)}.")
