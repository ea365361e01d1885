"""A worker's rows of the buffers as bytes, for a learner that shares no memory with it."""

from collections.abc import Iterator

import numpy as np

from coach.env_spec import Array, EnvironmentSpec, input_key
from coach.workers.shared_buffers import SharedBuffers


class RowCodec:
    """Each side has one, over its own copy. What one side packs, the other unpacks.

    A step sends only the newest frame of a stack, and any new episode's first: the rest is there.
    """

    def __init__(self, env_spec: EnvironmentSpec, buffers: SharedBuffers, rows: slice) -> None:
        self._buffers = buffers = buffers.part(range(rows.start, rows.stop))
        self._stacks = {input_key(name): part.stack for name, part in env_spec.inputs.items()}
        self._actions = buffers.acting, buffers.actions
        self._results = buffers.rewards, buffers.terminated, buffers.done, buffers.info

    def pack_actions(self) -> bytes:
        return _pack(*self._actions)

    def unpack_actions(self, message: bytes) -> None:
        _Reader(message).fill(*self._actions)

    def pack_observations(self) -> bytes:
        return _pack(*self._buffers.observations.values())

    def unpack_observations(self, message: bytes) -> None:
        _Reader(message).fill(*self._buffers.observations.values())

    def pack_step(self) -> bytes:
        buffers, frames = self._buffers, []
        for key, slot, width in self._written():
            if buffers.done[slot]:
                frames.append(buffers.last_observations[key][slot, ..., -width:])
            frames.append(buffers.observations[key][slot, ..., -width:])
        return _pack(*self._results, *frames)

    def unpack_step(self, message: bytes) -> None:
        buffers, reader = self._buffers, _Reader(message)
        reader.fill(*self._results)
        for key, slot, width in self._written():
            stack = buffers.observations[key][slot]
            newest, count = stack[..., -width:], stack.shape[-1] // width
            if count > 1:  # what crosses into the previous pixel lands where the new frame goes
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


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._message, self._offset = message, 0

    def fill(self, *arrays: Array) -> None:
        for array in arrays:
            array[...] = np.ndarray(array.shape, array.dtype, self._message, self._offset)
            self._offset += array.nbytes
