"""Other cars, driven by CARLA's traffic manager, and pedestrians, led by its navigation."""

import sys
from contextlib import ExitStack
from typing import Any

import carla
import numpy as np

from ..driving.map_lanes import to_heading, to_plane
from ..driving.task import CLEAR_START
from ..driving.world import Actors
from .ports import claim_ports
from .world import ActorGroup, ServerWorld

FIRST_MANAGER_PORT = 8000
TRIES_FOR_A_PEDESTRIAN = 5
CROSSING_SHARE = 0.3
"""Of the pedestrians, on routes: those that may cross a road anywhere."""
OTHER_LEVEL = 4.0
"""Metres above or below the agent's car from which an actor is on another road, as at a bridge."""


class ServerTraffic:
    """Cars and pedestrians, spawned anew for each episode.

    Args:
        cleanup: receives the steps that remove the traffic and stop its manager.
    """

    def __init__(self, world: ServerWorld, cleanup: ExitStack) -> None:
        self._world = world
        self._cleanup = cleanup
        self._actors = ActorGroup(world)
        self._manager: Any = None
        self._vehicles: list[Any] = []
        self._walkers: list[Any] = []
        self._controllers: list[Any] = []
        self._cross_factor = 0.0
        self._sizes: dict[str, complex] = {}
        self._warned: set[str] = set()
        # This runs after the manager's shutdown, which aborts the process if its cars are gone.
        cleanup.callback(self.destroy)

    def add_vehicles(
        self,
        wanted: int,
        spawn_points: list[Any],
        ego_position: complex,
        random: np.random.Generator,
    ) -> None:
        """Spawn cars at random spawn points, none of them near the agent's car."""
        if not wanted:
            return
        if self._manager is None:
            self._start_manager()
        self._manager.set_random_device_seed(int(random.integers(2**31)))
        blueprints = self._world.blueprints("vehicle.*")
        for index in random.permutation(len(spawn_points)):
            point = spawn_points[index]
            blueprint = blueprints[random.integers(len(blueprints))]
            if len(self._vehicles) == wanted:
                break
            if abs(to_plane(point.location) - ego_position) <= CLEAR_START:
                continue
            vehicle = self._actors.try_spawn(blueprint, point)
            if vehicle is not None:
                vehicle.set_autopilot(True, self._manager.get_port())
                self._vehicles.append(vehicle)
        self._warn_if_short("cars", wanted, len(self._vehicles))

    def add_pedestrians(self, wanted: int, random: np.random.Generator) -> None:
        """Spawn walkers on the sidewalks, and send each to a random place."""
        if not wanted:
            return
        world = self._world.carla_world
        world.set_pedestrians_cross_factor(self._cross_factor)
        world.set_pedestrians_seed(int(random.integers(2**31)))
        walkers = self._spawn_walkers(wanted, random)
        self._walkers = walkers
        blueprint = self._world.blueprint("controller.ai.walker")
        controllers = [self._actors.attach(blueprint, carla.Transform(), each) for each in walkers]
        self._world.tick()  # a controller starts from where the client last saw its walker
        for walker, controller in zip(walkers, controllers, strict=True):
            controller.start()
            self._controllers.append(controller)
            # `start` turns both of these off, so that the car could not touch the walker.
            walker.set_collisions(True)
            walker.set_simulate_physics(True)
            goal = world.get_random_location_from_navigation()
            if goal is not None:
                controller.go_to_location(goal)
        self._warn_if_short("pedestrians", wanted, len(walkers))

    def let_pedestrians_cross(self) -> None:
        """Have some of the walkers that are added from now on cross roads."""
        self._cross_factor = CROSSING_SHARE

    def actors_near(self, height: float) -> tuple[Actors, Actors]:
        """The cars and the pedestrians at about this z, at the last tick."""
        snapshot = self._world.carla_world.get_snapshot()
        return (
            self._as_boxes(self._vehicles, snapshot, height),
            self._as_boxes(self._walkers, snapshot, height),
        )

    def destroy(self) -> None:
        """Remove all cars and pedestrians from the server."""
        while self._controllers:
            self._controllers.pop().stop()
        self._vehicles = []
        self._walkers = []
        self._actors.destroy()

    def _start_manager(self) -> None:
        """Start the traffic manager. It lives in this process, and needs a port of its own."""
        claim = self._cleanup.enter_context(claim_ports(FIRST_MANAGER_PORT))
        self._manager = self._world.client.get_trafficmanager(claim.getsockname()[1])
        self._cleanup.callback(self._manager.shut_down)
        self._manager.set_synchronous_mode(True)

    def _as_boxes(self, actors: list[Any], snapshot: Any, height: float) -> Actors:
        rows = []
        for actor in actors:
            state = snapshot.find(actor.id)
            if state is None:  # the server has removed it
                continue
            transform = state.get_transform()
            if abs(transform.location.z - height) < OTHER_LEVEL:
                speed = state.get_velocity().dot(transform.get_forward_vector())
                position = to_plane(transform.location)
                rows.append((position, to_heading(transform.rotation), speed, self._size(actor)))
        positions, headings, speeds, sizes = np.array(rows, complex).reshape(-1, 4).T
        return Actors(positions, headings, speeds.real, sizes)

    def _size(self, actor: Any) -> complex:
        """`length + 1j * width`, asked of the server once for each blueprint."""
        if actor.type_id not in self._sizes:
            extent = actor.bounding_box.extent
            self._sizes[actor.type_id] = 2 * complex(extent.x, extent.y)
        return self._sizes[actor.type_id]

    def _spawn_walkers(self, wanted: int, random: np.random.Generator) -> list[Any]:
        blueprints = self._world.blueprints("walker.pedestrian.*")
        walkers: list[Any] = []
        for _ in range(wanted * TRIES_FOR_A_PEDESTRIAN):
            if len(walkers) == wanted:
                break
            place = self._world.carla_world.get_random_location_from_navigation()
            if place is None:
                continue
            blueprint = blueprints[random.integers(len(blueprints))]
            if blueprint.has_attribute("is_invincible"):  # such a walker raises no collision
                blueprint.set_attribute("is_invincible", "false")
            # A walker's origin is its middle, so one that is put on the ground would stick in it.
            above = carla.Transform(carla.Location(place.x, place.y, place.z + 1))
            walker = self._actors.try_spawn(blueprint, above)
            if walker is not None:
                walkers.append(walker)
        return walkers

    def _warn_if_short(self, kind: str, wanted: int, placed: int) -> None:
        if placed < wanted and kind not in self._warned:
            self._warned.add(kind)
            print(
                f"Warning: The traffic is to have {wanted} {kind}, but the CARLA server at "
                f"{self._world.server.address} found room for {placed}.",
                file=sys.stderr,
                flush=True,
            )
