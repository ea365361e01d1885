"""The embedded town as a simulator for the task of routes."""

from dataclasses import replace

import numpy as np

from ..driving import Controls, Settings
from ..driving.geometry import Pose
from ..driving.scoring import Infraction
from ..driving.task import Image
from ..driving.world import NOBODY, Actors, Collision, Conditions, Level, WorldState
from .actor_shapes import PERSON_SIZE
from .camera import make_camera
from .car import LENGTH, SPEC, WIDTH, Car
from .crossing_pedestrians import CrossingPedestrians
from .lights import Signals, TrafficLights, signals_of
from .signalled_vehicles import SignalledVehicles
from .town import Town, load_town
from .traffic import TownTraffic
from .vehicles import free_places
from .weather import find_weather

CAR_SIZE = complex(LENGTH, WIDTH)


class TownWorld:
    """The town with traffic lights, cars that obey them, and pedestrians who cross. A `World`."""

    car = SPEC
    town: Town
    player: Car
    """The agent's car. Assign to it to move the car."""
    lights: TrafficLights
    vehicles: SignalledVehicles | None
    pedestrians: CrossingPedestrians | None

    def __init__(self, settings: Settings) -> None:
        self._specs = settings.cameras
        self._loaded: dict[str, tuple[Town, Signals]] = {}

    def load(self, level: str) -> Level:
        if level not in self._loaded:
            town = load_town(level)
            self._loaded[level] = town, signals_of(town)
        self.town, self._signals = self._loaded[level]
        return Level(self.town.graph, self._signals.stop_lines)

    def begin(
        self,
        start: Pose,
        conditions: Conditions,
        vehicle_random: np.random.Generator,
        pedestrian_random: np.random.Generator,
    ) -> WorldState:
        weather = find_weather(conditions.weather)
        self._cameras = {name: make_camera(spec, weather) for name, spec in self._specs.items()}
        self.player = Car(*start)
        self.lights = TrafficLights(self._signals, vehicle_random)
        self.pedestrians = None
        if conditions.pedestrians:
            self.pedestrians = CrossingPedestrians(self.town, conditions.pedestrians)
        self.vehicles = None
        if cars := min(conditions.vehicles, len(free_places(self.town.graph, start.position))):
            self.vehicles = SignalledVehicles(self.town.graph, cars, self.lights, self.pedestrians)
        self._traffic = None
        if self.vehicles or self.pedestrians:
            self._traffic = TownTraffic(self.vehicles, self.pedestrians)
            self._traffic.reset(self.player, vehicle_random, pedestrian_random)
        return self._scene([])

    def step(self, controls: Controls) -> WorldState:
        car = self.player.driven(controls)
        self.lights.advance(self.vehicles.busy_junctions() if self.vehicles else np.empty(0, int))
        if self._traffic:
            self._traffic.advance(car)
        if self.pedestrians:
            self.pedestrians.cross(self._all_cars(car))
        collisions = self._collisions(car)
        self.player = replace(self.player, speed=0.0) if collisions else car
        return self._scene(collisions)

    def look(self) -> dict[str, Image]:
        car = Pose(self.player.position, self.player.heading)
        scenery = self.lights.scenery()
        if self._traffic:
            scenery = self._traffic.added_to(scenery, car.position)
        ground = self._signals.ground
        return {name: each.capture(ground, scenery, car) for name, each in self._cameras.items()}

    def close(self) -> None:
        """The town holds nothing to release."""

    def _collisions(self, car: Car) -> list[Collision]:
        collisions = []
        if self.town.scenery.touches(car.position, car.heading, LENGTH, WIDTH):
            collisions.append(Collision(Infraction.STATIC))
        if self._traffic and (actor := self._traffic.touched(car)) is not None:
            is_vehicle = self.vehicles is not None and actor < self.vehicles.count
            kind = Infraction.VEHICLE if is_vehicle else Infraction.PEDESTRIAN
            collisions.append(Collision(kind, actor))
        return collisions

    def _all_cars(self, player: Car) -> Actors:
        own = (player.position, player.heading, player.speed, CAR_SIZE)
        others = _actors(self.vehicles, CAR_SIZE)
        return Actors(
            *(np.concatenate([rows, [row]]) for rows, row in zip(others, own, strict=True))
        )

    def _scene(self, collisions: list[Collision]) -> WorldState:
        return WorldState(
            Pose(self.player.position, self.player.heading),
            self.player.speed,
            _actors(self.vehicles, CAR_SIZE),
            _actors(self.pedestrians, PERSON_SIZE),
            self.lights.states,
            collisions,
        )


def _actors(group: SignalledVehicles | CrossingPedestrians | None, size: complex) -> Actors:
    if group is None:
        return NOBODY
    return Actors(group.positions, group.headings, group.speeds, np.full(group.count, size))
