"""Convolutions that stay fast on a batch of one.

For a single image, TensorFlow hands oneDNN the kernel of a 2-D convolution in a layout that only
its reference implementation accepts, unless the CPU has AVX-512. That is hundreds of times slower.
So no such convolution may see a batch of one:

- A graph that is traced for exactly one row, as acting is, computes the same result another way.
- In any other graph, a single row is doubled, and the copy's result is dropped.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from coach.backend import Tensor, keras, tf

MAX_PATCH_VALUES = 250_000
"""Up to here the patches of an image fit the processor's cache, and one product is fastest."""

_KERAS_CONVOLUTIONS = (
    keras.layers.Conv1D,
    keras.layers.Conv1DTranspose,
    keras.layers.Conv2D,
    keras.layers.Conv2DTranspose,
    keras.layers.SeparableConv1D,
    keras.layers.SeparableConv2D,
)
"""Those that come down to a 2-D convolution, or whose gradient does."""

_avoids_single_rows = ContextVar("avoids_single_rows", default=True)


@contextmanager
def plain_convolutions() -> Iterator[None]:
    """Leave the workarounds out of what is traced here, for a graph that oneDNN will not run."""
    token = _avoids_single_rows.set(False)
    try:
        yield
    finally:
        _avoids_single_rows.reset(token)


def with_at_least_two_rows(function: Callable[[Any], Any], inputs: Any) -> Any:
    """`function(inputs)`, with a batch of one doubled on the way in and halved on the way out.

    Args:
        function: maps a batch to a batch, row by row.
        inputs: a [B, ...] tensor, or a dict or list of them.
    """
    first = tf.nest.flatten(inputs)[0]
    if not _avoids_single_rows.get() or first.shape[0] not in (None, 1):
        return function(inputs)
    rows = first.shape[0] or tf.shape(first)[0]
    copies = 2 if first.shape[0] else tf.where(tf.equal(rows, 1), 2, 1)

    def repeated(x: Tensor) -> Tensor:
        return tf.tile(x, [copies] + [1] * (x.shape.rank - 1))  # one copy costs nothing

    outputs = function(tf.nest.map_structure(repeated, inputs))
    return tf.nest.map_structure(lambda y: y[:rows], outputs)


def run_convolutions(function: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """`function(images)`, for a function whose only convolutions are this module's `Conv2D`."""
    if images.shape[0] == 1:
        return function(images)
    return with_at_least_two_rows(function, images)


def guard_convolutions(model: Any) -> None:
    """Keep a batch of one from every convolution in a Keras layer or model of the user's."""
    for layer in model._flatten_layers():
        if isinstance(layer, _KERAS_CONVOLUTIONS) and "call" not in vars(layer):
            layer.call = functools.partial(_call_with_two_rows, layer.call)


def _call_with_two_rows(call: Callable[..., Tensor], inputs: Tensor, **options: Any) -> Tensor:
    return with_at_least_two_rows(functools.partial(call, **options), inputs)


class Conv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """Keras's convolution, with a fast path for a batch that is known to have one row."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        if inputs.shape[0] != 1 or not _avoids_single_rows.get():
            return super().convolution_op(inputs, kernel)
        kernel, stride = tf.convert_to_tensor(kernel), self.strides[0]
        patches = inputs.shape[1] * inputs.shape[2] // stride**2
        if self.padding == "valid" and patches * kernel.shape[:3].num_elements() < MAX_PATCH_VALUES:
            return _as_one_product(inputs, kernel, stride)
        return _as_volume(inputs, kernel, stride, self.padding.upper())


def _as_one_product(image: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """An unpadded convolution of one image: the matrix of its patches times the kernel (im2col)."""
    _, height, width, channels = image.shape
    size, filters = kernel.shape[0], kernel.shape[-1]
    # Every patch is made of whole runs of this many pixels in a row, so gather runs, not pixels.
    run = math.gcd(size, stride, width)
    runs = np.arange(height * width // run, dtype=np.int32).reshape(height, width // run)
    windows = sliding_window_view(runs, (size, size // run))[::stride, :: stride // run]
    rows, columns = windows.shape[:2]
    patches = tf.gather(tf.reshape(image, [-1, run * channels]), windows.ravel())
    features = tf.reshape(patches, [rows * columns, -1]) @ tf.reshape(kernel, [-1, filters])
    return tf.reshape(features, [1, rows, columns, filters])


def _as_volume(image: Tensor, kernel: Tensor, stride: int, padding: str) -> Tensor:
    """A convolution of one image, as a 3-D one of depth 1, for which oneDNN has a fast kernel."""
    volume = tf.nn.conv3d(
        tf.expand_dims(image, 1), tf.expand_dims(kernel, 0), [1, 1, stride, stride, 1], padding
    )
    return tf.squeeze(volume, 1)
