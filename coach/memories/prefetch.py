"""Sampling the next batch on the CPU while a GPU is busy with this one."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from coach.env_spec import Arrays
from coach.state import Stateful


class Prefetcher(Stateful):
    """Samples one batch ahead in a thread, from a random stream of its own.

    The replay may not be written between `next` and `wait`, so that a seeded run still repeats.

    Args:
        sample: gives the arrays for so many updates, or none.
    """

    checkpoint_fields = {"ahead": "_ahead", "updates": "_updates", "random": "_random"}

    def __init__(self, sample: Callable[[int, np.random.Generator], Arrays], seed: int) -> None:
        self._sample = sample
        self._random = np.random.default_rng(seed)
        self._thread = ThreadPoolExecutor(1, "prefetch")
        self._pending: Future[Arrays] | None = None
        self._ahead: Arrays = {}
        self._updates = 0
        """How many updates `_ahead` is for."""

    def next(self, updates: int) -> Arrays:
        """Return a batch for so many updates, and start to sample another such."""
        is_ready = self._ahead and self._updates == updates
        batch = self._ahead if is_ready else self._sample(updates, self._random)
        self._ahead = {}
        if batch:
            self._updates = updates
            self._pending = self._thread.submit(self._sample, updates, self._random)
        return batch

    def wait(self) -> None:
        """Wait until the thread has left the replay."""
        pending, self._pending = self._pending, None
        if pending is not None:
            self._ahead = pending.result()
