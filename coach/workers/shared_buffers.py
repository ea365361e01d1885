"""The arrays that workers and the learner share, with a row for each environment."""

import copy
import mmap
import os
from typing import Any, Self

import numpy as np

from coach.env_spec import AUTOPILOT_ACTION, Array, Arrays, EnvironmentSpec, select

_ALIGNMENT = 64

_RowLayout = tuple[tuple[int, ...], Any]
"""The shape and dtype of one environment's row of an array."""


class SharedBuffers:
    """The actions, observations and rewards of N environments, in one block of memory.

    The learner writes `actions` and `acting`. Each worker writes the rest of its own rows.

    Args:
        env_spec: gives the shapes and dtypes.
        count: N, the number of environments.
        descriptor: an open file to map. Every process builds the same layout over it. The file has
            no name, so no crash can leave it behind. Without one, the memory is this process's.
    """

    def __init__(
        self, env_spec: EnvironmentSpec, count: int, descriptor: int | None = None
    ) -> None:
        blank = env_spec.blank_observations(1)
        if env_spec.has_autopilot_labels:
            blank[AUTOPILOT_ACTION] = np.zeros((1, env_spec.action_size), np.float32)
        layout: dict[str, _RowLayout] = {
            "actions": ((env_spec.action_size,), np.float32),
            "acting": ((), np.bool_),
            "rewards": ((), np.float64),
            "terminated": ((), np.bool_),
            "done": ((), np.bool_),
            "info": ((len(env_spec.info_keys),), np.float32),
        }
        for key, array in blank.items():
            layout[f"current/{key}"] = layout[f"last/{key}"] = (array.shape[1:], array.dtype)
        arrays = _allocate(layout, count, descriptor)

        self.actions = arrays["actions"]
        """[N, action_size] what to do, where `acting`."""
        self.acting = arrays["acting"]
        """[N] which environments have been sent an action whose result is not yet received."""
        self.observations: Arrays = {key: arrays[f"current/{key}"] for key in blank}
        """[N, ...] the current observations: where `done`, the first of the new episode."""
        self.last_observations: Arrays = {key: arrays[f"last/{key}"] for key in blank}
        """[N, ...] where `done`, the last observation of the episode that has ended."""
        self.rewards = arrays["rewards"]
        self.terminated = arrays["terminated"]
        self.done = arrays["done"]
        self.info = arrays["info"]
        """[N, K] the last step's `info` entry for each of `env_spec.info_keys`."""

    def part(self, envs: range) -> Self:
        """Return a view of these environments' rows."""
        rows = slice(envs.start, envs.stop)
        part = copy.copy(self)
        for name, whole in vars(self).items():
            setattr(part, name, select(whole, rows) if isinstance(whole, dict) else whole[rows])
        return part


def _allocate(layout: dict[str, _RowLayout], count: int, descriptor: int | None) -> Arrays:
    """Lay out arrays of `count` rows one after another, each on a cache line of its own."""
    offsets = {}
    total = 0
    for name, (shape, dtype) in layout.items():
        offsets[name] = total
        total += count * np.empty(shape, dtype).nbytes
        total += -total % _ALIGNMENT
    if descriptor is None:
        memory = mmap.mmap(-1, total)
    else:
        os.ftruncate(descriptor, total)
        memory = mmap.mmap(descriptor, total)
    arrays: dict[str, Array] = {}
    for name, (shape, dtype) in layout.items():
        arrays[name] = np.ndarray((count, *shape), dtype, memory, offsets[name])
    return arrays
