"""The car's cameras, and what their pixels mean in every simulator."""

import math
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from .task import Image

FARTHEST = 1000.0
"""Metres at which depth ends. The sky is there."""
STEREO_BASELINE = 0.5
"""Metres between the two cameras of a stereo pair."""

Tag = IntEnum(
    "Tag",
    "NONE ROAD SIDEWALK BUILDING WALL FENCE POLE TRAFFIC_LIGHT SIGN VEGETATION TERRAIN SKY "
    "PEDESTRIAN RIDER CAR TRUCK BUS TRAIN MOTORCYCLE BICYCLE STATIC DYNAMIC OTHER WATER ROAD_LINE "
    "GROUND BRIDGE RAIL_TRACK GUARD_RAIL",
    start=0,
)
"""The classes of semantic segmentation, numbered as in CARLA 0.9.16."""


class CameraKind(Enum):
    """What a camera's pixels hold."""

    COLOUR = auto()
    """[H, W, 3] RGB."""
    DEPTH = auto()
    """[H, W] bytes from `encode_depth`."""
    TAGS = auto()
    """[H, W] members of `Tag`."""


@dataclass(frozen=True)
class CameraSpec:
    """A camera on the car, on CARLA's axes: metres from the road under its centre, and degrees."""

    height: int
    width: int
    kind: CameraKind = CameraKind.COLOUR
    effects: bool = True
    """A colour picture has the server's bloom, blur and lens flare."""
    field_of_view: float = 90.0
    """Across the picture."""
    ahead: float = 2.0
    right: float = 0.0
    up: float = 1.4
    pitch: float = 0.0
    """Positive looks up."""
    yaw: float = 0.0
    """Positive looks right."""
    roll: float = 0.0

    @property
    def space(self) -> gymnasium.spaces.Box:
        channels = (3,) if self.kind is CameraKind.COLOUR else ()
        highest = max(Tag) if self.kind is CameraKind.TAGS else 255
        return gymnasium.spaces.Box(0, int(highest), (self.height, self.width, *channels), np.uint8)


def encode_depth(metres: NDArray[Any]) -> Image:
    """Distances along the camera's axis as bytes: 0 within 1 m, 85 at 10, 170 at 100, 255 at 1000.

    A logarithm spends the 256 values where they matter, in steps of 2.7%.
    """
    levels = np.log(metres.clip(1, FARTHEST), dtype=np.float32) * (255 / math.log(FARTHEST))
    return np.asarray(levels.round(), np.uint8)
