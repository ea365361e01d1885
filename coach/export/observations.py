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


class ObservationGraph:
    """Preprocesses one array of the observation, and stacks its frames.

    Args:
        port: the file's input for this array.
        space: the array's space.
        part: the network's input that it becomes.
        env: the preset's environment parameters.
        interpolation: the name of the filter that resizes an image.
    """

    def __init__(
        self, port: Port, space: Any, part: Input, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.port = port
        self._space = space
        self._part = part
        image_size = part.shape[:-1]  # empty for a vector
        channels = part.shape[-1]
        self._frame_channels = channels // part.stack
        self.image = ImageGraph(port.shape, part, env, interpolation) if image_size else None
        self.state_size = math.prod(image_size) * (channels - self._frame_channels)
        """How many numbers hold the earlier frames of the stack."""

    def __call__(self, raw: Tensor, earlier: Tensor, started: Tensor) -> tuple[Tensor, Tensor]:
        """Return the network's input, and the frames to keep for the next step.

        Args:
            raw: [B, ...] the observation.
            earlier: [B, state_size] the frames that the last step kept.
            started: [B, 1] false at an episode's first step, whose frame fills the stack.
        """
        frame = self._frame(raw)
        if not self.state_size:
            return tf.cast(frame, self._part.dtype), earlier
        repeated = tf.concat([frame] * (self._part.stack - 1), axis=-1)
        earlier = tf.where(started, earlier, tf.reshape(repeated, [-1, self.state_size]))
        stack = tf.concat([tf.reshape(earlier, [-1, *repeated.shape[1:]]), frame], axis=-1)
        kept = tf.reshape(stack[..., self._frame_channels :], [-1, self.state_size])
        return tf.cast(stack, self._part.dtype), kept

    def _frame(self, raw: Tensor) -> Tensor:
        """Convert the raw array to one frame in float32."""
        if self.image:
            return self.image(tf.cast(raw, tf.float32))
        if isinstance(self._space, spaces.Box | spaces.MultiBinary):
            return tf.reshape(tf.cast(raw, tf.float32), [-1, math.prod(self.port.shape)])
        return self._one_hot(raw)

    def _one_hot(self, raw: Tensor) -> Tensor:
        """Encode each entry of a Discrete or MultiDiscrete as one-hot, side by side."""
        space = self._space
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(int)
        # Column c of the result is 1 if entry `entries[c]` of the observation is `values[c]`.
        entries = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        options = np.concatenate([np.arange(count) for count in counts])
        values = (options + np.ravel(space.start)[entries]).astype(np.int64)
        flat = tf.reshape(tf.cast(raw, tf.int64), [-1, len(counts)])
        return tf.cast(tf.gather(flat, entries, axis=1) == values, tf.float32)
