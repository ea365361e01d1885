"""The memory that a network takes: refusing weights that cannot fit, and counting activations."""

import functools
import math
from collections.abc import Callable
from typing import Any

from coach.backend import keras
from coach.resources import require_memory

SMALLER_NETWORK = (
    "Use smaller layers (agent.embedder_layers, middleware_layers, lstm_units), smaller "
    "observations or fewer actions."
)
_COPIES_WHILE_BUILDING = 8
"""The orthogonal initializer holds about seven arrays of a weight's size at once."""
_SMALLEST_CHECKED_BYTES = 2**24
_LSTM_VALUES_PER_UNIT = 10
"""Its four gates before and after their activations, its cell and its output."""


class WeightBudget:
    """Counts the weights of some layers as they are made, and refuses the first that cannot fit."""

    def __init__(self) -> None:
        self._count = 0

    def guard(self, layer: Any) -> Any:
        """Make a Keras layer that is not yet built count against it, and return the layer."""
        layer.add_weight = functools.partial(self._add_weight, layer.add_weight)
        return layer

    def _add_weight(self, add_weight: Callable[..., Any], **options: Any) -> Any:
        self._count += math.prod(options["shape"])
        needed = 4 * _COPIES_WHILE_BUILDING * self._count
        if needed > _SMALLEST_CHECKED_BYTES:
            what = f"The network has {self._count:,} weights or more, which need"
            require_memory(needed, SMALLER_NETWORK, what)
        return add_weight(**options)


def activation_bytes(network: Any) -> int:
    """The size of the outputs of a network's dense, convolutional and LSTM layers, for one row."""
    total = 0
    for layer in network._flatten_layers():
        if not layer.built:
            continue
        if isinstance(layer, keras.layers.LSTMCell):
            values = _LSTM_VALUES_PER_UNIT * layer.units
        elif isinstance(layer, keras.layers.Dense):
            values = layer.units
        elif isinstance(layer, keras.layers.Conv2D):
            input_shape = tuple(layer.get_build_config()["input_shape"])
            values = math.prod(size or 1 for size in layer.compute_output_shape(input_shape)[1:])
        else:
            continue
        total += values * (2 if layer.compute_dtype == "bfloat16" else 4)
    return total
