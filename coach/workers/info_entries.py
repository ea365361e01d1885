"""Reading numbers from a step's `info`: those in `agent.info_keys`, and all at an episode's end."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from coach.env_spec import MASK, MEASUREMENTS
from coach.errors import BadValueError, InputError, did_you_mean
from coach.preprocessing.observer import Info

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
"""A larger reward or `info` entry would be infinite to an agent."""
MOST_EPISODE_ENTRIES = 200
"""How many different names a pool passes on from the `info` of its episodes' last steps."""
_MOST_NESTING = 3

EpisodeInfos = dict[int, dict[str, float]]
"""As `Steps.episode_infos`."""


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


def episode_info(info: Mapping[Any, Any], depth: int = 1) -> dict[str, float]:
    """Return each finite number and flag in the `info` of an episode's last step, as a float.

    An entry of a nested dict is named `outer.inner`. All else is left out.
    """
    entries = {}
    for key, value in info.items():
        if key in (MASK, MEASUREMENTS):
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, numbers.Real):
            with suppress(OverflowError):  # an integer beyond any float
                if math.isfinite(value):
                    entries[str(key)] = float(value)
        elif isinstance(value, Mapping) and depth < _MOST_NESTING:
            for name, number in episode_info(value, depth + 1).items():
                entries.setdefault(f"{key}.{name}", number)
    return entries


class EpisodeInfoLimit:
    """Lets the first `MOST_EPISODE_ENTRIES` names through, and warns once of any others."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._names: set[str] = set()
        self._has_warned = False

    def apply(self, entries: dict[str, float]) -> dict[str, float]:
        """Return the entries whose names are within the limit."""
        if self._names.issuperset(entries):
            return entries
        for name in entries:
            if len(self._names) < MOST_EPISODE_ENTRIES:
                self._names.add(name)
            elif name not in self._names and not self._has_warned:
                self._has_warned = True
                self._warn(
                    f"The episodes' info has numbers under more than {MOST_EPISODE_ENTRIES} names. "
                    f"Those beyond, such as {name!r:.80}, are not recorded."
                )
        return {name: value for name, value in entries.items() if name in self._names}
