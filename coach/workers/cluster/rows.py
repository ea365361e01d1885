"""A worker's rows of the buffers as bytes, for a learner that shares no memory with it."""

from collections.abc import Iterator

import numpy as np

from coach.env_spec import Array, EnvironmentSpec, input_key
from coach.workers.shared_buffers import SharedBuffers


class RowCodec:
    """Packs a worker's rows on one side of the network, and unpacks them on the other.

    Each side has one, over its own buffers. A step sends only the newest frame of a stack, and the
    first frame of any new episode, since the learner already has the others.
    """

    def __init__(self, env_spec: EnvironmentSpec, buffers: SharedBuffers, rows: slice) -> None:
        buffers = buffers.part(range(rows.start, rows.stop))
        self._buffers = buffers
        self._stacks = {input_key(name): part.stack for name, part in env_spec.inputs.items()}
        self._actions = buffers.acting, buffers.actions
        self._results = buffers.rewards, buffers.terminated, buffers.done, buffers.info

    def pack_actions(self) -> bytes:
        return _pack(*self._actions)

    def unpack_actions(self, message: bytes) -> None:
        _MessageReader(message).fill(*self._actions)

    def pack_observations(self) -> bytes:
        return _pack(*self._buffers.observations.values())

    def unpack_observations(self, message: bytes) -> None:
        _MessageReader(message).fill(*self._buffers.observations.values())

    def pack_step(self) -> bytes:
        buffers = self._buffers
        frames = []
        for key, slot, width in self._written():
            if buffers.done[slot]:
                frames.append(buffers.last_observations[key][slot, ..., -width:])
            frames.append(buffers.observations[key][slot, ..., -width:])
        return _pack(*self._results, *frames)

    def unpack_step(self, message: bytes) -> None:
        buffers = self._buffers
        reader = _MessageReader(message)
        reader.fill(*self._results)
        for key, slot, width in self._written():
            stack = buffers.observations[key][slot]
            newest = stack[..., -width:]
            count = stack.shape[-1] // width
            if count > 1:
                # Drop the oldest frame with one flat shift. Values that cross into the previous
                # pixel land where the newest frame is written next.
                flat = stack.reshape(-1)
                flat[:-width] = flat[width:]
            reader.fill(newest)
            if buffers.done[slot]:
                buffers.last_observations[key][slot] = stack
                reader.fill(newest)
                stack[:] = np.tile(newest, count)

    def _written(self) -> Iterator[tuple[str, int, int]]:
        """The key, slot and width of each frame that a step has written."""
        slots = self._buffers.acting.nonzero()[0].tolist()
        for key, array in self._buffers.observations.items():
            width = array.shape[-1] // self._stacks.get(key, 1)
            yield from ((key, slot, width) for slot in slots)


def _pack(*arrays: Array) -> bytes:
    return b"".join([np.ascontiguousarray(array).data for array in arrays])


class _MessageReader:
    """Copies a message, piece by piece, into arrays of known shapes."""

    def __init__(self, message: bytes) -> None:
        self._message = message
        self._offset = 0

    def fill(self, *arrays: Array) -> None:
        for array in arrays:
            array[...] = np.ndarray(array.shape, array.dtype, self._message, self._offset)
            self._offset += array.nbytes
