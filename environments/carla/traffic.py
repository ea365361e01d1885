"""Other cars, driven by CARLA's traffic manager, and pedestrians, led by its navigation."""

import sys
from contextlib import ExitStack
from typing import Any

import carla
import numpy as np

from ..driving.map_lanes import to_plane
from ..driving.settings_file import SettingsFile
from ..driving.task import CLEAR_START
from .ports import claim_ports
from .world import ActorGroup, ServerWorld

FIRST_MANAGER_PORT = 8000
TRIES_FOR_A_PEDESTRIAN = 5


class ServerTraffic:
    """The cars and pedestrians that the settings file asks for, spawned anew for each episode.

    Args:
        cleanup: receives the steps that remove the traffic and stop its manager.
    """

    def __init__(self, world: ServerWorld, config: SettingsFile, cleanup: ExitStack) -> None:
        self._world = world
        self._config = config
        self._actors = ActorGroup(world)
        self._controllers: list[Any] = []
        self._warned: set[str] = set()
        # This runs after the manager's shutdown, which aborts the process if its cars are gone.
        cleanup.callback(self.destroy)
        if config.vehicles:
            # The manager lives in this process, and needs a port of its own.
            claim = cleanup.enter_context(claim_ports(FIRST_MANAGER_PORT))
            self._manager = world.client.get_trafficmanager(claim.getsockname()[1])
            cleanup.callback(self._manager.shut_down)
            self._manager.set_synchronous_mode(True)

    def add_vehicles(
        self, spawn_points: list[Any], ego_position: complex, random: np.random.Generator
    ) -> None:
        """Spawn cars at random spawn points, none of them near the agent's car."""
        wanted = self._config.vehicles
        if not wanted:
            return
        self._manager.set_random_device_seed(int(random.integers(2**31)))
        blueprints = self._world.blueprints("vehicle.*")
        placed = 0
        for index in random.permutation(len(spawn_points)):
            point = spawn_points[index]
            blueprint = blueprints[random.integers(len(blueprints))]
            if placed == wanted:
                break
            if abs(to_plane(point.location) - ego_position) <= CLEAR_START:
                continue
            vehicle = self._actors.try_spawn(blueprint, point)
            if vehicle is not None:
                vehicle.set_autopilot(True, self._manager.get_port())
                placed += 1
        self._warn_if_short("NumberOfVehicles", wanted, placed)

    def add_pedestrians(self, random: np.random.Generator) -> None:
        """Spawn walkers on the sidewalks, and send each to a random place."""
        wanted = self._config.pedestrians
        if not wanted:
            return
        world = self._world.carla_world
        world.set_pedestrians_seed(int(random.integers(2**31)))
        walkers = self._spawn_walkers(wanted, random)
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
        self._warn_if_short("NumberOfPedestrians", wanted, len(walkers))

    def destroy(self) -> None:
        """Remove all cars and pedestrians from the server."""
        while self._controllers:
            self._controllers.pop().stop()
        self._actors.destroy()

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

    def _warn_if_short(self, key: str, wanted: int, placed: int) -> None:
        if placed < wanted and key not in self._warned:
            self._warned.add(key)
            print(
                f"Warning: {key}={wanted}, but the CARLA server at {self._world.server.address} "
                f"found room for {placed}.",
                file=sys.stderr,
                flush=True,
            )
