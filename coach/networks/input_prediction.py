"""Predicting one input from the images' features (Codevilla et al., 2019, arXiv:1904.08980)."""

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Input
from coach.errors import InputError
from coach.networks.base import select_inputs
from coach.networks.layers import MLP, Composite, LayerFactory
from coach.parameters import AgentParameters

INPUT_PREDICTION = "input_prediction"
"""The key of the [B] errors among a network's outputs, and the name of their loss."""


class InputPredictor(Composite):
    """An auxiliary head that sees the images' features alone, and predicts a vector input.

    A policy that is given its speed learns to repeat it, and so to stay stopped. This loss makes
    the images' features carry the same information.

    Args:
        target: the name of the input to predict.
        inputs: all of the network's.
        embedded: the names of those whose features it is offered.
    """

    def __init__(
        self,
        target: str,
        inputs: dict[str, Input],
        embedded: tuple[str, ...],
        agent: AgentParameters,
        make: LayerFactory,
    ) -> None:
        super().__init__(dtype="float32", autocast=False)
        part = select_inputs(inputs, [target], "agent.predicted_input")[target]
        if len(part.shape) != 1:
            raise InputError(f"agent.predicted_input must name a vector, and {target!r} is none.")
        self._images = tuple(name for name in embedded if len(inputs[name].shape) == 3)
        if not self._images:
            raise InputError(
                "agent.predicted_input is predicted from images, and this network embeds none: "
                f"only {', '.join(map(repr, embedded))}."
            )
        self._target = target
        self._size = part.shape[0] // part.stack
        self.mlp = MLP(agent.head_layers, self._size, 1.0, make)

    def call(self, features: Tensors, scaled_inputs: Tensors) -> Tensor:
        """The [B] mean absolute errors, from each input's features and its scaled values."""
        predicted = self.mlp(tf.concat([features[name] for name in self._images], axis=-1))
        newest = scaled_inputs[self._target][:, -self._size :]
        return tf.reduce_mean(tf.abs(predicted - tf.cast(newest, tf.float32)), axis=-1)
