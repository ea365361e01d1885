"""Refusing observations and masks from which a policy could only compute nonsense."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from coach.env_spec import MEASUREMENTS
from coach.errors import InputError
from coach.preprocessing.spaces import Space, leaves, pick

_NUMBER_KINDS = "biuf"
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class ObservationChecker:
    """Checks that each part of a raw observation is there, and holds numbers that it can hold.

    The preprocessor checks the shapes. A Box's bounds are not checked, since environments often
    exceed their own.
    """

    def __init__(self, space: Space) -> None:
        self._leaves = list(leaves(space, "observation"))
        self._has_measurements = any(path == (MEASUREMENTS,) for path, _ in self._leaves)

    def check(self, observation: Any) -> None:
        is_dict = isinstance(observation, Mapping)
        if self._has_measurements and not (is_dict and MEASUREMENTS in observation):
            raise InputError(
                "This policy also sees measurements: give it {'observation': …, 'measurements': "
                "…}, with info['measurements'], followed by the episode's return so far if the "
                "preset sets agent.use_accumulated_reward_as_measurement."
            )
        for path, space in self._leaves:
            try:
                fault = _find_fault(pick(observation, path), space)
            except (LookupError, TypeError):
                fault = "is missing"
            if fault:
                part = f"'s part {'.'.join(map(str, path))!r}" if path else ""
                raise InputError(f"The observation{part} {fault}, but its space is {space}.")


def _find_fault(value: Any, space: Space) -> str | None:
    try:
        array = np.asarray(value)
    except ValueError:  # its rows differ in length
        return "is not an array of numbers"
    if array.dtype.kind not in _NUMBER_KINDS:
        hint = ", such as all that reset() returns" if _is_observation_and_info(value) else ""
        return f"is not an array of numbers ({reprlib.repr(value)}{hint})"
    if not array.size or (array.dtype == space.dtype and array.dtype.kind != "f"):
        return None

    low, high = float(array.min()), float(array.max())
    if not (low >= -_LARGEST_FLOAT and high <= _LARGEST_FLOAT):  # which is also true of NaN
        return f"has the value {high if low >= -_LARGEST_FLOAT else low}"
    if space.dtype == np.uint8 and (low < 0 or high > 255):
        return f"has values from {low:g} to {high:g}"
    # Pixels may have been resized as floats. Those from 0 to 1 would all become black.
    needs_integers = not isinstance(space, spaces.Box) or (space.dtype == np.uint8 and high <= 1)
    if needs_integers and (array != np.floor(array)).any():
        return f"has fractions, from {low:g} to {high:g}"
    return None


def _is_observation_and_info(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], dict)


def check_mask(mask: Any) -> None:
    """Refuse a mask, flat or nested, with anything but flags. NaN and text would count as legal."""
    if mask is None:
        return
    if isinstance(mask, Mapping):
        mask = list(mask.values())
    if isinstance(mask, list | tuple) and not all(map(np.isscalar, mask)):
        for part in mask:
            check_mask(part)
        return
    flags = np.asarray(mask)
    if flags.dtype.kind not in _NUMBER_KINDS or not np.isfinite(flags).all():
        raise InputError(f"The action mask must hold 0s and 1s, but has {reprlib.repr(mask)}.")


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
