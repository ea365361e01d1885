"""The `ActionCodec` as tensor operations: from rows of numbers to the environment's actions."""

import math

import numpy as np
from gymnasium import spaces

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array
from coach.export.signature import ports_of
from coach.preprocessing.actions import BoxCodec
from coach.preprocessing.spaces import Space, leaves

_MAX_OFFSET = 2.0**62
"""The largest distance from the middle of a range of integers, so that the sum fits an int64."""


def decode(space: Space, rows: Tensor) -> Tensors:
    """Convert [B, action_size] rows to the arrays of the action, by the names of their outputs.

    A row holds the discrete choices first, and then the continuous values.
    """
    discrete = []
    continuous = []
    for port, (_, leaf) in zip(ports_of(space, "action"), leaves(space, "action"), strict=True):
        if isinstance(leaf, spaces.Box):
            continuous.append((port, leaf))
        else:
            discrete.append((port, leaf))

    actions = {}
    start = 0
    for port, part in [*discrete, *continuous]:
        end = start + math.prod(port.shape)
        columns = rows[:, start:end]
        if isinstance(part, spaces.Box):
            flat = _scale_to_box(part, columns)
        else:
            first_options = np.ravel(getattr(part, "start", 0))  # MultiBinary has no start
            flat = tf.cast(columns, tf.int64) + first_options.astype(np.int64)
        actions[port.name] = tf.cast(tf.reshape(flat, [-1, *port.shape]), port.dtype)
        start = end
    return actions


def _scale_to_box(box: spaces.Box, columns: Tensor) -> Tensor:
    """Scale values from ±1 to the bounds of a Box, and round them if it holds integers.

    The arithmetic is in float32, which every runtime has. The result is never past a bound.
    """
    codec = BoxCodec(box, 0)
    low = np.ravel(codec.low)
    high = np.ravel(codec.high)
    centre = np.ravel(codec.centre)
    half_range = np.ravel(codec.half_range)
    if not codec.whole:
        return _clip(np.float32(centre) + np.float32(half_range) * columns, low, high)

    # A float32 cannot hold large integers, so compute an offset from a base, and add that as an
    # int64. The base is even, so that halves round as they would without it.
    base = 2 * np.floor(centre / 2)
    offsets = tf.round(np.float32(centre - base) + np.float32(half_range) * columns)
    lowest = np.maximum(low - base, -_MAX_OFFSET)
    highest = np.minimum(high - base, _MAX_OFFSET)
    return tf.cast(_clip(offsets, lowest, highest), tf.int64) + base.astype(np.int64)


def _clip(values: Tensor, low: Array, high: Array) -> Tensor:
    """Clip float32 values to float64 bounds, which are rounded inwards."""
    inner_low = _round_up_to_float32(low)
    inner_high = -_round_up_to_float32(-high)
    return tf.minimum(tf.maximum(values, inner_low), inner_high)


def _round_up_to_float32(bounds: Array) -> Array:
    """Return the lowest finite float32 that is not below each bound."""
    limit = np.finfo(np.float32).max
    nearest = np.clip(bounds, -limit, limit).astype(np.float32)
    return np.where(nearest < bounds, np.nextafter(nearest, limit), nearest)
