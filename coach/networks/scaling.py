"""Bringing inputs to the scale of a network. It happens inside the graph, and is saved with it."""

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.env_spec import Array, Input
from coach.parameters import AgentParameters, Preset
from coach.statistics import RunningMoments

NORMALIZED_LIMIT = 5.0


class PixelScaler(keras.layers.Layer):  # type: ignore[misc]
    """Frames stay uint8 up to here."""

    def __init__(self, part: Input, agent: AgentParameters, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self._offset, self._factor = 127.5 if agent.center_pixels else 0.0, 1 / agent.input_rescaler
        subtracts = part.stack > 1 and agent.frame_differences
        self._frame = part.shape[-1] // part.stack if subtracts else 0

    def call(self, pixels: Tensor) -> Tensor:
        x = tf.cast(pixels, self.compute_dtype) - self._offset
        if self._frame:
            x = tf.concat([x, x[..., : -self._frame] - x[..., self._frame :]], axis=-1)
        return x * self._factor


class Normalizer(keras.layers.Layer):  # type: ignore[misc]
    """Standardises by running moments. Only `observe` changes them, so evaluation cannot."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(dtype="float32")
        start = RunningMoments(shape).to_array()
        self.moments = self.add_weight(
            start.shape, "zeros", "float64", trainable=False, autocast=False
        )
        self.moments.assign(start)

    def observe(self, batch: Array) -> None:
        moments = RunningMoments.from_array(np.asarray(self.moments))
        moments.merge(batch)
        self.moments.assign(moments.to_array())

    def call(self, x: Tensor) -> Tensor:
        mean, variance, _ = tf.unstack(tf.cast(self.moments.value, tf.float32))
        scaled = (x - mean) * tf.math.rsqrt(variance + 1e-8)
        return tf.clip_by_value(scaled, -NORMALIZED_LIMIT, NORMALIZED_LIMIT)


def make_scaler(part: Input, preset: Preset, dtype: str) -> keras.layers.Layer:
    if part.dtype == "uint8":
        return PixelScaler(part, preset.agent, dtype)
    return Normalizer(part.shape) if preset.env.normalize_observation else keras.layers.Identity()
