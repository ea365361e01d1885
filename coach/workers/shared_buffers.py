"""The arrays that workers and the learner share, with a row for each environment."""

import copy
import mmap
import os
from typing import Any

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec, select

_ALIGNMENT = 64


class SharedBuffers:
    """The learner writes `actions` and `acting`. A worker writes the rest of its own rows.

    Every side builds the same layout over the same open file, which has no name, so that no crash
    can leave it behind. Without a file the buffers is plain memory.
    """

    def __init__(
        self, env_spec: EnvironmentSpec, count: int, descriptor: int | None = None
    ) -> None:
        blank = env_spec.blank_observations(1)
        rows: list[tuple[tuple[int, ...], Any]] = [
            *((array.shape[1:], array.dtype) for array in [*blank.values()] * 2),
            ((env_spec.action_size,), np.float32),
            ((), np.float64),
            *[((), np.bool_)] * 3,
        ]
        sizes = [count * np.empty(shape, dtype).nbytes for shape, dtype in rows]
        offsets = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
        if descriptor is not None:
            os.ftruncate(descriptor, offsets[-1])
        memory = mmap.mmap(-1 if descriptor is None else descriptor, offsets[-1])
        arrays: list[Array] = [
            np.ndarray((count, *shape), dtype, memory, offset)
            for (shape, dtype), offset in zip(rows, offsets, strict=False)
        ]

        self.observations: Arrays = {key: arrays.pop(0) for key in blank}
        """What each environment's next action answers."""
        self.last_observations: Arrays = {key: arrays.pop(0) for key in blank}
        """Where `done`: the end of the episode before."""
        self.actions, self.rewards, self.acting, self.terminated, self.done = arrays

    def part(self, envs: range) -> "SharedBuffers":
        """A view of these rows."""
        part, rows = copy.copy(self), slice(envs.start, envs.stop)
        for name, whole in vars(self).items():
            setattr(part, name, select(whole, rows) if isinstance(whole, dict) else whole[rows])
        return part
