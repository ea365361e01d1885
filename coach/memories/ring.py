"""Rows in preallocated arrays, of which the newest replace the oldest."""

import numpy as np

from coach.memories.priorities import SumTree
from coach.problem import Array, Arrays

_LEAST_SIZE = 1024
_ROWS_MOVED_AT_ONCE = 1024


class Ring:
    """Each row has an id, counted from 0 and never used again. Those from `oldest` on are held.

    The system backs an array with memory only where it is written. So a ring that `grows` turns
    within the start of its arrays, and doubles that stretch whenever the rows fill it.
    """

    def __init__(self, capacity: int, *, grows: bool, prioritized: bool) -> None:
        doublings = max(0, (capacity // _LEAST_SIZE).bit_length() - 1) if grows else 0
        self._size = capacity >> doublings
        self.capacity = self._size << doublings
        self.oldest = self.end = 0
        self.offered = 0
        """How many rows may be drawn."""
        self.has_overflowed = False
        self._arrays: Arrays = {"offered": np.zeros(self.capacity, bool)}
        self._priorities = SumTree(self.capacity) if prioritized else None
        self._top_priority = 1.0

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    @property
    def row_bytes(self) -> int:
        return sum(array[:1].nbytes for array in self._arrays.values())

    def read(self, key: str, ids: Array) -> Array:
        return self._arrays[key].take(ids % self._size, axis=0)

    def write(self, ids: Array, fields: Arrays) -> None:
        """Ids that are no longer held are passed over."""
        if ids.size and ids.min() < self.oldest:
            held = ids >= self.oldest
            ids, fields = ids[held], {key: values[held] for key, values in fields.items()}
        places = ids % self._size
        for key, values in fields.items():
            if key not in self._arrays:
                self._arrays[key] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            self._arrays[key][places] = values

    def append(self, count: int) -> Array:
        """The ids of new rows."""
        while self.end + count - self.oldest > self._size < self.capacity:
            self._double()
        self.has_overflowed |= self.end + count - self.oldest > self._size
        self.drop_before(self.end + count - self._size)
        self.end += count
        return np.arange(self.end - count, self.end)

    def drop_before(self, oldest: int) -> None:
        if oldest > self.oldest:
            self.withdraw(np.arange(self.oldest, min(oldest, self.end)))
            self.oldest = oldest

    def _double(self) -> None:
        ids = np.arange(self.oldest, self.end)
        moving = ids[ids // self._size % 2 == 1] % self._size
        for at in range(0, len(moving), _ROWS_MOVED_AT_ONCE):
            places = moving[at : at + _ROWS_MOVED_AT_ONCE]
            for array in self._arrays.values():
                array[places + self._size] = array[places]
        self._arrays["offered"][moving] = False
        if self._priorities:
            self._priorities[moving + self._size] = self._priorities[moving]
            self._priorities[moving] = 0.0
        self._size *= 2

    # Drawing

    def offer(self, ids: Array) -> None:
        """Let these rows be drawn, at the highest priority so far."""
        places = ids[ids >= self.oldest] % self._size
        self._arrays["offered"][places] = True
        self.offered += len(places)
        if self._priorities:
            self._priorities[places] = self._top_priority

    def withdraw(self, ids: Array) -> None:
        """`ids` must be held, and each be named once."""
        places = ids % self._size
        self.offered -= int(self._arrays["offered"][places].sum())
        self._arrays["offered"][places] = False
        if self._priorities:
            self._priorities[places] = 0.0

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """About `count` offered rows, with replacement. Perhaps fewer, or even none."""
        if self._priorities:
            places = self._priorities.draw(count, random)
            return np.asarray(self.oldest + (places - self.oldest) % self._size)
        tries = min(count * (self.end - self.oldest) // self.offered * 5 // 4 + 1, 1 << 20)
        ids = random.integers(self.oldest, self.end, tries)
        offered: Array = ids[self.read("offered", ids)]
        return offered

    def priorities(self, ids: Array) -> Array:
        assert self._priorities
        return self._priorities[ids % self._size]

    def prioritize(self, ids: Array, priorities: Array) -> None:
        """`priorities` are above 0."""
        assert self._priorities
        kept = (ids >= self.oldest) & self.read("offered", ids)
        self._priorities[ids[kept] % self._size] = priorities[kept]
        self._top_priority = max(self._top_priority, float(priorities.max()))
