"""The default layers for a picture, a small grid and a table."""

from collections.abc import Sequence

from coach.env_spec import SMALLEST_PICTURE, Input, InputKind
from coach.networks.layers import LayerSpec
from coach.parameters import AgentParameters, EmbedderComplexity, InputTypes

LARGEST_UNSTRIDED_GRID = 16
SMALLEST_HALVED_GRID = 8

PICTURE_LAYERS: dict[EmbedderComplexity, list[LayerSpec]] = {
    EmbedderComplexity.Shallow: [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
    EmbedderComplexity.Deep: [
        (32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1),
        (128, 3, 2), (128, 3, 1), (256, 3, 2), (256, 3, 1),
    ],
}  # fmt: skip
GRID_LAYERS: dict[EmbedderComplexity, list[LayerSpec]] = {
    EmbedderComplexity.Shallow: [(16, 3, 1)],  # MinAtar's (Young and Tian, 2019, arXiv:1903.03176)
    EmbedderComplexity.Deep: [(16, 2, 1), (32, 2, 1), (64, 2, 1)],
}
HALVING_LAYER: LayerSpec = (32, 4, 2)
"""Follows those on a larger grid, or the middleware would get tens of thousands of features."""
VECTOR_LAYERS: dict[EmbedderComplexity, list[LayerSpec]] = {
    EmbedderComplexity.Shallow: [256],
    EmbedderComplexity.Deep: [128, 128, 128],
}


def kind_of(part: Input, agent: AgentParameters) -> InputKind:
    """What the default embedder takes an input for."""
    if agent.legacy_embedders:
        is_picture = len(part.shape) == 3 and min(part.shape[:2]) >= SMALLEST_PICTURE
        return InputKind.PICTURE if is_picture else InputKind.VECTOR
    return part.kind


def default_layers(part: Input, agent: AgentParameters) -> Sequence[LayerSpec]:
    """The layers of an input's embedder, where the preset names none."""
    kind = kind_of(part, agent)
    if kind is InputKind.PICTURE:
        return PICTURE_LAYERS[agent.embedder_complexity]
    if kind is InputKind.VECTOR:
        return VECTOR_LAYERS[agent.embedder_complexity]
    layers = GRID_LAYERS[agent.embedder_complexity]
    shorter, longer = sorted(part.shape[:2])
    if longer > LARGEST_UNSTRIDED_GRID and shorter >= SMALLEST_HALVED_GRID:
        return [*layers, HALVING_LAYER]
    return layers


def may_hold_codes(name: str, part: Input, agent: AgentParameters) -> bool:
    """Whether bytes may be small codes, as MiniGrid's are, and the preset leaves them to Coach.

    Divided by 255 as pixels are, such codes would all be next to zero.
    """
    is_small = len(part.shape) == 3 and max(part.shape[:2]) < SMALLEST_PICTURE
    return (
        is_small
        and not agent.legacy_embedders
        and agent.input_types.get(name) in (None, InputTypes.Observation)
        and agent.residual_stages is None
        and (agent.embedder_layers is None or agent.grid_layers is not None)
        and agent.input_rescaler == AgentParameters.input_rescaler
    )
