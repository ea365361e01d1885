"""Many rollouts in little memory: each frame of a stack is stored once."""

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec, input_key
from coach.memories.fragments import Rollout
from coach.memories.stacks import side_by_side
from coach.state import Stateful


class RolloutArchive(Stateful):
    """Keeps the given fields of rollouts, and puts stacks together again on request."""

    checkpoint_fields = {"frames": "_frames", "newest": "_newest", "starts": "_starts"}

    def __init__(self, env_spec: EnvironmentSpec) -> None:
        self._stacks = {input_key(name): part.stack for name, part in env_spec.inputs.items()}
        self._frames: list[Arrays] = []
        self._newest: list[Arrays] = []
        """For each rollout and stacked input: where each step's newest frame lies."""
        self._starts = [0]

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def rollouts(self) -> int:
        return len(self._frames)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for part in self._frames + self._newest for array in part.values())

    def add(self, rollout: Rollout, fields: Arrays) -> None:
        """Store `fields`, which have a row for each step of `rollout`."""
        frames, newest = dict(fields), {}
        fragments = np.repeat(np.arange(len(rollout.lengths)), rollout.lengths)
        for key, stack in self._stacks.items():
            if stack > 1:
                # A fragment's first step brings its whole stack, and each later one a frame.
                newest[key] = np.arange(len(rollout)) + (stack - 1) * (fragments + 1)
                *older, latest = np.split(fields[key], stack, axis=-1)
                frames[key] = np.empty((newest[key][-1] + 1, *latest.shape[1:]), latest.dtype)
                frames[key][newest[key]] = latest
                firsts = np.flatnonzero(rollout.times == 0)
                for age, frame in enumerate(reversed(older), start=1):
                    frames[key][newest[key][firsts] - age] = frame[firsts]
        self._frames.append(frames)
        self._newest.append(newest)
        self._starts.append(len(self) + len(rollout))

    def scale(self, key: str, factor: float) -> None:
        """Multiply one field of every stored step."""
        for fields in self._frames:
            fields[key] = fields[key] * np.float32(factor)

    def __getitem__(self, rows: Array) -> Arrays:
        """These steps, counted over all rollouts."""
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        found: Arrays = {}
        for owner in np.unique(owners):
            places = np.flatnonzero(owners == owner)
            for key, values in self._read(owner, rows[places] - self._starts[owner]).items():
                if key not in found:
                    found[key] = np.empty((len(rows), *values.shape[1:]), values.dtype)
                found[key][places] = values
        return found

    def _read(self, rollout: int, rows: Array) -> Arrays:
        newest, read = self._newest[rollout], {}
        for key, array in self._frames[rollout].items():
            if key in newest:
                ages = np.arange(self._stacks[key])[::-1, np.newaxis]
                read[key] = side_by_side(array[newest[key][rows] - ages])
            else:
                read[key] = array[rows]
        return read
