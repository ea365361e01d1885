"""What passes between the task and a simulator, and the reward."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]

STEP_MILLISECONDS = 100
STEP_SECONDS = STEP_MILLISECONDS / 1000
RUN_UP_STEPS = 30
"""Steps at full throttle, straight ahead, before an episode begins."""
RUN_UP_ROOM = 20.0
"""Metres of straight street ahead of a start. The run-up takes 15."""
CLEAR_START = 40.0
"""Metres around a start within which no other car is placed."""
KMH = 3.6
"""One metre a second, in km/h."""

FRONT_CAMERA = "observation"
"""The name of its input."""


class Controls(NamedTuple):
    """The pedals, from 0 to 1, and the wheel, from −1 (left) to 1 (right)."""

    throttle: float = 0.0
    steer: float = 0.0
    brake: float = 0.0


class Telemetry(NamedTuple):
    """What a simulator reports of the car after a step."""

    position: complex
    """x + iy in metres, on any fixed axes."""
    speed: float
    """Forward speed in km/h."""
    alignment: float
    """The mean, over the car's footprint, of the cosine between its heading and the best-aligned
    lane under each point. A point that is off the road or against the traffic counts as 0."""
    otherlane: float
    """The share of the footprint in an oncoming lane, outside junctions."""
    offroad: float
    """The share of the footprint on no lane."""
    collision: bool


def reward(car: Telemetry, steer: float, circling: bool = False) -> float:
    """Coach's reward, except that speed counts only on the road, along the lane, going somewhere.

    Coach paid for speed anywhere, so that a car on the sidewalk earned 25 of the possible 30.
    """
    progress = 0.0 if circling else car.speed * car.alignment
    return (
        min(progress - 1, 30)
        - 5 * car.otherlane
        - 5 * car.offroad
        - 100 * car.collision
        - 10 * abs(steer)
    )
