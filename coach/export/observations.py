"""The `Preprocessor` as tensor operations: from raw observations to a network's inputs."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.backend import Tensor, tf
from coach.env_spec import Input
from coach.export.images import ImageGraph
from coach.export.signature import Port
from coach.parameters import EnvironmentParameters


class PartGraph:
    """One array of the observation."""

    def __init__(
        self, port: Port, space: Any, part: Input, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.port, self._space, self._part = port, space, part
        *self._grid, channels = part.shape
        self._width = channels // part.stack
        self.image = ImageGraph(port.shape, part, env, interpolation) if self._grid else None
        self.state_size = math.prod(self._grid) * (channels - self._width)
        """Of the earlier frames that the next step needs."""

    def __call__(self, raw: Tensor, earlier: Tensor, started: Tensor) -> tuple[Tensor, Tensor]:
        """The network's input, and what to keep of it.

        Args:
            raw: [B, ...] the observation.
            earlier: [B, state_size] what was kept.
            started: [B, 1] false at an episode's first step, whose frame fills the stack.
        """
        stack = frame = self._frame(raw)
        if self.state_size:
            repeated = tf.concat([frame] * (self._part.stack - 1), axis=-1)
            earlier = tf.where(started, earlier, tf.reshape(repeated, [-1, self.state_size]))
            stack = tf.concat([tf.reshape(earlier, [-1, *repeated.shape[1:]]), frame], axis=-1)
            earlier = tf.reshape(stack[..., self._width :], [-1, self.state_size])
        return tf.cast(stack, self._part.dtype), earlier

    def _frame(self, raw: Tensor) -> Tensor:
        if self.image:
            return self.image(tf.cast(raw, tf.float32))
        size, space = math.prod(self.port.shape), self._space
        if isinstance(space, spaces.Box | spaces.MultiBinary):
            return tf.reshape(tf.cast(raw, tf.float32), [-1, size])
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(int)
        owners = np.repeat(np.arange(size, dtype=np.int32), counts)
        values = np.concatenate(list(map(np.arange, counts))) + np.ravel(space.start)[owners]
        flat = tf.reshape(tf.cast(raw, tf.int64), [-1, size])
        return tf.cast(tf.gather(flat, owners, axis=1) == values.astype(np.int64), tf.float32)
