"""Converting between an agent's row of numbers and an action in the environment's space."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array
from coach.errors import InputError
from coach.preprocessing.sizes import check_action_size
from coach.preprocessing.spaces import Path, Space, leaves, pick

_NO_BOUND = 1e30
"""Environments write the largest float32 to mean that there is no bound."""
_ROUNDING = 1e-5
"""The share of its half range by which a value may miss a bound."""


class _DiscreteCodec:
    """Maps a Discrete, MultiDiscrete or MultiBinary space to columns of indices from 0."""

    def __init__(self, space: Any, offset: int) -> None:
        self.space = space
        if isinstance(space, spaces.MultiBinary):
            sizes = np.full(space.shape, 2)
            self.start = np.zeros(space.shape, space.dtype)
        else:
            sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self.start = np.asarray(space.start)
        self.sizes = [int(size) for size in sizes.flat]
        self.columns = slice(offset, offset + sizes.size)
        self._takes_python_int = isinstance(space, spaces.Discrete) and space.dtype == np.int64
        self._first = int(space.start) if self._takes_python_int else 0

    def decode(self, rows: Array) -> Sequence[Any]:
        if self._takes_python_int:
            return [int(index) + self._first for index in rows[:, self.columns.start].tolist()]
        indices = rows[:, self.columns].reshape(len(rows), *self.start.shape)
        return list(indices.astype(self.space.dtype) + self.start)

    def encode(self, actions: Array) -> tuple[Array, Array]:
        """Return the columns for [B, size] actions, and flags of the values inside the space."""
        indices = actions - self.start.ravel()
        return indices, (indices >= 0) & (indices < self.sizes) & (indices == np.rint(indices))


class BoxCodec:
    """Maps a Box to columns in which -1 and 1 stand for its bounds."""

    def __init__(self, space: spaces.Box, offset: int) -> None:
        self.space = space
        self.low = space.low.astype(np.float64)
        self.high = space.high.astype(np.float64)
        self.whole = not np.issubdtype(space.dtype, np.floating)
        """Whether the Box holds integers."""
        has_low = self.low > -_NO_BOUND
        has_high = self.high < _NO_BOUND
        if self.whole and space.dtype.itemsize >= 4:  # here infinity is the type's own limit
            limits = np.iinfo(space.dtype.name)
            has_low = (space.low > limits.min + 2) | (limits.min == 0)
            has_high = space.high < limits.max - 2
            # The nearest float to a 64-bit limit lies beyond it.
            top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
            self.high = np.minimum(self.high, top)
        self.bounded = has_low & has_high
        # An open side lies two units from the other one.
        low = np.where(has_low, self.low, np.where(has_high, self.high - 2, -1))
        high = np.where(has_high, self.high, low + 2)
        self.centre = (low + high) / 2
        # With half a unit more on each side, the outermost integers get as wide a range as others.
        margin = 1 if self.whole else 0
        self.half_range = (high - low + margin) / 2
        self.columns = slice(offset, offset + self.low.size)

    def decode(self, rows: Array) -> Sequence[Any]:
        shaped = rows[:, self.columns].reshape(len(rows), *self.low.shape)
        values = self.centre + self.half_range * shaped
        if self.whole:
            values = np.rint(values)
        actions = np.minimum(np.maximum(values, self.low), self.high).astype(self.space.dtype)
        if self.low.ndim == 0:  # iterating gives NumPy scalars, but a Box holds arrays
            return [np.array(action) for action in actions]
        return list(actions)

    def encode(self, actions: Array) -> tuple[Array, Array]:
        """Return the columns for [B, size] actions, and flags of the values inside the space."""
        half_range = np.ravel(self.half_range)
        nearest = np.clip(np.nan_to_num(actions), self.low.ravel(), self.high.ravel())
        inside = np.abs(actions - nearest) <= _ROUNDING * half_range
        divisor = np.where(half_range == 0, 1, half_range)
        return (nearest - np.ravel(self.centre)) / divisor, inside


class ActionCodec:
    """Lays any action space out as one row: discrete choices, then continuous values.

    Attributes:
        choices: the number of options of each discrete choice.
        bounded: for each continuous value, whether it has both bounds.
        half_ranges: for each continuous value, what 1 is in the environment's units.
        size: the length of a row.
    """

    def __init__(self, space: Space) -> None:
        check_action_size(space)
        self.space = space
        self._parts: dict[Path, _DiscreteCodec | BoxCodec] = {}
        self.choices: tuple[int, ...] = ()
        self.bounded: tuple[bool, ...] = ()
        self.half_ranges: tuple[float, ...] = ()
        found = list(leaves(space, "action"))
        for path, leaf in found:
            if not isinstance(leaf, spaces.Box):
                self._parts[path] = choices = _DiscreteCodec(leaf, len(self.choices))
                self.choices += tuple(choices.sizes)
        for path, leaf in found:
            if isinstance(leaf, spaces.Box):
                self._parts[path] = values = BoxCodec(leaf, len(self.choices) + len(self.bounded))
                self.bounded += tuple(values.bounded.ravel().tolist())
                self.half_ranges += tuple(np.ravel(values.half_range).tolist())
        self.size = len(self.choices) + len(self.bounded)
        self._mask_offsets = np.cumsum((0, *self.choices[:-1]))
        """Where each choice's flags start in a flat mask."""
        if not self.size:
            raise InputError(f"The action space {space} is empty, so there is nothing to learn.")

    def decode(self, rows: Array) -> Sequence[Any]:
        """Return the action that each of the [B, size] rows stands for, clipped to its bounds."""
        return self._assemble(self.space, (), rows)

    def encode(self, actions: Sequence[Any]) -> Array:
        """Return the [B, size] rows that these actions stand for.

        Raises:
            InputError: if an action is not in the space.
        """
        rows = np.empty((len(actions), self.size), np.float32)
        for path, part in self._parts.items():
            try:
                values = np.array([pick(action, path) for action in actions], np.float64)
                values = values.reshape(rows[:, part.columns].shape)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"The action {actions[0]!r} does not have the form of {self.space}."
                ) from None
            columns, inside = part.encode(values)
            if not inside.all():
                action = actions[int(inside.all(axis=1).argmin())]
                raise InputError(f"The action {action} is outside {self.space}.")
            rows[:, part.columns] = columns
        return rows

    def _assemble(self, space: Any, path: Path, rows: Array) -> Sequence[Any]:
        """Decode the part of the action space at `path`, nested as that part is."""
        if path in self._parts:
            return self._parts[path].decode(rows)
        keys = _keys(space)
        parts = [self._assemble(space[key], (*path, key), rows) for key in keys]
        actions = [tuple(part[row] for part in parts) for row in range(len(rows))]
        if isinstance(space, spaces.Dict):
            return [dict(zip(keys, action, strict=True)) for action in actions]
        return actions

    def flatten_mask(self, mask: Any, *, may_be_empty: bool = False) -> Array:
        """Return an action mask as one flag for each option of each discrete choice.

        Args:
            mask: already flat, or nested as the action space is. `None`, for the whole or for a
                part, allows every option.
            may_be_empty: if a choice has no legal option, allow all actions instead of raising.
        """
        if mask is None:
            return np.ones(sum(self.choices), bool)
        space_is_nested = () not in self._parts
        is_flat_tuple = isinstance(mask, tuple) and all(np.isscalar(flag) for flag in mask)
        if space_is_nested and isinstance(mask, Mapping | tuple) and not is_flat_tuple:
            flat = np.concatenate([np.zeros(0, bool), *self._part_masks(mask, self.space, ())])
        else:
            flat = _flags(mask).copy()
        if flat.size != sum(self.choices):
            raise InputError(
                f"The action mask has {flat.size} entries, but {self.space} needs "
                f"{sum(self.choices)}: one for each option of each discrete choice."
            )
        allows_some = np.logical_or.reduceat(flat, self._mask_offsets)
        if np.count_nonzero(allows_some) < len(self.choices):
            if may_be_empty:
                return np.ones_like(flat)
            raise InputError(
                "The action mask allows no action. End the episode there instead. If 0 is meant "
                "to allow an action, as in a mask that is added to logits, give `mask == 0`."
            )
        return flat

    def allows(self, mask: Any, action: Any) -> bool:
        """Whether the mask allows every discrete choice in this action."""
        indices = self.encode([action])[0, : len(self.choices)].astype(int)
        return bool(self.flatten_mask(mask)[indices + self._mask_offsets].all())

    def _part_masks(self, mask: Any, space: Any, path: Path) -> Iterator[Array]:
        """Yield the flags of each discrete part of a nested mask, in the order of the columns."""

        def misfit(needed: str) -> InputError:
            return InputError(f"The action mask has {mask!r} for {space}, which needs {needed}.")

        if path not in self._parts:
            keys = _keys(space)
            given = {} if mask is None else mask
            if isinstance(given, list | tuple):
                given = dict(enumerate(given))
            if not isinstance(given, Mapping) or given.keys() - keys:
                raise misfit(f"a mask or None under each of {keys}")
            for key in keys:
                yield from self._part_masks(given.get(key), space[key], (*path, key))
        elif isinstance(part := self._parts[path], _DiscreteCodec):
            flags = np.ones(sum(part.sizes), bool) if mask is None else _flags(mask)
            if flags.size != sum(part.sizes):
                raise misfit(f"{sum(part.sizes)} flags")
            yield flags


def _keys(space: Any) -> list[Any]:
    return list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))


def _flags(mask: Any) -> Array:
    """Flatten an array, or nested lists and tuples of them, into one array of flags."""
    if isinstance(mask, list | tuple) and mask and not np.isscalar(mask[0]):
        return np.concatenate([_flags(part) for part in mask])
    values = np.asarray(mask).ravel()
    if values.dtype == bool:
        return values
    if values.dtype == object:
        values = np.array([each or 0 for each in values.tolist()])  # None forbids, as False does
    flags = values > 0 if values.dtype.kind in "biuf" else np.zeros(values.shape, bool)
    # 0 and -inf to add to logits, or actions' numbers padded with -1, would pass for flags.
    if np.count_nonzero(flags) != np.count_nonzero(values):
        raise InputError(
            f"The action mask has {values[~flags & (values != 0)][:1].tolist()[0]!r} in it, but "
            "needs True or 1 for each legal option, and False or 0 for each other."
        )
    return np.asarray(flags)
