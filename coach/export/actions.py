"""The `ActionCodec` as tensor operations: from rows of numbers to the environment's actions."""

import math

import numpy as np
from gymnasium import spaces

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array
from coach.export.signature import ports_of
from coach.preprocessing.actions import BoxCodec
from coach.preprocessing.spaces import Space, leaves

_FURTHEST = 2.0**62
"""From the middle of a range of integers, so that the sum stays an int64."""


def decode(space: Space, rows: Tensor) -> Tensors:
    """Each array of the action under its port's name. The choices come first in a row."""
    found = (leaf for _, leaf in leaves(space, "action"))
    parts = sorted(
        zip(ports_of(space, "action"), found, strict=True),
        key=lambda pair: isinstance(pair[1], spaces.Box),
    )
    actions, offset = {}, 0
    for port, leaf in parts:
        columns = rows[:, offset : (offset := offset + math.prod(port.shape))]
        if isinstance(leaf, spaces.Box):
            flat = _values(leaf, columns)
        else:
            flat = tf.cast(columns, tf.int64) + np.ravel(getattr(leaf, "start", 0)).astype(np.int64)
        actions[port.name] = tf.cast(tf.reshape(flat, [-1, *port.shape]), port.dtype)
    return actions


def _values(box: spaces.Box, columns: Tensor) -> Tensor:
    """In float32, which every runtime has, and yet never past a bound."""
    scale = BoxCodec(box, 0)
    low, high, centre, half_range = map(
        np.ravel, (scale.low, scale.high, scale.centre, scale.half_range)
    )
    if not scale.whole:
        values = np.float32(centre) + np.float32(half_range) * columns
        return tf.minimum(tf.maximum(values, _at_least(low)), -_at_least(-high))
    base = 2 * np.floor(centre / 2)  # even, so that halves round as they would without it
    offsets = tf.round(np.float32(centre - base) + np.float32(half_range) * columns)
    below, above = (np.minimum(room, _FURTHEST) for room in (base - low, high - base))
    offsets = tf.minimum(tf.maximum(offsets, _at_least(-below)), -_at_least(-above))
    return tf.cast(offsets, tf.int64) + base.astype(np.int64)


def _at_least(bounds: Array) -> Array:
    """The lowest finite float32 that is not below each bound."""
    limit = np.finfo(np.float32).max
    nearest = np.clip(bounds, -limit, limit).astype(np.float32)
    return np.where(nearest < bounds, np.nextafter(nearest, limit), nearest)
