"""Which rows and columns of an image unpadded convolutions see."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from coach.backend import tf
from coach.networks.convolution import with_at_least_two_rows

Convolution = tuple[int, int, int]
"""Filters, kernel and stride."""


def smallest_image(convolutions: Sequence[Convolution]) -> int:
    """The side of the smallest image that these convolutions leave a pixel of."""
    side = 1
    for _, kernel, stride in reversed(convolutions):
        side = (side - 1) * stride + kernel
    return side


def padding(side: int, convolutions: Sequence[Convolution]) -> tuple[int, int]:
    """The fewest zeros before and after a side, with which the last window ends at the edge."""
    total_stride = math.prod(stride for _, _, stride in convolutions)
    missing = (smallest_image(convolutions) - side) % total_stride
    return missing // 2, missing - missing // 2


def count_unseen(side: int, convolutions: Sequence[Convolution]) -> int:
    """How many rows of an image of this height reach no output; or columns, of this width."""
    sides = [side]
    for _, kernel, stride in convolutions:
        sides.append((sides[-1] - kernel) // stride + 1)
    seen = np.arange(sides[-1])
    for _, kernel, stride in reversed(convolutions):
        seen = np.unique(stride * seen[:, np.newaxis] + np.arange(kernel))
    return side - len(seen)


def unseen_edges(layer: Any, shape: tuple[int, ...]) -> list[str]:
    """The far edges of an [H, W, C] input, `'row'` and `'column'`, that a Keras layer ignores.

    It is given random images, and the same again with that edge inverted.
    """
    images = np.random.default_rng(0).integers(2, size=(4, *shape)).astype(np.float32)

    def features(x: Any) -> Any:
        return tf.cast(with_at_least_two_rows(layer, tf.constant(x)), tf.float32).numpy()

    unseen = []
    try:
        original = features(images)
        if (original == original[0]).all():  # it starts as a constant, and so shows nothing
            return []
        for name, edge in (("row", np.s_[:, -1]), ("column", np.s_[:, :, -1])):
            changed = images.copy()
            changed[edge] = 1 - changed[edge]
            if np.array_equal(features(changed), original):
                unseen.append(name)
    except tf.errors.InvalidArgumentError:  # it takes only certain values, as a lookup does
        return []
    return unseen
