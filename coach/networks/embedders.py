"""Embedders: each turns one input into a vector of features."""

from collections.abc import Sequence
from typing import Any

from coach.backend import Tensor, keras, tf
from coach.errors import InputError
from coach.networks.layers import LayerFactory, LayerSpec
from coach.networks.residual import ResidualEmbedder
from coach.parameters import AgentParameters, EmbedderComplexity
from coach.problem import Input

IMAGE_LAYERS: dict[EmbedderComplexity, list[LayerSpec]] = {
    EmbedderComplexity.Shallow: [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
    EmbedderComplexity.Deep: [
        (32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1),
        (128, 3, 2), (128, 3, 1), (256, 3, 2), (256, 3, 1),
    ],
}  # fmt: skip
VECTOR_LAYERS: dict[EmbedderComplexity, list[LayerSpec]] = {
    EmbedderComplexity.Shallow: [256],
    EmbedderComplexity.Deep: [128, 128, 128],
}


def smallest_image(specs: Sequence[LayerSpec]) -> int:
    """The side of the smallest image that these unpadded convolutions leave a pixel of."""
    side = 1
    for spec in reversed(specs):
        if not isinstance(spec, int):
            side = (side - 1) * spec[2] + spec[1]
    return side


def is_image(part: Input) -> bool:
    """A grid too small for even the shallow convolutions is by default read as a vector."""
    smallest = smallest_image(IMAGE_LAYERS[EmbedderComplexity.Shallow])
    return len(part.shape) == 3 and min(part.shape[:2]) >= smallest


class Embedder(keras.layers.Layer):  # type: ignore[misc]
    """Convolutions if the input is a grid, then dense layers."""

    def __init__(self, name: str, part: Input, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype)
        specs = agent.embedder_layers
        if specs is None:
            specs = (IMAGE_LAYERS if is_image(part) else VECTOR_LAYERS)[agent.embedder_complexity]
        convolutions = [spec for spec in specs if not isinstance(spec, int)]
        if len(part.shape) != 3:
            convolutions = []
        elif min(part.shape[:2]) < (side := smallest_image(convolutions)):
            raise InputError(
                f"The input {name!r} is {part.shape[0]}×{part.shape[1]}, and its embedder needs "
                f"{side}×{side} or more. Use EmbedderComplexity.Shallow, smaller "
                "agent.embedder_layers, or a larger env.desired_observation_width and _height."
            )
        dense = [spec for spec in specs if isinstance(spec, int)]
        stack = make.hidden([*convolutions, *dense], activate_last=agent.activate_embedder_output)
        self.convolutions, self.dense = stack[: len(convolutions)], stack[len(convolutions) :]

    def call(self, x: Tensor) -> Tensor:
        for layer in self.convolutions:
            x = layer(x)
        x = flatten(x)
        for layer in self.dense:
            x = layer(x)
        return x


def make_embedder(name: str, part: Input, agent: AgentParameters, make: LayerFactory) -> Any:
    chosen = agent.input_types.get(name)
    if isinstance(chosen, type):
        return chosen()
    if len(part.shape) == 3 and agent.residual_stages is not None:
        return ResidualEmbedder(agent.residual_stages, make)
    return Embedder(name, part, agent, make)


def flatten(x: Tensor) -> Tensor:
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])
