"""The driving task in the embedded town."""

import cmath
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coach.parameters import Carla

from ..driving import Controls, DrivingEnv, Settings, Telemetry
from ..driving.task import CAMERA_AHEAD, FRONT_CAMERA, KMH, Image
from .camera import Camera
from .car import FOOTPRINT, LENGTH, WIDTH, Car
from .town import load_town

START_OFFSET = 0.5
"""The most metres by which a start is off its lane's centre."""
START_SKEW = math.radians(2)


class TownEnv(DrivingEnv):
    """The embedded town, as `parameters` describe it. Keywords override their fields."""

    car: Car
    """All the state of the simulation. Assign to it to move the car."""

    def __init__(
        self, parameters: Carla | None = None, render_mode: str | None = None, **overrides: Any
    ) -> None:
        super().__init__(Settings.read(parameters, **overrides), render_mode)
        self.town = load_town(self.settings.level)
        self._camera = Camera(self.settings.server_height, self.settings.server_width)

    def autopilot(self) -> NDArray[np.float32]:
        """The autopilot's action for the current state. Asking changes nothing."""
        self._require_reset()
        return self.town.autopilot.act(self.car)

    def _place_car(self) -> None:
        graph, start = self.town.graph, self.np_random.choice(self.town.starts)
        point, direction = complex(graph.points[start]), complex(graph.directions[start])
        offset, skew = self.np_random.uniform(-1, 1, 2).tolist()
        self.car = Car(
            position=point + 1j * direction * offset * START_OFFSET,
            heading=direction * cmath.exp(1j * skew * START_SKEW),
        )

    def _drive(self, controls: Controls) -> Telemetry:
        car = self.car.driven(controls)
        collision = self.town.scenery.touches(car.position, car.heading, LENGTH, WIDTH)
        self.car = car = replace(self.car, speed=0.0) if collision else car
        footing = self.town.graph.footing(car.position, car.heading, FOOTPRINT)
        return Telemetry(car.position, car.speed * KMH, *footing, collision)

    def _look(self) -> dict[str, Image]:
        town, car = self.town, self.car
        lens = car.position + CAMERA_AHEAD * car.heading
        return {FRONT_CAMERA: self._camera.shoot(town.ground, town.scenery, lens, car.heading)}
