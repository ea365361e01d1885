"""Making dense layers and convolutions as a preset wants them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.errors import InputError
from coach.networks.convolution import Conv2D
from coach.networks.initializers import initializers
from coach.networks.sizes import WeightBudget
from coach.parameters import AgentParameters

LayerSpec = int | tuple[int, int, int]


@tf.custom_gradient  # type: ignore[untyped-decorator]
def elu(x: Tensor) -> Tensor:
    """ELU with its gradient taken from its output, so that oneDNN can fuse it into the layer."""
    y = tf.nn.elu(x)
    return y, lambda upstream: tf.raw_ops.EluGrad(gradients=upstream, outputs=y)


_ACTIVATIONS: dict[Any, Any] = {"none": None, "elu": elu}


class Composite(keras.layers.Layer):  # type: ignore[misc]
    """A layer made of layers, which make their weights when they are first called."""

    def __init__(self, **options: Any) -> None:
        # Keras would number the name across the process. TensorFlow sorts the terms of a sum by
        # name, so what the process had built before would decide how gradients are rounded.
        options.setdefault("name", type(self).__name__)
        super().__init__(**options)

    def build(self, input_shape: Any) -> None:
        """Do nothing. Otherwise Keras traces the layer to build it, at every depth of nesting."""


def make_user_layer(cls: type, field: str, name: str, agent: AgentParameters) -> Any:
    """An instance of the Keras layer class in `field`, given `agent.layer_arguments[name]`."""
    if not issubclass(cls, keras.layers.Layer):
        raise InputError(f"{field} has {cls.__name__}, which is no Keras layer class.")
    arguments = agent.layer_arguments.get(name, {})
    try:
        return cls(**arguments)
    except (TypeError, ValueError) as error:
        given = f"with the arguments {arguments}" if arguments else "without arguments"
        raise InputError(
            f"{field} has {cls.__name__}, which Coach cannot make {given} ({error}). Give its "
            f"keyword arguments in agent.layer_arguments[{name!r}]."
        ) from None


class LayerFactory:
    """Gives each layer the preset's activation and initialisation, and a seed of its own.

    Its layers' names differ from each other's, but not from those of another factory.
    """

    published_image_sizes: tuple[tuple[int, int], ...] = ()
    """The heights and widths whose default network is a published one, and so gets no padding."""

    def __init__(self, agent: AgentParameters, dtype: str, seed: int) -> None:
        self._agent = agent
        self.dtype = dtype
        """The Keras dtype policy of hidden layers."""
        self.budget = WeightBudget()
        self._seeds = np.random.default_rng(seed)
        self._layers_made = 0

    def next_seed(self) -> int:
        """A new seed for one layer's initial weights."""
        return int(self._seeds.integers(2**31 - 1))

    @property
    def activation(self) -> Any:
        """The preset's activation function for hidden layers."""
        chosen = self._agent.hidden_layers_activation_function
        return keras.activations.get(_ACTIVATIONS.get(chosen, chosen))

    def hidden(self, specs: Sequence[LayerSpec], *, activate_last: bool = True) -> list[Any]:
        """Hidden layers: an int is a dense layer, and `(filters, kernel, stride)` a convolution."""
        layers = []
        for index, spec in enumerate(specs):
            is_linear = index == len(specs) - 1 and not activate_last
            layers.append(self.layer(spec, activation=None if is_linear else self.activation))
        return layers

    def output(self, units: int, gain: float = 1.0) -> Any:
        """A head's last layer: linear, and in float32. `gain` scales its initial weights."""
        return self.layer(units, gain, dtype="float32")

    def layer(self, spec: LayerSpec, gain: float | None = None, **options: Any) -> Any:
        """One layer, with Keras's `options`. A gain of `None` is that of hidden layers."""
        agent = self._agent
        if isinstance(spec, int):
            kind = agent.weight_initializer
        else:
            kind = agent.convolution_initializer or agent.weight_initializer
        gain = gain or agent.hidden_gain or (math.sqrt(2) if kind == "orthogonal" else 1.0)
        self._layers_made += 1
        name = f"Layer{self._layers_made}"  # not Keras's own, for the same reason as in `Composite`
        options = {"dtype": self.dtype, "name": name} | options
        options |= initializers(kind, gain, self.next_seed())
        if isinstance(spec, int):
            return self.budget.guard(keras.layers.Dense(spec, **options))
        return self.budget.guard(Conv2D(*spec, data_format="channels_last", **options))


class MLP(Composite):
    """Hidden dense layers, and a linear output layer."""

    def __init__(self, hidden: Sequence[int], units: int, gain: float, make: LayerFactory) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.stack = [*make.hidden(hidden), make.output(units, gain)]

    def call(self, x: Tensor) -> Tensor:
        for layer in self.stack:
            x = layer(x)
        return x
