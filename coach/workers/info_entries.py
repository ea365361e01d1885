"""Reading the numbers that `agent.info_keys` names, such as a cost, from a step's `info`."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import MASK, MEASUREMENTS
from coach.errors import BadValueError, InputError, did_you_mean
from coach.preprocessing.observer import Info

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
"""A larger reward or `info` entry would be infinite to an agent."""


def check_info_keys(keys: Sequence[str]) -> None:
    """Raise `InputError` for a key that is named twice, or that cannot hold one number."""
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"agent.info_keys is {list(keys)}, which names {key!r} twice.")
        if key in (MASK, MEASUREMENTS):
            raise InputError(
                f"agent.info_keys names {key!r}, which reaches the agent with the observation. "
                "Name only entries that are one number each."
            )


def read_info_entries(info: Info, keys: Sequence[str]) -> list[float]:
    """Return `info[key]` for each key, as a float. A flag gives 0 or 1.

    Raises:
        InputError: if a key is missing, or its value is not one number.
        BadValueError: if a value is NaN, or infinite as a float32.
    """
    return [_read_entry(info, key) for key in keys]


def _read_entry(info: Info, key: str) -> float:
    if key not in info:
        raise InputError(
            f"agent.info_keys names {key!r}, but a step's info has no such entry."
            f"{did_you_mean(key, map(str, info))} {_contents(info)} Every step must give it."
        )
    value = info[key]
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, int | float):
        raise InputError(
            f"agent.info_keys names {key!r}, but a step's info[{key!r}] is {value!r:.80}, which is "
            f"not one number or flag. {_contents(info)}"
        )
    if not abs(value) <= LARGEST_FLOAT32:  # also true of NaN
        raise BadValueError(
            f"A step's info[{key!r}] is {value!r:.80}, but agent.info_keys needs a finite float32. "
            f"{_contents(info)}"
        )
    return float(value)


def _contents(info: Info) -> str:
    if not info:
        return "The info is empty."
    return f"The info holds {', '.join(map(repr, info))}."
