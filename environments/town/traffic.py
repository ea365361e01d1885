"""The town's other cars and pedestrians, for the cameras and for collisions."""

import functools
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..driving.geometry import IndexArray
from ..driving.settings_file import SettingsFile
from .actor_shapes import PAINTS, person, van
from .car import LENGTH, WIDTH, Car
from .pedestrians import Pedestrians
from .projection import FAR
from .scenery import Scenery
from .town import Town
from .vehicles import Vehicles, require_room


class TownTraffic:
    """Moves the cars and pedestrians, and gives them their shapes."""

    def __init__(self, vehicles: Vehicles | None, pedestrians: Pedestrians | None) -> None:
        self.vehicles = vehicles
        self.pedestrians = pedestrians
        counts = (group.count if group else 0 for group in (vehicles, pedestrians))
        self._figures, self._owners = _figures(*counts)

    @classmethod
    def from_file(cls, town: Town, config: SettingsFile) -> Self:
        """The traffic that a settings file asks for in the task `'lane'`."""
        if config.vehicles:
            require_room(town.graph, town.starts, config.vehicles)
        return cls(
            Vehicles(town.graph, config.vehicles) if config.vehicles else None,
            Pedestrians(town.ground, config.pedestrians) if config.pedestrians else None,
        )

    def reset(
        self, player: Car, vehicles: np.random.Generator, pedestrians: np.random.Generator
    ) -> None:
        if self.vehicles:
            self.vehicles.reset(vehicles, player)
        if self.pedestrians:
            self.pedestrians.reset(pedestrians)

    def advance(self, player: Car) -> None:
        if self.vehicles:
            self.vehicles.advance(player)
        if self.pedestrians:
            self.pedestrians.advance()

    def touched(self, car: Car) -> int | None:
        """The index, among the cars and then the pedestrians, of one that `car` collides with."""
        walls, near = self._near(car.position, LENGTH + WIDTH)
        wall = near.touched(car.position, car.heading, LENGTH, WIDTH) if near else None
        return None if wall is None else int(self._owners[walls][wall])

    def added_to(self, scenery: Scenery, position: complex) -> Scenery:
        """The scenery, with the traffic that might be seen from `position`."""
        _, near = self._near(position, FAR)
        return scenery if near is None else Scenery.join([scenery, near])

    def _near(self, position: complex, within: float) -> tuple[NDArray[np.bool_], Scenery | None]:
        """Which of the figures' walls are near a point, and those walls in their places."""
        groups = [group for group in (self.vehicles, self.pedestrians) if group]
        positions = np.concatenate([group.positions for group in groups])[self._owners]
        walls = np.abs(positions - position) < within
        if not walls.any():
            return walls, None
        headings = np.concatenate([group.headings for group in groups])[self._owners]
        return walls, self._figures.placed(walls, positions[walls], headings[walls])


@functools.lru_cache(maxsize=16)
def _figures(cars: int, people: int) -> tuple[Scenery, IndexArray]:
    """The walls of all cars and pedestrians, and for each the index of the one it belongs to."""
    figures = [van(PAINTS[number % len(PAINTS)]) for number in range(cars)]
    figures += [person(PAINTS[number % len(PAINTS)]) for number in range(people)]
    owners = np.repeat(np.arange(len(figures)), [len(each.middles) for each in figures])
    return Scenery.join(figures), owners
