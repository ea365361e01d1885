"""An `ImageFilter` as tensor operations, which round as OpenCV does.

The runtimes' own resizing differs from OpenCV's and from each other's. But every filter is a
weighted sum along each axis, so the weights are read off the real filter, and applied by hand.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Input
from coach.parameters import EnvironmentParameters
from coach.preprocessing.images import CROP, ImageFilter, channels_last

_ROWS, _COLUMNS = 1, 2
_ONE = 2048
"""1 in OpenCV's fixed-point weights."""
_GREY = np.array([9798, 19235, 3735], np.float32) / 2**15
_TRIAL_PIXELS = 50_000

Resize = Callable[[Tensor, Array, Array], Tensor]


class ImageGraph:
    """From [B, ...] raw images in float32 to [B, H, W, C] frames."""

    def __init__(
        self, shape: tuple[int, ...], part: Input, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self._shape, self._crop = shape, env.crop_observation
        self._size, self._has_pixels = part.shape[:2], part.dtype == "uint8"
        rows, columns, channels = channels_last(np.empty(shape, bool)).shape
        rows = CROP.stop - CROP.start if self._crop else rows
        self._grey = part.shape[-1] // part.stack != channels
        self._resize: Resize | None = None
        self.is_exact = True
        """Whether it gave OpenCV's very pixels for random images. Some filters are a level off."""
        if (rows, columns) != self._size:
            height, width = self._size
            self._down = _weights(rows, height, interpolation, other_grows=width > columns)
            self._across = _weights(columns, width, interpolation, other_grows=height > rows)
            self._resize = _in_floats
            if self._has_pixels:
                self._find_rounding(ImageFilter(shape, env, interpolation))

    def _find_rounding(self, real: ImageFilter) -> None:
        """Which one OpenCV uses depends on the filter, the sizes, the channels and its build."""
        count = math.ceil(_TRIAL_PIXELS / max(math.prod(self._size), math.prod(self._shape) / 100))
        images = np.random.default_rng(0).integers(256, size=(count, *self._shape), dtype=np.uint8)
        wanted, raw, misses = np.array(list(map(real, images))), tf.cast(images, tf.float32), {}
        for self._resize in _ROUNDINGS:
            misses[self._resize] = np.count_nonzero(self(raw).numpy() != wanted)
        self._resize = min(misses, key=misses.__getitem__)
        self.is_exact = not misses[self._resize]

    def __call__(self, images: Tensor) -> Tensor:
        x = self._channels_last(images)
        if self._crop:
            x = x[:, CROP]
        if self._resize:
            x = self._resize(x, self._down, self._across)
            x = tf.clip_by_value(x, 0, 255) if self._has_pixels else x
        if self._grey:
            red, green, blue = tf.unstack(tf.reshape(x, [-1, 3]), axis=1)
            x = red * _GREY[0] + green * _GREY[1] + blue * _GREY[2]
            x = tf.floor(x + 0.5) if self._has_pixels else x
            x = tf.reshape(x, [-1, *self._size, math.prod(self._shape[:-3])])
        return x

    def _channels_last(self, images: Tensor) -> Tensor:
        shape = (*self._shape, 1) if len(self._shape) == 2 else self._shape
        frames, one = math.prod(shape[:-3]), shape[-3:]
        is_planar = len(self._shape) > 2 and one[0] < min(one[1:])
        rows, columns, channels = (*one[1:], one[0]) if is_planar else one
        if is_planar or frames > 1:
            order = (0, 3, 4, 1, 2) if is_planar else (0, 2, 3, 1, 4)
            images = tf.transpose(tf.reshape(images, [-1, frames, *one]), order)
        return tf.reshape(images, [-1, rows, columns, frames * channels])


def _weights(old: int, new: int, interpolation: str, *, other_grows: bool) -> Array:
    """[new, old] what the filter makes of each single pixel. 'area' is another filter if either
    axis grows."""
    env = EnvironmentParameters()
    env.desired_observation_height, env.desired_observation_width = new, 1 + other_grows
    resize = ImageFilter((old, 1), env, interpolation)
    lines = np.eye(old, dtype=np.float32)[..., np.newaxis]
    return np.stack([resize(line)[:, 0, 0] for line in lines], axis=1)


def _taps(x: Tensor, weights: Array, axis: int) -> list[tuple[Tensor, Array]]:
    """For each output its first pixel and that pixel's weight, then its second, and so on."""
    count = np.count_nonzero(weights, axis=1).max()
    places = np.argsort(weights == 0, axis=1, kind="stable")[:, :count]
    factors = np.take_along_axis(weights, places, axis=1)
    return [
        (tf.gather(x, place.astype(np.int32), axis=axis), factor.reshape(-1, *[1] * (3 - axis)))
        for place, factor in zip(places.T, factors.T, strict=True)
    ]


def _blend(x: Tensor, weights: Array, axis: int) -> Tensor:
    return functools.reduce(tf.add, [pixels * factor for pixels, factor in _taps(x, weights, axis)])


def _in_floats(x: Tensor, down: Array, across: Array) -> Tensor:
    return _blend(_blend(x, across, _COLUMNS), down, _ROWS)


def _half_to_even(x: Tensor, down: Array, across: Array) -> Tensor:
    return tf.round(_in_floats(x, down, across))


def _half_up(x: Tensor, down: Array, across: Array) -> Tensor:
    return tf.floor(_in_floats(x, down, across) + 0.5)


def _fixed_point(x: Tensor, down: Array, across: Array) -> Tensor:
    return _half_up(x, *(np.rint(weights * _ONE) / _ONE for weights in (down, across)))


def _truncating(x: Tensor, down: Array, across: Array) -> Tensor:
    """The bilinear filter's integers: (Σ (weight × (row >> 4) >> 16) + 2) >> 2."""
    rows, quarters = tf.floor(_blend(x, np.rint(across * _ONE) / 16, _COLUMNS)), 2.0
    for pixels, weight in _taps(rows, np.rint(down * _ONE), _ROWS):
        high, low = np.divmod(weight, 16)  # the whole product has more bits than a float32
        quarters += tf.floor((pixels * high + tf.floor(pixels * (low / 16))) * 2**-12)
    return tf.floor(quarters * 0.25)


_ROUNDINGS: tuple[Resize, ...] = (_half_to_even, _half_up, _fixed_point, _truncating)
