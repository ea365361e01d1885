"""What the task of routes asks of a simulator, and the state that a simulator reports.

Units are metres and seconds. Points and directions are complex numbers, as in `geometry`.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from .geometry import FloatArray, IndexArray, PlanePoints, Pose
from .lanes import LaneGraph
from .scoring import Infraction
from .task import Controls, Image


class CarSpec(NamedTuple):
    """The size of the agent's car, and about how it answers its controls."""

    length: float
    width: float
    wheelbase: float
    steering_lock: float
    """Radians by which the front wheels turn at a steer of 1."""
    acceleration: float
    """m/s² at full throttle."""
    braking: float
    """m/s² at full brake."""
    drag: float
    """The m/s² that a coasting car loses for each m/s of its speed."""


class Actors(NamedTuple):
    """Other cars or pedestrians, as boxes. Each array has a row for each of them."""

    positions: PlanePoints
    """Of their centres."""
    headings: PlanePoints
    speeds: FloatArray
    """Along their headings."""
    sizes: PlanePoints
    """`length + 1j * width`."""

    def within(self, metres: float, of: complex) -> "Actors | None":
        """Those that are this near a point, or None if there are none."""
        near = np.flatnonzero(np.abs(self.positions - of) < metres)
        return Actors._make(rows[near] for rows in self) if near.size else None


NOBODY = Actors(np.empty(0, complex), np.empty(0, complex), np.empty(0), np.empty(0, complex))


class Light(IntEnum):
    """The colour of a traffic light. One that is off counts as green."""

    GREEN = 0
    YELLOW = 1
    RED = 2


class StopLines(NamedTuple):
    """Where cars wait for traffic lights, with a row for each lane that a light governs."""

    positions: PlanePoints
    """On the lane's centre."""
    headings: PlanePoints
    """The lane's direction of travel."""


class Collision(NamedTuple):
    """Something that the car touched during a step."""

    kind: Infraction
    """One of `scoring.COLLISIONS`."""
    actor: int = 0
    """Tells one car or pedestrian from another of its kind."""


class WorldState(NamedTuple):
    """The state of the world after a step. The task never changes its arrays."""

    car: Pose
    """Of the centre of the agent's car."""
    speed: float
    """Its forward speed."""
    vehicles: Actors
    """The other cars."""
    pedestrians: Actors
    lights: IndexArray
    """The `Light` at each of the level's `StopLines`."""
    collisions: Sequence[Collision] = ()


class Level(NamedTuple):
    """What stays the same in all episodes on a map."""

    graph: LaneGraph
    stop_lines: StopLines


class Conditions(NamedTuple):
    """The weather and the traffic of an episode."""

    weather: str
    """One of CARLA's names, as in `settings_file.WEATHERS`."""
    vehicles: int
    """The number of other cars. A simulator places fewer if it has no room for them."""
    pedestrians: int


class World(Protocol):
    """A simulator, as `RoutesEnv` uses it: `load` and `begin` for each episode, and then `step`."""

    car: CarSpec
    """Read after each `begin`."""

    def load(self, level: str) -> Level:
        """Make `level` the current map. Return the same graph object while the map is the same."""

    def begin(
        self,
        start: Pose,
        conditions: Conditions,
        vehicle_random: np.random.Generator,
        pedestrian_random: np.random.Generator,
    ) -> WorldState:
        """Stand the car at rest at `start`, and set the weather, the lights and new traffic."""

    def step(self, controls: Controls) -> WorldState:
        """Hold the controls for `STEP_SECONDS`."""

    def look(self) -> dict[str, Image]:
        """What each camera of `Settings.cameras` sees now, in new arrays."""

    def close(self) -> None:
        """Release the simulator. A later `load` opens it again."""
