"""The agent's car on a server, for one episode."""

import time
from typing import Any

import carla

from coach.errors import InputError

from ..driving import Controls, Settings, Telemetry
from ..driving.lanes import LaneGraph, footprint
from ..driving.map_lanes import to_heading, to_plane
from ..driving.task import KMH, Image
from .sensors import CameraSensor, CollisionSensor
from .world import ServerWorld

SETTLING_STEPS = 10
"""A new car is dropped from just above the road."""
SECONDS_FOR_A_FIRST_IMAGE = 0.2
"""A camera connects in the background, and the frames before that never come."""


class Episode:
    def __init__(self, stage: ServerWorld, graph: LaneGraph, settings: Settings, starts: list[Any]):
        """Put the car at the first of `starts` that is free."""
        self._stage, self._graph = stage, graph
        name = settings.config.player_vehicle
        blueprint = stage.blueprint(name)
        if not name.startswith("vehicle."):
            raise InputError(f"PlayerVehicle={name} is no vehicle. Their names begin 'vehicle.'.")
        blueprint.set_attribute("role_name", "hero")
        for start in starts:
            if (car := stage.try_spawn(blueprint, start)) is not None:
                break
        else:
            raise stage.server.failure(f"has no free place for the car among {len(starts)} starts")
        self._car, self.start = car, to_plane(start.location)
        box = car.bounding_box
        self._footprint = to_plane(box.location) + footprint(2 * box.extent.x, 2 * box.extent.y)
        self._collisions = CollisionSensor(stage, car)
        self._cameras = {
            name: CameraSensor(stage, spec, car) for name, spec in settings.cameras.items()
        }

    def settle(self) -> None:
        """Hold the brake until the car has landed and every camera is delivering."""
        self._car.apply_control(carla.VehicleControl(brake=1.0))
        for _ in range(SETTLING_STEPS):
            frame = self._stage.tick()
        deadline = time.monotonic() + self._stage.timeout
        while late := self._late_camera(frame, SECONDS_FOR_A_FIRST_IMAGE):
            if time.monotonic() > deadline:
                raise self._no_image(late)
            if self._cameras[late].is_silent:
                frame = self._stage.tick()
        self._collisions.felt_any()

    def drive(self, controls: Controls) -> Telemetry:
        self._car.apply_control(carla.VehicleControl(*controls))
        frame = self._stage.tick()
        pose = self._car.get_transform()
        position, heading = to_plane(pose.location), to_heading(pose.rotation)
        speed = self._car.get_velocity().dot(pose.get_forward_vector()) * KMH
        overlap = self._graph.overlap(position, heading, self._footprint)
        if late := self._late_camera(frame, self._stage.timeout):
            raise self._no_image(late)
        # Asked last, so that a report has had as long to travel as the images.
        return Telemetry(position, speed, *overlap, self._collisions.felt_any())

    def pictures(self) -> dict[str, Image]:
        return {name: camera.picture() for name, camera in self._cameras.items()}

    def _late_camera(self, frame: int, patience: float) -> str | None:
        for name, camera in self._cameras.items():
            if not camera.reaches(frame, patience):
                return name
        return None

    def _no_image(self, camera: str) -> Exception:
        return self._stage.server.failure(
            f"sent no image from the camera {camera!r} in {self._stage.timeout:g} seconds. If it "
            "is only slow, raise ServerTimeOut in the settings file"
        )
