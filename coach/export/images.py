"""An `ImageFilter` as tensor operations, which round as OpenCV does.

The runtimes' own resizing differs from OpenCV's and from each other's. But every filter is a
weighted sum along each axis, so the weights are measured on the real filter, and the graph applies
them with gathers and products.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array, Input
from coach.parameters import EnvironmentParameters
from coach.preprocessing.images import CROP, ImageFilter, channels_last

_ROW_AXIS = 1
_COLUMN_AXIS = 2
_FIXED_POINT_ONE = 2048
"""1 in OpenCV's fixed-point weights."""
_GREY_WEIGHTS = np.array([9798, 19235, 3735], np.float32) / 2**15
"""OpenCV's weights of red, green and blue."""
_TRIAL_PIXELS = 50_000
"""About how many resized pixels are compared with OpenCV's."""

Resize = Callable[[Tensor, Array, Array], Tensor]
"""Resizes [B, H, W, C] images, given the [new, old] weights of the rows and of the columns."""


class ImageGraph:
    """Crops, resizes and greys [B, ...] raw images in float32, to give [B, H, W, C] frames.

    Args:
        shape: the shape of one raw image.
        part: the network's input that the frames go into.
        env: the preset's environment parameters.
        interpolation: the name of the filter.
    """

    def __init__(
        self, shape: tuple[int, ...], part: Input, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self._shape = shape
        self._crop = env.crop_observation
        self._size = part.shape[:2]
        self._is_uint8 = part.dtype == "uint8"
        rows, columns, channels = channels_last(np.empty(shape, bool)).shape
        if self._crop:
            rows = CROP.stop - CROP.start
        frame_channels = part.shape[-1] // part.stack
        self._grey = frame_channels != channels
        self._resize: Resize | None = None
        self.is_exact = True
        """Whether random images gave exactly OpenCV's pixels. Some filters are one level off."""
        if (rows, columns) == self._size:
            return

        height, width = self._size
        self._row_weights = _filter_weights(
            rows, height, interpolation, other_axis_grows=width > columns
        )
        self._column_weights = _filter_weights(
            columns, width, interpolation, other_axis_grows=height > rows
        )
        if self._is_uint8:
            wrong_pixels = self._try_roundings(ImageFilter(shape, env, interpolation))
            self._resize = min(_ROUNDINGS, key=lambda resize: wrong_pixels[resize])
            self.is_exact = wrong_pixels[self._resize] == 0
        else:
            self._resize = _resize_unrounded

    def _try_roundings(self, opencv: ImageFilter) -> dict[Resize, int]:
        """Count the pixels of random images in which each way of rounding differs from OpenCV.

        Which way OpenCV rounds depends on the filter, the sizes, the channels and its build.
        """
        # Counting a hundredth of the raw pixels limits the work if a large image becomes tiny.
        pixels_per_image = max(math.prod(self._size), math.prod(self._shape) / 100)
        count = math.ceil(_TRIAL_PIXELS / pixels_per_image)
        images = np.random.default_rng(0).integers(256, size=(count, *self._shape), dtype=np.uint8)
        wanted = np.array([opencv(image) for image in images])
        floats = tf.cast(images, tf.float32)
        return {
            resize: int(np.count_nonzero(self._filter(floats, resize).numpy() != wanted))
            for resize in _ROUNDINGS
        }

    def __call__(self, images: Tensor) -> Tensor:
        return self._filter(images, self._resize)

    def _filter(self, images: Tensor, resize: Resize | None) -> Tensor:
        """Turn raw images into frames, with this way of resizing."""
        x = self._channels_last(images)
        if self._crop:
            x = x[:, CROP]
        if resize:
            x = resize(x, self._row_weights, self._column_weights)
            if self._is_uint8:
                x = tf.clip_by_value(x, 0, 255)
        if self._grey:
            red, green, blue = tf.unstack(tf.reshape(x, [-1, 3]), axis=1)
            x = red * _GREY_WEIGHTS[0] + green * _GREY_WEIGHTS[1] + blue * _GREY_WEIGHTS[2]
            if self._is_uint8:
                x = tf.floor(x + 0.5)
            frames = math.prod(self._shape[:-3])
            x = tf.reshape(x, [-1, *self._size, frames])
        return x

    def _channels_last(self, images: Tensor) -> Tensor:
        """Reorder images to [B, H, W, C], as `channels_last` does for one."""
        if len(self._shape) == 2:
            return tf.reshape(images, [-1, *self._shape, 1])
        frames = math.prod(self._shape[:-3])
        frame_shape = self._shape[-3:]
        if frame_shape[0] < min(frame_shape[1:]):  # the channels come first
            channels, rows, columns = frame_shape
            images = tf.transpose(tf.reshape(images, [-1, frames, *frame_shape]), (0, 3, 4, 1, 2))
        else:
            rows, columns, channels = frame_shape
            if frames > 1:
                stacked = tf.reshape(images, [-1, frames, *frame_shape])
                images = tf.transpose(stacked, (0, 2, 3, 1, 4))
        return tf.reshape(images, [-1, rows, columns, frames * channels])


def _filter_weights(old: int, new: int, interpolation: str, *, other_axis_grows: bool) -> Array:
    """Measure a filter's [new, old] weights along one axis, by resizing one lit pixel at a time.

    OpenCV's 'area' is a different filter if either axis grows, so the other axis matters too.
    """
    env = EnvironmentParameters()
    env.desired_observation_height = new
    env.desired_observation_width = 2 if other_axis_grows else 1
    resize = ImageFilter((old, 1), env, interpolation)
    impulses = np.eye(old, dtype=np.float32)[..., np.newaxis]
    return np.stack([resize(impulse)[:, 0, 0] for impulse in impulses], axis=1)


def _weighted_terms(x: Tensor, weights: Array, axis: int) -> list[tuple[Tensor, Array]]:
    """List the terms of the weighted sum along an axis, as pairs of pixels and weights.

    Pair k holds the k-th source pixel of every output pixel. Weights of 0 are left out, except to
    pad an output that has fewer sources than others.
    """
    count = np.count_nonzero(weights, axis=1).max()
    sources = np.argsort(weights == 0, axis=1, kind="stable")[:, :count]  # nonzero weights first
    source_weights = np.take_along_axis(weights, sources, axis=1)
    broadcast_shape = (-1, 1, 1) if axis == _ROW_AXIS else (-1, 1)
    terms = []
    for k in range(count):
        pixels = tf.gather(x, sources[:, k].astype(np.int32), axis=axis)
        terms.append((pixels, source_weights[:, k].reshape(broadcast_shape)))
    return terms


def _resize_axis(x: Tensor, weights: Array, axis: int) -> Tensor:
    """Apply [new, old] weights along one axis."""
    products = [pixels * weight for pixels, weight in _weighted_terms(x, weights, axis)]
    return functools.reduce(tf.add, products)


def _resize_unrounded(x: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resize in floating point: the columns first, and then the rows."""
    return _resize_axis(_resize_axis(x, column_weights, _COLUMN_AXIS), row_weights, _ROW_AXIS)


def _resize_half_to_even(x: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resize, and round halves to the even level."""
    return tf.round(_resize_unrounded(x, row_weights, column_weights))


def _resize_half_up(x: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resize, and round halves up."""
    return tf.floor(_resize_unrounded(x, row_weights, column_weights) + 0.5)


def _resize_fixed_point(x: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resize with the weights rounded to OpenCV's fixed point, and round halves up."""
    row_weights = np.rint(row_weights * _FIXED_POINT_ONE) / _FIXED_POINT_ONE
    column_weights = np.rint(column_weights * _FIXED_POINT_ONE) / _FIXED_POINT_ONE
    return _resize_half_up(x, row_weights, column_weights)


def _resize_truncating(x: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resize with the integer arithmetic of OpenCV's bilinear filter.

    That is (Σ (weight × (row >> 4) >> 16) + 2) >> 2, where a row has had its columns resized with
    fixed-point weights. Each shift is a division and a floor here.
    """
    row_weights = np.rint(row_weights * _FIXED_POINT_ONE)
    column_weights = np.rint(column_weights * _FIXED_POINT_ONE)
    rows = tf.floor(_resize_axis(x, column_weights / 16, _COLUMN_AXIS))
    total = 2.0
    for pixels, weight in _weighted_terms(rows, row_weights, _ROW_AXIS):
        # The whole product has more bits than a float32, so shift by 4 in two parts, then by 12.
        high, low = np.divmod(weight, 16)
        product = pixels * high + tf.floor(pixels * (low / 16))
        total += tf.floor(product * 2**-12)
    return tf.floor(total * 0.25)


_ROUNDINGS: tuple[Resize, ...] = (
    _resize_half_to_even,
    _resize_half_up,
    _resize_fixed_point,
    _resize_truncating,
)
"""The ways in which OpenCV may round 8-bit images. Of equally good ones, the first is used."""
