"""Embedders: each turns one input into a vector of features."""

import math
from collections.abc import Sequence
from typing import Any

from coach.backend import Tensor, tf
from coach.env_spec import Input
from coach.errors import InputError
from coach.networks.convolution import run_convolutions, with_at_least_two_rows
from coach.networks.layers import Composite, LayerFactory, LayerSpec, make_user_layer
from coach.networks.residual import ResidualEmbedder
from coach.parameters import AgentParameters, EmbedderComplexity, InputTypes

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
    """Whether an input gets convolutions by default. A grid too small for them is a vector."""
    smallest = smallest_image(IMAGE_LAYERS[EmbedderComplexity.Shallow])
    return len(part.shape) == 3 and min(part.shape[:2]) >= smallest


class Embedder(Composite):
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
        self._pools = bool(convolutions) and agent.pool_image_features
        self.convolutions, self.dense = stack[: len(convolutions)], stack[len(convolutions) :]

    def call(self, x: Tensor) -> Tensor:
        x = run_convolutions(self._convolve, x) if self.convolutions else flatten(x)
        for layer in self.dense:
            x = layer(x)
        return x

    def _convolve(self, x: Tensor) -> Tensor:
        for layer in self.convolutions:
            x = layer(x)
        return flatten(tf.nn.max_pool2d(x, x.shape[1:3], 1, "VALID") if self._pools else x)


def make_embedder(name: str, part: Input, agent: AgentParameters, make: LayerFactory) -> Any:
    """The embedder that the preset chooses for one input."""
    chosen = agent.input_types.get(name)
    if isinstance(chosen, type):
        return make_user_layer(chosen, "agent.input_types", name, agent)
    if chosen not in (None, InputTypes.Observation):  # the other kinds are vectors
        part = Input((math.prod(part.shape),), part.dtype)
    if len(part.shape) == 3 and agent.residual_stages is not None:
        return ResidualEmbedder(agent.residual_stages, make)
    return Embedder(name, part, agent, make)


class Embedders(Composite):
    """An embedder for each of some inputs. It returns their features side by side, as [B, F]."""

    def __init__(
        self, inputs: dict[str, Input], agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        self.input_names = tuple(inputs)
        self.each = [make_embedder(name, part, agent, make) for name, part in inputs.items()]

    def call(self, parts: list[Tensor]) -> Tensor:
        """`parts` has the scaled inputs, in the order of `input_names`."""
        features = []
        for embedder, part in zip(self.each, parts, strict=True):
            if isinstance(embedder, Embedder | ResidualEmbedder):
                embedded = embedder(part)
            else:  # a user's layer may convolve
                embedded = with_at_least_two_rows(embedder, part)
            features.append(tf.cast(flatten(embedded), self.compute_dtype))
        return tf.concat(features, axis=-1)


def flatten(x: Tensor) -> Tensor:
    """From [B, ...] to [B, F]."""
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])
