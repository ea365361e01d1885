"""A table's actions: continuous ones between bounds, or discrete ones as words or numbers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.demonstrations.tables.cells import Cells
from coach.demonstrations.tables.columns import listed, plain
from coach.demonstrations.tables.numerals import parse_number
from coach.demonstrations.tables.table import Table
from coach.env_spec import Array
from coach.errors import InputError, did_you_mean

MAX_DISCRETE_ACTIONS = 1000
_ASK_FOR_BOUNDS = "For continuous actions, give their lowest and highest values as action_bounds."


class ContinuousActions:
    """One or more columns of numbers, which lie between the user's bounds."""

    names = None

    def __init__(self, table: Table, bounds: Sequence[Any]) -> None:
        if "mask" in table.columns:
            raise InputError("A mask needs discrete actions. Leave out mask or action_bounds.")
        self._columns = table.columns["action"]
        try:
            low, high = (np.asarray(bound, np.float32).ravel() for bound in bounds)
            self._low, self._high = np.broadcast_arrays(low, high)
            is_sound = bool(np.isfinite([self._low, self._high]).all() and (low < high).all())
        except (TypeError, ValueError):
            is_sound = False
        if not is_sound:
            raise InputError(
                f"action_bounds must be a finite low and a greater high, not {bounds!r:.80}."
            )

    def read(self, cells: Cells, skip: Array) -> Array:
        """[N, size] the actions of a chunk."""
        parts = [cells.numbers(name, skip).astype(np.float32) for name in self._columns]
        size = sum(part.shape[1] for part in parts)
        if len(self._low) not in (1, size):
            raise InputError(f"action_bounds has {len(self._low)} pairs, for {size} actions.")
        self._low, self._high = np.resize(self._low, size), np.resize(self._high, size)
        start = 0
        for name, part in zip(self._columns, parts, strict=True):
            low, high = (each[start : start + part.shape[1]] for each in (self._low, self._high))
            start += part.shape[1]
            is_inside = skip[:, None] | ((low <= part) & (part <= high))
            cells.require(name, is_inside, "That is outside action_bounds. Widen them, or clip it.")
        return np.concatenate(parts, axis=1)

    def finish(self, mask_size: int | None) -> spaces.Box:
        """The action space, once all chunks have been read."""
        return spaces.Box(self._low, self._high)

    def values(self, stored: Array) -> Array:
        """The members of that space for what `read` returned."""
        return stored


class DiscreteActions:
    """One column of words, in any letter case, or of whole numbers.

    The user's names are numbered in their order. Without them, words are numbered alphabetically,
    and numbers stand for themselves.
    """

    def __init__(self, table: Table, names: Sequence[Any] | None) -> None:
        if len(table.columns["action"]) > 1:
            raise InputError(f"A discrete action takes one column. {_ASK_FOR_BOUNDS}")
        self._table = table
        (self._column,) = table.columns["action"]
        self._is_given = names is not None
        self.names: list[str] | None = None
        """What each action stands for, unless that is its own number."""
        given = names if isinstance(names, Iterable) and not isinstance(names, str) else []
        self._spellings = [str(name).strip() for name in given]
        self._codes = {_key(name, "."): code for code, name in enumerate(self._spellings)}
        if self._is_given and not 0 < len(self._codes) == len(self._spellings):
            raise InputError(f"action_names must list each action once, not {names!r:.80}.")

    def read(self, cells: Cells, skip: Array) -> Array:
        """[N] a code for each action of a chunk."""
        if cells.raw(self._column)[:1].size > 1:
            raise InputError(f"A discrete action is one value. {_ASK_FOR_BOUNDS}")
        labels, indices = cells.labels(self._column, skip)
        codes = np.zeros(max(len(labels), 1), np.int64)
        for index, label in enumerate(labels):
            key = _key(label, self._table.decimal)
            if key not in self._codes:
                if advice := self._objection(key, label):
                    cells.require(self._column, skip | (indices != index), advice)
                self._codes[key] = len(self._codes)
                self._spellings.append(label)
            codes[index] = self._codes[key]
        return codes[indices]

    def _objection(self, key: str | float, label: str) -> str | None:
        """Why a label that has not been seen cannot be a new action."""
        if self._is_given:
            return f"That is not among action_names.{did_you_mean(label, self._spellings)}"
        if isinstance(key, float) and not key.is_integer():
            return _ASK_FOR_BOUNDS
        if self._codes and type(key) is not type(next(iter(self._codes))):
            first = self._spellings[0]
            return f"Another action is {first!r}. To mix words and numbers, give action_names."
        if len(self._codes) == MAX_DISCRETE_ACTIONS:
            return f"That makes over {MAX_DISCRETE_ACTIONS:,} discrete actions. {_ASK_FOR_BOUNDS}"
        return None

    def finish(self, mask_size: int | None) -> spaces.Discrete[np.int64]:
        """The action space, once all chunks have been read."""
        keys = list(self._codes)
        if self._is_given:
            self.names = self._spellings
            self._values = np.arange(len(keys))
        elif isinstance(keys[0], str):
            if mask_size:
                raise InputError("Give action_names too, in the order of the mask's columns.")
            order = np.argsort(keys)
            self.names = [self._spellings[code] for code in order]
            self._values = np.argsort(order)
        else:
            return self._numbered_space([int(key) for key in keys], mask_size)
        if mask_size not in (None, len(keys)):
            raise InputError(f"The mask has {mask_size} flags, for {len(keys)} actions.")
        return spaces.Discrete(len(keys))

    def _numbered_space(
        self, numbers: list[int], mask_size: int | None
    ) -> spaces.Discrete[np.int64]:
        low, high = min(numbers), max(numbers)
        found = f"The actions in {self._column!r} are {listed(sorted(numbers))}"
        if mask_size:
            if low < 0 or high >= mask_size:
                raise InputError(
                    f"{found}, but the mask's flags stand for 0 to {mask_size - 1}. Give "
                    "action_names, in the order of the mask's columns."
                )
            low, high = 0, mask_size - 1
        elif high - low >= len(numbers) or max(-low, high) >= 2**31:
            raise InputError(
                f"{found}, which do not count up one by one. If they are discrete, list all that "
                f"exist as action_names. {_ASK_FOR_BOUNDS}"
            )
        self._values = np.array(numbers)
        return spaces.Discrete(high - low + 1, start=low)

    def values(self, stored: Array) -> Array:
        """The members of that space for what `read` returned."""
        return self._values.take(stored)


def _key(label: str, decimal: str) -> str | float:
    """What two spellings of one action have in common."""
    number = parse_number(label, decimal)
    return plain(label) if number is None else number
