"""Embedders: each turns one input into a vector of features."""

import math
from collections.abc import Iterator
from typing import Any

from coach.backend import Tensor, tf
from coach.env_spec import Input, InputKind
from coach.errors import InputError
from coach.networks.convolution import run_convolutions, with_at_least_two_rows
from coach.networks.coverage import count_unseen, padding, smallest_image, unseen_edges
from coach.networks.input_kinds import default_layers
from coach.networks.layers import Composite, LayerFactory, make_user_layer
from coach.networks.residual import ResidualEmbedder
from coach.networks.scaling import scaled_shape
from coach.parameters import AgentParameters, InputTypes


class Embedder(Composite):
    """Convolutions if the input is a grid, then dense layers.

    Default convolutions get a border of zeros where they would otherwise miss the image's edge.
    """

    def __init__(self, name: str, part: Input, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype)
        field, specs = "agent.embedder_layers", agent.embedder_layers
        if agent.grid_layers is not None and part.kind is InputKind.GRID:
            field, specs = "agent.grid_layers", agent.grid_layers
        is_default = specs is None
        layers = default_layers(part, agent) if specs is None else specs
        convolutions = [spec for spec in layers if not isinstance(spec, int)]
        if len(part.shape) != 3:
            convolutions = []
        elif min(part.shape[:2]) < (side := smallest_image(convolutions)):
            raise InputError(
                f"The input {name!r} is {part.shape[0]}×{part.shape[1]}, and its embedder needs "
                f"{side}×{side} or more. Use EmbedderComplexity.Shallow, smaller "
                f"{field}, or a larger env.desired_observation_width and _height."
            )
        dense = [spec for spec in layers if isinstance(spec, int)]
        stack = make.hidden([*convolutions, *dense], activate_last=agent.activate_embedder_output)
        self._pools = bool(convolutions) and agent.pool_image_features
        self.convolutions, self.dense = stack[: len(convolutions)], stack[len(convolutions) :]

        self._padding = ((0, 0), (0, 0))
        self.warning: str | None = None
        """What to tell the user, if its convolutions miss some of the input."""
        if not convolutions or (is_default and part.shape[:2] in make.published_image_sizes):
            return
        height, width = part.shape[:2]
        if is_default and not agent.legacy_embedders:
            self._padding = (padding(height, convolutions), padding(width, convolutions))
            return
        rows, columns = count_unseen(height, convolutions), count_unseen(width, convolutions)
        if rows or columns:
            if is_default:
                fix = "A new run with agent.legacy_embedders = False sees them all."
            else:
                fix = (
                    f"Change the kernels or strides in {field}, or set it to None: "
                    "the default layers see every cell."
                )
            self.warning = (
                f"The convolutions never see {rows} of the {height} rows and {columns} of the "
                f"{width} columns of the input {name!r}. {fix}"
            )

    def call(self, x: Tensor) -> Tensor:
        x = run_convolutions(self._convolve, x) if self.convolutions else flatten(x)
        for layer in self.dense:
            x = layer(x)
        return x

    def _convolve(self, x: Tensor) -> Tensor:
        if any(map(any, self._padding)):
            x = tf.pad(x, [(0, 0), *self._padding, (0, 0)])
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
        self._widths = tuple(each.shape[-1] for each in features)
        return tf.concat(features, axis=-1)

    def by_input(self, features: Tensor) -> dict[str, Tensor]:
        """What `call` returned, taken apart into each input's features."""
        return dict(zip(self.input_names, tf.split(features, self._widths, axis=-1), strict=True))

    def coverage_warnings(self, inputs: dict[str, Input], agent: AgentParameters) -> Iterator[str]:
        """Yield a warning for each input of which some cells cannot reach the features."""
        for name, embedder in zip(self.input_names, self.each, strict=True):
            if isinstance(embedder, Embedder) and embedder.warning:
                yield embedder.warning
            is_users = isinstance(agent.input_types.get(name), type)
            if is_users and len(inputs[name].shape) == 3:
                shape = scaled_shape(inputs[name], agent)
                if edges := unseen_edges(embedder, shape):
                    yield (
                        f"{type(embedder).__name__} never sees the last {' or '.join(edges)} of "
                        f"the input {name!r}. Give its convolutions and pools padding='same'."
                    )


def flatten(x: Tensor) -> Tensor:
    """From [B, ...] to [B, F]."""
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])
