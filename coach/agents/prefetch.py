"""Drawing the next batch on the CPU while a GPU is busy with this one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from coach.env_spec import Arrays
from coach.state import Stateful

Result = TypeVar("Result")


class Prefetcher(Stateful):
    """The drawing starts and ends within `use`, so nothing writes to the replay meanwhile, and a
    seeded run still repeats."""

    checkpoint_fields = {"ahead": "_ahead", "updates": "_updates"}

    def __init__(self, draw: Callable[[int], Arrays], *, is_on: bool) -> None:
        """`draw` gives the batch for so many updates, which may be empty."""
        self._draw = draw
        self._thread = ThreadPoolExecutor(1, "prefetch") if is_on else None
        self._ahead: Arrays = {}
        self._updates = 0

    def use(self, updates: int, learn: Callable[[Arrays], Result]) -> Result | None:
        """`learn` may not touch the replay, or the agent's random stream."""
        batch = (self._ahead if self._updates == updates else {}) or self._draw(updates)
        self._ahead = {}
        if not batch:
            return None
        if not self._thread:
            return learn(batch)
        ahead = self._thread.submit(self._draw, updates)
        try:
            return learn(batch)
        finally:
            self._ahead, self._updates = ahead.result(), updates
