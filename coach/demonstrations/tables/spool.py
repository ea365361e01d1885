"""Grouping any number of records by their episode, on disk, in little memory."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from coach.env_spec import Array

BUCKET_BYTES = 2**23


class Spool:
    """Records are appended to one file, and then dealt into buckets of whole episodes in another.

    Args:
        arrived, dealt: two empty temporary files.
    """

    def __init__(self, arrived: IO[bytes], dealt: IO[bytes]) -> None:
        self._arrived = arrived
        self._dealt = dealt
        self.lengths = np.zeros(0, np.int64)
        """The records of each episode."""
        self.dtype: np.dtype[np.void]

    def add(self, records: Array) -> None:
        """Append records, whose `'episode'` counts from 0 with no number left out."""
        if not self.lengths.size:
            self.dtype = records.dtype
        self._arrived.write(records.astype(self.dtype, copy=False).tobytes())
        counts = np.bincount(records["episode"], minlength=len(self.lengths))
        counts[: len(self.lengths)] += self.lengths
        self.lengths = counts

    def episodes(self) -> Iterator[Array]:
        """Yield the records of each episode, in the order in which they were added."""
        size = self.dtype.itemsize
        starts = np.cumsum(self.lengths) - self.lengths
        _, firsts, buckets = np.unique(
            starts * size // BUCKET_BYTES, return_index=True, return_inverse=True
        )
        self._deal(buckets, starts[firsts] * size)
        self._dealt.seek(0)
        for count in np.add.reduceat(self.lengths, firsts).tolist():
            records = np.frombuffer(self._dealt.read(count * size), self.dtype)
            yield from _grouped(records, records["episode"])

    def _deal(self, buckets: Array, offsets: Array) -> None:
        """Copy each record to its episode's bucket. `offsets` says where each bucket begins."""
        self._arrived.seek(0)
        block_bytes = (BUCKET_BYTES // self.dtype.itemsize + 1) * self.dtype.itemsize
        while block := self._arrived.read(block_bytes):
            records = np.frombuffer(block, self.dtype)
            for group in _grouped(records, buckets[records["episode"]]):
                bucket = buckets[group["episode"][0]]
                self._dealt.seek(offsets[bucket])
                offsets[bucket] += self._dealt.write(group.tobytes())
        self._arrived.truncate(0)


def _grouped(records: Array, keys: Array) -> list[Array]:
    """The records of each key, in their order."""
    order = np.argsort(keys, kind="stable")
    return np.split(records.take(order), np.flatnonzero(np.diff(keys[order])) + 1)
