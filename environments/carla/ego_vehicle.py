"""The agent's car on a server, with its sensors."""

import math
import time
from typing import Any

import carla

from coach.errors import InputError, RunError

from ..driving import Controls, Settings, Telemetry
from ..driving.geometry import Pose
from ..driving.lanes import LaneGraph, footprint
from ..driving.map_lanes import to_heading, to_plane
from ..driving.scoring import Infraction
from ..driving.task import KMH, Image
from ..driving.world import CarSpec, Collision
from .sensors import CameraSensor, CollisionSensor
from .world import ActorGroup, ServerWorld

SETTLING_STEPS = 10
"""Ticks for the car to land: a spawn point is just above the road."""
SECONDS_FOR_A_FIRST_IMAGE = 0.2
"""A camera connects in the background, and the frames before that never arrive."""

# A server does not give these simply. They are estimates for a car, for the autopilot to use.
WHEELBASE_SHARE = 0.6
"""Of the car's length."""
ACCELERATION = 3.5
BRAKING = 7.0
DRAG = 0.2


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
        self._collisions.ignore_until(frame)  # those of the last episode, and of the landing

    def drive(self, controls: Controls) -> None:
        """Apply the controls, tick once, and wait for that frame's images."""
        self._car.apply_control(carla.VehicleControl(*controls))
        frame = self._world.tick()
        if late := self._late_camera(frame, self._world.timeout):
            raise self._no_image(late)

    def motion(self) -> tuple[Pose, float]:
        """The pose of the car's origin, and its forward speed in m/s, at the last tick."""
        transform = self._car.get_transform()
        speed = self._car.get_velocity().dot(transform.get_forward_vector())
        return Pose(to_plane(transform.location), to_heading(transform.rotation)), speed

    def height(self) -> float:
        """The car's z, at the last tick."""
        return float(self._car.get_location().z)

    def telemetry(self) -> Telemetry:
        """What the task of lane keeping needs to know of the last step."""
        pose, speed = self.motion()
        overlap = self._graph.overlap(*pose, self._footprint)
        # Polled last, so that an event has had as long as possible to arrive.
        return Telemetry(pose.position, speed * KMH, *overlap, bool(self._collisions.poll()))

    def collisions(self) -> list[Collision]:
        """What the car has hit since the last call. As in the Leaderboard, kerbs do not count."""
        return [
            Collision(_collision_kind(other.type_id), other.id)
            for other in self._collisions.poll()
            if "sidewalk" not in other.type_id
        ]

    def spec(self) -> CarSpec:
        """The car's size and steering as the server gives them, and estimates of the rest."""
        extent = self._car.bounding_box.extent
        lock = max(wheel.max_steer_angle for wheel in self._car.get_physics_control().wheels)
        return CarSpec(
            length=2 * extent.x,
            width=2 * extent.y,
            wheelbase=WHEELBASE_SHARE * 2 * extent.x,
            steering_lock=math.radians(lock),
            acceleration=ACCELERATION,
            braking=BRAKING,
            drag=DRAG,
        )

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


def _collision_kind(type_id: str) -> Infraction:
    if type_id.startswith("walker."):
        return Infraction.PEDESTRIAN
    if type_id.startswith("vehicle."):
        return Infraction.VEHICLE
    return Infraction.STATIC
