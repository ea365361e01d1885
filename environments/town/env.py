"""The driving task in the embedded town."""

import cmath
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coach.parameters import Carla

from ..driving import Controls, DrivingEnv, Settings, Telemetry
from ..driving.geometry import Pose
from ..driving.task import KMH, Image
from .camera import make_camera
from .car import FOOTPRINT, LENGTH, WIDTH, Car
from .town import load_town
from .traffic import TownTraffic
from .weather import find_weather

START_OFFSET = 0.5
"""The most metres by which a start is off its lane's centre."""
START_SKEW = math.radians(2)


class TownEnv(DrivingEnv):
    """The embedded town, as `parameters` describe it. Keywords override their fields."""

    car: Car
    """Without traffic, all the state of the simulation. Assign to it to move the car."""

    def __init__(
        self, parameters: Carla | None = None, render_mode: str | None = None, **overrides: Any
    ) -> None:
        super().__init__(Settings.read(parameters, **overrides), render_mode)
        config = self.settings.config
        specs = self.settings.cameras
        self.town = load_town(self.settings.level)
        self.traffic: TownTraffic | None = None
        if config.vehicles or config.pedestrians:
            self.traffic = TownTraffic.from_file(self.town, config)
        weather = find_weather(config.weather)
        self._cameras = {name: make_camera(spec, weather) for name, spec in specs.items()}

    def autopilot(self) -> NDArray[np.float32]:
        """The autopilot's action for the current state. Asking changes nothing."""
        self._require_reset()
        obstacles = None
        if self.traffic and self.traffic.vehicles:
            obstacles = self.traffic.vehicles.obstacles()
        return self.town.autopilot.act(self.car, obstacles)

    def _place_car(self) -> None:
        start = self.np_random.choice(self.town.starts)
        point = complex(self.town.graph.points[start])
        direction = complex(self.town.graph.directions[start])
        offset, skew = self.np_random.uniform(-1, 1, 2).tolist()
        self.car = Car(
            position=point + 1j * direction * offset * START_OFFSET,
            heading=direction * cmath.exp(1j * skew * START_SKEW),
        )
        if self.traffic:
            vehicle_random = self._traffic_random(self.settings.config.vehicle_seed)
            pedestrian_random = self._traffic_random(self.settings.config.pedestrian_seed)
            self.traffic.reset(self.car, vehicle_random, pedestrian_random)

    def _drive(self, controls: Controls) -> Telemetry:
        car = self.car.driven(controls)
        collision = self.town.scenery.touches(car.position, car.heading, LENGTH, WIDTH)
        if self.traffic:
            self.traffic.advance(car)
            collision = collision or self.traffic.touched(car) is not None
        if collision:
            car = replace(self.car, speed=0.0)
        self.car = car
        overlap = self.town.graph.overlap(car.position, car.heading, FOOTPRINT)
        return Telemetry(car.position, car.speed * KMH, *overlap, collision)

    def _look(self) -> dict[str, Image]:
        ground = self.town.ground
        scenery = self.town.scenery
        car = Pose(self.car.position, self.car.heading)
        if self.traffic:
            scenery = self.traffic.added_to(scenery, car.position)
        return {
            name: camera.capture(ground, scenery, car) for name, camera in self._cameras.items()
        }
