"""Bringing inputs to the scale of a network. It happens inside the graph, and is saved with it."""

from collections.abc import Iterable

import numpy as np

from coach.backend import Tensor, Tensors, keras, tf
from coach.env_spec import STATE, Array, Arrays, Input, input_key
from coach.networks.input_kinds import may_hold_codes
from coach.parameters import AgentParameters, Preset
from coach.statistics import RunningMoments

NORMALIZED_LIMIT = 5.0


class PixelScaler(keras.layers.Layer):  # type: ignore[misc]
    """Turns uint8 pixels into floats, inside the graph, and perhaps adds frame differences.

    Args:
        logarithmic: use log(1 + x) / 2, which keeps small codes apart and 255 below 3.
    """

    def __init__(
        self, part: Input, agent: AgentParameters, dtype: str, *, logarithmic: bool = False
    ) -> None:
        super().__init__(dtype=dtype)
        self._logarithmic = logarithmic
        self._offset = 127.5 if not logarithmic and agent.center_pixels else 0.0
        self._factor = 0.5 if logarithmic else 1 / agent.input_rescaler
        subtracts = part.stack > 1 and agent.frame_differences
        self._frame_channels = part.shape[-1] // part.stack if subtracts else 0

    def call(self, pixels: Tensor) -> Tensor:
        x = tf.cast(pixels, self.compute_dtype) - self._offset
        if self._logarithmic:
            x = tf.math.log(1 + x)
        if self._frame_channels:
            x = tf.concat(
                [x, x[..., : -self._frame_channels] - x[..., self._frame_channels :]], axis=-1
            )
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
        if not self.trainable:  # it is frozen
            return
        moments = RunningMoments.from_array(np.asarray(self.moments))
        moments.merge(batch)
        self.moments.assign(moments.to_array())

    def call(self, x: Tensor) -> Tensor:
        mean, variance, _ = tf.unstack(tf.cast(self.moments.value, tf.float32))
        scaled = (x - mean) * tf.math.rsqrt(variance + 1e-8)
        return tf.clip_by_value(scaled, -NORMALIZED_LIMIT, NORMALIZED_LIMIT)


def scaled_shape(part: Input, agent: AgentParameters) -> tuple[int, ...]:
    """The shape of an input after its scaler, which may add frame differences."""
    *grid, channels = part.shape
    if part.dtype == "uint8" and part.stack > 1 and agent.frame_differences:
        channels += channels - channels // part.stack
    return (*grid, channels)


def make_scaler(name: str, part: Input, preset: Preset, dtype: str) -> keras.layers.Layer:
    """The layer that scales one part of the observation."""
    if part.dtype == "uint8":
        logarithmic = may_hold_codes(name, part, preset.agent)
        return PixelScaler(part, preset.agent, dtype, logarithmic=logarithmic)
    return Normalizer(part.shape) if preset.env.normalize_observation else keras.layers.Identity()


class InputReader:
    """How a network reads its inputs: it scales the observation, and finds the LSTM's state."""

    def __init__(self, inputs: dict[str, Input], preset: Preset, dtype: str) -> None:
        self.scalers = {
            name: make_scaler(name, part, preset, dtype) for name, part in inputs.items()
        }
        self.normalizes = any(isinstance(each, Normalizer) for each in self.scalers.values())
        self.state_key = STATE
        """A target network reads `TARGET_STATE` instead, where a batch has it."""

    def scaled(self, observations: Tensors, names: Iterable[str]) -> list[Tensor]:
        """These parts of the observation, at the scale of a network."""
        return [self.scalers[name](observations[input_key(name)]) for name in names]

    def recurrent_state(self, observations: Tensors) -> Tensor:
        return observations[self.state_key if self.state_key in observations else STATE]

    def observe(self, observations: Arrays) -> None:
        """Update the running statistics of `env.normalize_observation`."""
        for name, scaler in self.scalers.items():
            if isinstance(scaler, Normalizer):
                scaler.observe(observations[input_key(name)])
