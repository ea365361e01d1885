"""The town's other cars and pedestrians, for the cameras and for collisions."""

import numpy as np

from ..driving.settings_file import SettingsFile
from .actor_shapes import PAINTS, person, van
from .car import LENGTH, WIDTH, Car
from .pedestrians import Pedestrians
from .projection import FAR
from .scenery import Scenery
from .town import Town
from .vehicles import Vehicles


class TownTraffic:
    """Moves the cars and pedestrians, and gives them their shapes."""

    def __init__(self, town: Town, config: SettingsFile) -> None:
        cars = config.vehicles
        people = config.pedestrians
        self.vehicles = Vehicles(town.graph, town.starts, cars) if cars else None
        self.pedestrians = Pedestrians(town.ground, people) if people else None
        figures = [van(PAINTS[number % len(PAINTS)]) for number in range(cars)]
        figures += [person(PAINTS[number % len(PAINTS)]) for number in range(people)]
        self._figures = Scenery.join(figures)
        self._owners = np.repeat(np.arange(len(figures)), [len(each.middles) for each in figures])
        """For each wall, the index of the car or pedestrian that it belongs to."""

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

    def touches(self, car: Car) -> bool:
        """Whether `car` collides with another car or a pedestrian."""
        near = self._near(car.position, LENGTH + WIDTH)
        return near is not None and near.touches(car.position, car.heading, LENGTH, WIDTH)

    def added_to(self, scenery: Scenery, position: complex) -> Scenery:
        """The scenery, with the traffic that might be seen from `position`."""
        near = self._near(position, FAR)
        return scenery if near is None else Scenery.join([scenery, near])

    def _near(self, position: complex, within: float) -> Scenery | None:
        groups = [group for group in (self.vehicles, self.pedestrians) if group]
        positions = np.concatenate([group.positions for group in groups])[self._owners]
        headings = np.concatenate([group.headings for group in groups])[self._owners]
        walls = np.abs(positions - position) < within
        return (
            self._figures.placed(walls, positions[walls], headings[walls]) if walls.any() else None
        )
