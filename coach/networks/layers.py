"""Making dense layers and convolutions as a preset wants them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.parameters import AgentParameters

LayerSpec = int | tuple[int, int, int]


@tf.custom_gradient  # type: ignore[untyped-decorator]
def elu(x: Tensor) -> Tensor:
    """ELU with its gradient taken from its output, so that oneDNN can fuse it into the layer."""
    y = tf.nn.elu(x)
    return y, lambda upstream: tf.raw_ops.EluGrad(gradients=upstream, outputs=y)


_ACTIVATIONS: dict[Any, Any] = {"none": None, "elu": elu}


class LayerFactory:
    """Gives each layer the preset's activation and initialisation, and a seed of its own."""

    def __init__(self, agent: AgentParameters, dtype: str, seed: int) -> None:
        self._agent = agent
        self.dtype = dtype
        """The Keras dtype policy of hidden layers."""
        self._seeds = np.random.default_rng(seed)

    def next_seed(self) -> int:
        return int(self._seeds.integers(2**31 - 1))

    def hidden(self, specs: Sequence[LayerSpec], dtype: str | None = None) -> list[Any]:
        return [self._hidden(spec, dtype or self.dtype) for spec in specs]

    def _hidden(self, spec: LayerSpec, dtype: str) -> Any:
        activation = self._agent.hidden_layers_activation_function
        orthogonal = self._agent.weight_initializer == "orthogonal"
        common = {
            "activation": _ACTIVATIONS.get(activation, activation),
            "kernel_initializer": self._initializer(math.sqrt(2) if orthogonal else 1.0),
            "dtype": dtype,
        }
        if isinstance(spec, int):
            return keras.layers.Dense(spec, **common)
        return keras.layers.Conv2D(*spec, data_format="channels_last", **common)

    def output(self, units: int, gain: float = 1.0) -> Any:
        """A head's last layer: linear, and in float32."""
        return keras.layers.Dense(
            units, kernel_initializer=self._initializer(gain), dtype="float32"
        )

    def _initializer(self, gain: float) -> Any:
        seed = self.next_seed()
        if self._agent.weight_initializer == "orthogonal":
            return keras.initializers.Orthogonal(gain, seed)
        return keras.initializers.VarianceScaling(gain**2, "fan_avg", "uniform", seed)
