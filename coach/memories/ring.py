"""The circular buffer beneath a replay: the newest rows replace the oldest."""

from collections.abc import Iterable, Iterator

import numpy as np

from coach.env_spec import Array, Arrays
from coach.memories.priorities import SumTree
from coach.state import State, Stateful

VALID = "offered"
"""The field that marks the rows which may be sampled. Checkpoints have it under this key."""
_LEAST_SIZE = 1024
_ROWS_MOVED_AT_ONCE = 1024
_BYTES_IN_A_PIECE = 8 << 20


class Ring(Stateful):
    """A circular buffer of rows, with an array for each field.

    Each row has an id, counted from 0 and never used again. Those from `oldest` on are held.

    The system backs an array with memory only where it is written. So a ring that `grows` wraps
    around within the start of its arrays, and doubles that stretch whenever the rows fill it.
    """

    def __init__(self, capacity: int, *, grows: bool, prioritized: bool) -> None:
        doublings = max(0, (capacity // _LEAST_SIZE).bit_length() - 1) if grows else 0
        self._size = capacity >> doublings
        self.capacity = self._size << doublings
        self.oldest = self.end = 0
        self.num_valid = 0
        """How many rows may be sampled."""
        self.has_overflowed = False
        self._arrays: Arrays = {VALID: np.zeros(self.capacity, bool)}
        self._priorities = SumTree(self.capacity) if prioritized else None
        self._top_priority = 1.0

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    @property
    def row_bytes(self) -> int:
        return sum(array[:1].nbytes for array in self._arrays.values())

    def read(self, key: str, ids: Array) -> Array:
        return self._arrays[key].take(ids % self._size, axis=0)

    def read_all(self, keys: Iterable[str], ids: Array) -> Arrays:
        """Read these rows of several fields. A field that has never been written is left out."""
        places, arrays = ids % self._size, self._arrays
        return {key: arrays[key].take(places, axis=0) for key in keys if key in arrays}

    def write(self, ids: Array, fields: Arrays) -> None:
        """Set fields of these rows. Ids that are no longer held are passed over."""
        if self.oldest and np.count_nonzero(ids < self.oldest):
            held = ids >= self.oldest
            ids, fields = ids[held], {key: values[held] for key, values in fields.items()}
        places = ids % self._size
        for key, values in fields.items():
            if key not in self._arrays:
                self._arrays[key] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            self._arrays[key][places] = values

    def append(self, count: int) -> Array:
        """Add rows, dropping the oldest if need be, and return their ids."""
        while self.end + count - self.oldest > self._size < self.capacity:
            self._double()
        self.has_overflowed |= self.end + count - self.oldest > self._size
        self.drop_before(self.end + count - self._size)
        self.end += count
        return np.arange(self.end - count, self.end)

    def drop_before(self, oldest: int) -> None:
        if oldest > self.oldest:
            self.mark_invalid(np.arange(self.oldest, min(oldest, self.end)))
            self.oldest = oldest

    def _double(self) -> None:
        ids = np.arange(self.oldest, self.end)
        moving = ids[ids // self._size % 2 == 1] % self._size
        for at in range(0, len(moving), _ROWS_MOVED_AT_ONCE):
            places = moving[at : at + _ROWS_MOVED_AT_ONCE]
            for array in self._arrays.values():
                array[places + self._size] = array[places]
        self._arrays[VALID][moving] = False
        if self._priorities:
            self._priorities[moving + self._size] = self._priorities[moving]
            self._priorities[moving] = 0.0
        self._size *= 2

    # Sampling

    def mark_valid(self, ids: Array) -> None:
        """Let these rows be sampled, at the highest priority so far."""
        places = (ids[ids >= self.oldest] if self.oldest else ids) % self._size
        self._arrays[VALID][places] = True
        self.num_valid += len(places)
        if self._priorities:
            self._priorities[places] = self._top_priority

    def mark_invalid(self, ids: Array) -> None:
        """Stop sampling these rows. They must be held, and each be named once."""
        places = ids % self._size
        self.num_valid -= int(np.count_nonzero(self._arrays[VALID][places]))
        self._arrays[VALID][places] = False
        if self._priorities:
            self._priorities[places] = 0.0

    def sample(self, count: int, random: np.random.Generator) -> Array:
        """Sample about `count` valid rows, with replacement. Perhaps fewer, or even none."""
        if self._priorities:
            places = self._priorities.sample(count, random)
            return np.asarray(self.oldest + (places - self.oldest) % self._size)
        tries = min(count * (self.end - self.oldest) // self.num_valid * 5 // 4 + 1, 1 << 20)
        ids = (random.random(tries) * (self.end - self.oldest)).astype(np.int64) + self.oldest
        valid: Array = ids[self.read(VALID, ids)]
        return valid

    def priorities(self, ids: Array) -> Array:
        assert self._priorities
        return self._priorities[ids % self._size]

    def prioritize(self, ids: Array, priorities: Array) -> None:
        """Set the priorities, all above 0, of those of the rows that are still valid."""
        assert self._priorities
        kept = (ids >= self.oldest) & self.read(VALID, ids)
        self._priorities[ids[kept] % self._size] = priorities[kept]
        self._top_priority = max(self._top_priority, float(priorities.max()))

    # Checkpoints

    def state(self) -> State:
        """The rows, in pieces by id, so that most pieces are the same from save to save."""
        columns = {key: list(self._pieces(array)) for key, array in self._arrays.items()}
        ids = np.arange(self.oldest, self.end)
        return {
            "bounds": [self.oldest, self.end, self._size],
            "has_overflowed": self.has_overflowed,
            "columns": columns,
            "priorities": self.priorities(ids) if self._priorities else None,
            "top_priority": self._top_priority,
        }

    def _pieces(self, array: Array) -> Iterator[Array]:
        start, rows = self.oldest, max(1, _BYTES_IN_A_PIECE // max(array[:1].nbytes, 1))
        while start < self.end:
            place = start % self._size
            count = min(rows - start % rows, self._size - place, self.end - start)
            yield array[place : place + count]
            start += count

    def restore(self, state: State) -> None:
        """Take the newest of the saved rows that fit. The capacity may have changed."""
        first, self.end, size = state["bounds"]
        while self._size < min(size, self.capacity):
            self._size *= 2
        self.oldest = max(first, self.end - self._size)
        self.has_overflowed, self._top_priority = state["has_overflowed"], state["top_priority"]
        self._arrays = {VALID: np.zeros(self.capacity, bool)}
        for key, pieces in state["columns"].items():
            start = first
            for piece in map(np.asarray, pieces):
                self.write(np.arange(start, start + len(piece)), {key: piece})
                start += len(piece)
        self.num_valid = int(np.count_nonzero(self._arrays[VALID]))
        if self._priorities:
            ids, saved = np.arange(self.oldest, self.end), state["priorities"]
            known = 1.0 if saved is None else np.asarray(saved)[self.oldest - first :]
            self._priorities = SumTree(self.capacity)
            self._priorities[ids % self._size] = known * self.read(VALID, ids)
