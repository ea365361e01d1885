"""Cropping, resizing and greying one image."""

import math
from typing import Any

import cv2
import numpy as np

from coach.env_spec import Array
from coach.errors import InputError
from coach.parameters import EnvironmentParameters

CROP = slice(34, 194)
"""The rows that `env.crop_observation` keeps: the playing field of an Atari screen."""
_FILTERS = {
    "area": cv2.INTER_AREA,
    "bicubic": cv2.INTER_CUBIC,
    "bilinear": cv2.INTER_LINEAR,
    "lanczos": cv2.INTER_LANCZOS4,
    "nearest": cv2.INTER_NEAREST_EXACT,
}

cv2.setNumThreads(1)  # the cores belong to the workers and the learner


def channels_last(image: Array) -> Array:
    """Return [H, W, C] from [H, W], [H, W, C], [C, H, W], or a stack of them on leading axes."""
    if image.ndim == 2:
        return image[..., np.newaxis]
    first, second, last = image.shape[-3:]
    if first < min(second, last):
        image = np.moveaxis(image, -3, -1)
    if image.ndim == 3:
        return image
    frames = image.reshape(-1, *image.shape[-3:])
    return np.concatenate(list(frames), axis=-1)


class ImageFilter:
    """Turns an environment's image into one [H, W, C] frame."""

    def __init__(
        self, shape: tuple[int, ...], env: EnvironmentParameters, interpolation: str
    ) -> None:
        reordered_shape = channels_last(np.empty(shape, bool)).shape
        rows, columns, channels = reordered_shape
        width = env.desired_observation_width
        height = env.desired_observation_height
        self._size = (width, height) if width and height else None
        self._filter = _FILTERS[interpolation]
        self._crop = env.crop_observation
        self._grey = env.grayscale and channels == 3 * math.prod(shape[:-3])
        self._reorders = reordered_shape != shape
        resizes = self._size not in (None, (columns, rows))
        self.is_identity = not (self._reorders or self._crop or resizes or self._grey)
        """Whether it returns every image unchanged."""
        if self._crop and rows < CROP.stop:
            raise InputError(
                f"env.crop_observation keeps rows {CROP.start} to {CROP.stop}, "
                f"but the image has only {rows}. Turn it off."
            )

    def __call__(self, image: Array) -> Array:
        frame: Any = channels_last(image) if self._reorders else image
        if self._crop:
            frame = frame[CROP]
        if self._size and frame.shape[1::-1] != self._size:
            frame = self._resize(frame, self._size)
        if self._grey:
            frame = _grey_frames(frame)
        return np.asarray(frame if frame.ndim == 3 else frame[..., np.newaxis])

    def _resize(self, frame: Array, size: tuple[int, int]) -> Array:
        if frame.shape[-1] > 4:  # more than some of OpenCV's filters take
            return np.dstack(
                [self._resize(frame[..., :4], size), self._resize(frame[..., 4:], size)]
            )
        return cv2.resize(frame, size, interpolation=self._filter)


def _grey_frames(image: Array) -> Array:
    """Convert an RGB frame to grey, or each of several that are stacked on the last axis."""
    count = image.shape[-1] // 3
    if count == 1:
        return grey(image)
    return np.dstack([grey(frame) for frame in np.split(image, count, axis=-1)])


def grey(image: Array) -> Array:
    """Convert [H, W, 3] RGB to [H, W]."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
