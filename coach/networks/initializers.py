"""How a layer's weights start."""

import math
from typing import Any

import numpy as np

from coach.backend import keras
from coach.env_spec import Array


def initializers(kind: str, gain: float, seed: int) -> dict[str, Any]:
    """The keyword arguments that make one Keras layer start as `kind` says."""
    if kind == "orthogonal":
        return {"kernel_initializer": keras.initializers.Orthogonal(gain, seed)}
    if kind == "glorot":
        glorot = keras.initializers.VarianceScaling(gain**2, "fan_avg", "uniform", seed)
        return {"kernel_initializer": glorot}
    random, fan_in = np.random.default_rng(seed), 1

    def normalized(shape: tuple[int, ...], dtype: str) -> Array:
        weights = random.uniform(-1, 1, (math.prod(shape[:-1]), shape[-1]))
        return np.asarray(gain * weights / np.linalg.norm(weights, axis=0), dtype).reshape(shape)

    def uniform(shape: tuple[int, ...], dtype: str) -> Array:
        nonlocal fan_in
        if len(shape) > 1:  # the kernel, which Keras makes before the bias
            fan_in = math.prod(shape[:-1])
        return np.asarray(gain * random.uniform(-1, 1, shape) / math.sqrt(fan_in), dtype)

    if kind == "normalized":
        return {"kernel_initializer": normalized}
    return {"kernel_initializer": uniform, "bias_initializer": uniform}
