"""From an agent's row of numbers to a member of the environment's action space."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.errors import InputError
from coach.problem import Array
from coach.workers.spaces import Path, Space, leaves, pick

_NO_BOUND = 1e30
"""Environments write the largest float32 to mean that there is no bound."""


class _Choices:
    """A Discrete, MultiDiscrete or MultiBinary space, as a run of indices."""

    def __init__(self, space: Any, offset: int) -> None:
        self.space = space
        if isinstance(space, spaces.MultiBinary):
            sizes, self.start = np.full(space.shape, 2), np.zeros(space.shape, space.dtype)
        else:
            sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self.start = np.asarray(space.start)
        self.sizes = [int(size) for size in sizes.flat]
        self.columns = slice(offset, offset + sizes.size)

    def decode(self, row: Array) -> Any:
        if isinstance(self.space, spaces.Discrete):
            index = int(row[self.columns.start]) + int(self.start)
            return index if self.space.dtype == np.int64 else self.space.dtype.type(index)
        indices = row[self.columns].reshape(self.start.shape)
        return indices.astype(self.space.dtype) + self.start


class _Values:
    """A Box, as a run of values in which -1 and 1 are its bounds."""

    def __init__(self, space: spaces.Box, offset: int) -> None:
        self.space = space
        self.low, self.high = space.low.astype(np.float64), space.high.astype(np.float64)
        self.whole = not np.issubdtype(space.dtype, np.floating)
        has_low, has_high = self.low > -_NO_BOUND, self.high < _NO_BOUND
        self.bounded = has_low & has_high
        # An open side lies two units from the other one.
        low = np.where(has_low, self.low, np.where(has_high, self.high - 2, -1))
        high = np.where(has_high, self.high, low + 2)
        self.centre, self.half_range = (low + high) / 2, (high - low + self.whole) / 2
        self.columns = slice(offset, offset + self.low.size)

    def decode(self, row: Array) -> Array:
        values = self.centre + self.half_range * row[self.columns].reshape(self.low.shape)
        values = np.rint(values) if self.whole else values
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high), self.space.dtype)


class ActionCodec:
    """Lays any action space out as discrete choices followed by continuous values."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._parts: dict[Path, _Choices | _Values] = {}
        self.choices: tuple[int, ...] = ()
        self.bounded: tuple[bool, ...] = ()
        found = list(leaves(space, "action"))
        for path, leaf in found:
            if not isinstance(leaf, spaces.Box):
                self._parts[path] = choices = _Choices(leaf, len(self.choices))
                self.choices += tuple(choices.sizes)
        for path, leaf in found:
            if isinstance(leaf, spaces.Box):
                self._parts[path] = values = _Values(leaf, len(self.choices) + len(self.bounded))
                self.bounded += tuple(values.bounded.ravel().tolist())
        if not self.choices and not self.bounded:
            raise InputError(f"The action space {space} is empty, so there is nothing to learn.")

    def decode(self, row: Array) -> Any:
        """The action that `row` stands for, clipped to its bounds."""
        return self._assemble(self.space, (), row)

    def _assemble(self, space: Any, path: Path, row: Array) -> Any:
        if path in self._parts:
            return self._parts[path].decode(row)
        if isinstance(space, spaces.Dict):
            return {key: self._assemble(part, (*path, key), row) for key, part in space.items()}
        return tuple(self._assemble(part, (*path, i), row) for i, part in enumerate(space))

    def flatten_mask(self, mask: Any) -> Array:
        """One flag for each option of each choice. `None`, here or for a part, allows all.

        `mask` is that flat array already, or it is nested as the action space is.
        """
        nested = isinstance(mask, Mapping | tuple) and () not in self._parts
        flat = np.concatenate(list(self._part_masks(mask))) if nested else _flags(mask)
        if mask is None:
            return np.ones(sum(self.choices), bool)
        if flat.size != sum(self.choices):
            raise InputError(
                f"The action mask has {flat.size} entries, but {self.space} needs "
                f"{sum(self.choices)}: one for each option of each discrete choice."
            )
        if not np.logical_or.reduceat(flat, np.cumsum((0, *self.choices[:-1]))).all():
            raise InputError("The action mask allows no action. End the episode there instead.")
        return flat

    def _part_masks(self, mask: Any) -> Iterator[Array]:
        for path, part in self._parts.items():
            if isinstance(part, _Choices):
                try:
                    own = pick(mask, path)
                except (LookupError, TypeError):
                    own = None
                yield np.ones(sum(part.sizes), bool) if own is None else _flags(own)


def _flags(mask: Any) -> Array:
    if isinstance(mask, list | tuple) and mask and not np.isscalar(mask[0]):
        return np.concatenate([_flags(part) for part in mask])
    return np.asarray(mask, bool).ravel()
