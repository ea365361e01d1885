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
from .world import ServerWorld

FIRST_MANAGER_PORT = 8000
TRIES_FOR_A_PEDESTRIAN = 5


class ServerTraffic:
    def __init__(self, stage: ServerWorld, config: SettingsFile, undo: ExitStack) -> None:
        self._stage, self._config = stage, config
        self._guides: list[Any] = []
        self._warned: set[str] = set()
        if config.vehicles:  # the manager lives in this process, and needs a port of its own
            port = undo.enter_context(claim_ports(FIRST_MANAGER_PORT)).getsockname()[1]
            self._manager = stage.client.get_trafficmanager(port)
            undo.callback(self._manager.shut_down)
            self._manager.set_synchronous_mode(True)

    def add_vehicles(self, places: list[Any], start: complex, random: np.random.Generator) -> None:
        if not (wanted := self._config.vehicles):
            return
        self._manager.set_random_device_seed(int(random.integers(2**31)))
        models, placed = self._models("vehicle.*"), 0
        for index in random.permutation(len(places)):
            place, model = places[index], models[random.integers(len(models))]
            is_clear = abs(to_plane(place.location) - start) > CLEAR_START
            if placed < wanted and is_clear and (vehicle := self._stage.try_spawn(model, place)):
                vehicle.set_autopilot(True, self._manager.get_port())
                placed += 1
        self._warn_if_short("NumberOfVehicles", wanted, placed)

    def add_pedestrians(self, random: np.random.Generator) -> None:
        if not (wanted := self._config.pedestrians):
            return
        stage, world = self._stage, self._stage.world
        world.set_pedestrians_seed(int(random.integers(2**31)))
        models = self._models("walker.pedestrian.*")
        for _ in range(wanted * TRIES_FOR_A_PEDESTRIAN):
            if len(self._guides) == wanted:
                break
            place, model = world.get_random_location_from_navigation(), random.choice(len(models))
            if place is not None and (walker := stage.try_spawn(models[model], _above(place))):
                guide = stage.blueprint("controller.ai.walker")
                self._guides.append(stage.attach(guide, carla.Transform(), walker))
        stage.tick()  # a guide starts from where the client last saw its walker
        for guide in self._guides:
            guide.start()
            if (goal := world.get_random_location_from_navigation()) is not None:
                guide.go_to_location(goal)
        self._warn_if_short("NumberOfPedestrians", wanted, len(self._guides))

    def halt(self) -> None:
        """Take the pedestrians out of the navigation, before they are destroyed."""
        while self._guides:
            self._guides.pop().stop()

    def _models(self, pattern: str) -> list[Any]:
        return sorted(self._stage.library.filter(pattern), key=lambda model: model.id)

    def _warn_if_short(self, key: str, wanted: int, placed: int) -> None:
        if placed < wanted and key not in self._warned:
            self._warned.add(key)
            print(
                f"Warning: {key}={wanted}, but the CARLA server at {self._stage.server.address} "
                f"found room for {placed}.",
                file=sys.stderr,
                flush=True,
            )


def _above(place: Any) -> Any:
    """A walker's origin is its middle, so one that is put on the ground would be stuck in it."""
    return carla.Transform(carla.Location(place.x, place.y, place.z + 1))
