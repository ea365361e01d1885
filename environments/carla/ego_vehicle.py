"""The agent's car on a server, with its sensors."""

import time
from typing import Any

import carla

from coach.errors import InputError, RunError

from ..driving import Controls, Settings, Telemetry
from ..driving.lanes import LaneGraph, footprint
from ..driving.map_lanes import to_heading, to_plane
from ..driving.task import KMH, Image
from .sensors import CameraSensor, CollisionSensor
from .world import ActorGroup, ServerWorld

SETTLING_STEPS = 10
"""Ticks for the car to land: a spawn point is just above the road."""
SECONDS_FOR_A_FIRST_IMAGE = 0.2
"""A camera connects in the background, and the frames before that never arrive."""


class EgoVehicle:
    """The car and its sensors, which serve for all episodes.

    Servers leak GPU memory, and in the end crash, if cameras are spawned again and again.
    """

    def __init__(self, world: ServerWorld, graph: LaneGraph, settings: Settings) -> None:
        self._world = world
        self._graph = graph
        self._settings = settings
        self._actors = ActorGroup(world)
        self._car: Any = None

    def place(self, starts: list[Any]) -> complex:
        """Stand the car at the first free one of `starts` (transforms), and return its position."""
        # The server destroys a car that falls off the map.
        if self._car is None or not self._world.has_actor(self._car):
            self.destroy()
            start = self._spawn(starts)
        else:
            start = starts[0]
            self._car.set_target_velocity(carla.Vector3D())
            self._car.set_target_angular_velocity(carla.Vector3D())
            self._car.set_transform(start)
        self._car.apply_control(carla.VehicleControl(brake=1.0))
        return to_plane(start.location)

    def settle(self) -> None:
        """Tick until the car has landed and every camera delivers the current frame."""
        for _ in range(SETTLING_STEPS):
            frame = self._world.tick()
        deadline = time.monotonic() + self._world.timeout
        while late := self._late_camera(frame, SECONDS_FOR_A_FIRST_IMAGE):
            if time.monotonic() > deadline:
                raise self._no_image(late)
            if not self._cameras[late].has_image:
                frame = self._world.tick()
        self._collisions.poll()  # drops those of the last episode, and of the landing

    def drive(self, controls: Controls) -> Telemetry:
        """Apply the controls, tick once, and wait for that frame's images."""
        self._car.apply_control(carla.VehicleControl(*controls))
        frame = self._world.tick()
        pose = self._car.get_transform()
        position = to_plane(pose.location)
        speed = self._car.get_velocity().dot(pose.get_forward_vector()) * KMH
        overlap = self._graph.overlap(position, to_heading(pose.rotation), self._footprint)
        if late := self._late_camera(frame, self._world.timeout):
            raise self._no_image(late)
        # Polled last, so that an event has had as long to arrive as the images.
        return Telemetry(position, speed, *overlap, self._collisions.poll())

    def images(self) -> dict[str, Image]:
        """Each camera's latest image, by the name of its input."""
        return {name: camera.image() for name, camera in self._cameras.items()}

    def destroy(self) -> None:
        """Remove the car and its sensors from the server."""
        self._car = None
        self._actors.destroy()

    def _spawn(self, starts: list[Any]) -> Any:
        """Spawn the car and its sensors, and return the start that was free."""
        name = self._settings.config.player_vehicle
        blueprint = self._world.blueprint(name)
        if not name.startswith("vehicle."):
            raise InputError(f"PlayerVehicle={name} is no vehicle. Their names begin 'vehicle.'.")
        blueprint.set_attribute("role_name", "hero")
        for start in starts:
            self._car = self._actors.try_spawn(blueprint, start)
            if self._car is not None:
                self._attach_sensors()
                return start
        raise self._world.server.failure(
            f"has no free place for the car among {len(starts)} starts"
        )

    def _attach_sensors(self) -> None:
        box = self._car.bounding_box
        self._footprint = to_plane(box.location) + footprint(2 * box.extent.x, 2 * box.extent.y)
        self._collisions = CollisionSensor(self._actors, self._car)
        self._cameras = {
            name: CameraSensor(self._actors, spec, self._car)
            for name, spec in self._settings.cameras.items()
        }

    def _late_camera(self, frame: int, timeout: float) -> str | None:
        """The name of a camera whose image of `frame` did not arrive in time, if there is one."""
        for name, camera in self._cameras.items():
            if not camera.wait_for(frame, timeout):
                return name
        return None

    def _no_image(self, camera: str) -> RunError:
        return self._world.server.failure(
            f"sent no image from the camera {camera!r} in {self._world.timeout:g} seconds. If it "
            "is only slow, raise ServerTimeOut in the settings file"
        )
