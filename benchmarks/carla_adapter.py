"""The CARLA adapter's speed, as a share of a bare client loop's, on the protocol stand-in.

python benchmarks/carla_adapter.py [--rounds N]

The stand-in answers at once, so this is the worst case: a real server's own time is added to both.
"""

import sys
from pathlib import Path

if __name__ == "__main__":  # to find the stand-in
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import argparse
import statistics
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import carla
import cv2
import numpy as np

from coach.environments.carla import CarlaEnv
from coach.environments.driving.lanes import footprint
from coach.parameters import Carla
from coach.preprocessing.images import ImageFilter
from tests.carla.remote import stand_in

FOOTPRINT = footprint(4.4, 1.8).tolist()
STEPS = 100
"""In a round: too few for random actions to reach the stand-in's fence."""


class BareClient:
    """The least that drives a car: a control, a tick and that frame's picture. No reward."""

    def __init__(self, port: int) -> None:
        self._client = carla.Client("127.0.0.1", port, worker_threads=2)
        self._world = world = self._client.get_world()
        world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.1))
        self._map = world.get_map()
        library, start = world.get_blueprint_library(), self._map.get_spawn_points()[0]
        self._car = world.spawn_actor(library.find("vehicle.ford.mustang"), start)
        blueprint = library.find("sensor.camera.rgb")
        blueprint.set_attribute("image_size_x", str(Carla.server_width))
        blueprint.set_attribute("image_size_y", str(Carla.server_height))
        self._camera = world.spawn_actor(blueprint, carla.Transform(), attach_to=self._car)
        self._images: SimpleQueue[Any] = SimpleQueue()
        self._camera.listen(self._images.put)
        while self._images.empty():
            world.tick()

    def step(self, action: Any) -> Any:
        self._car.apply_control(carla.VehicleControl(max(float(action[0]), 0), float(action[1])))
        frame = self._world.tick()
        while (image := self._images.get(timeout=10)).frame < frame:
            pass
        bgra = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)
        return cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB)

    def step_and_score(self, action: Any) -> Any:
        """Also ask for what the reward needs: the speed, and the lane under 20 points."""
        picture, pose = self.step(action), self._car.get_transform()
        self._car.get_velocity()
        for point in FOOTPRINT:
            location = pose.transform(carla.Location(point.real, point.imag))
            self._map.get_waypoint(location, project_to_road=False)
        return picture

    def close(self) -> None:
        self._camera.stop()
        actors = (self._camera, self._car)
        self._client.apply_batch_sync([carla.command.DestroyActor(actor) for actor in actors])


def rate(step: Callable[[Any], Any], seed: int) -> float:
    """Steps a second by the clock, with the preprocessing that `Carla` asks for."""
    preprocess = ImageFilter((Carla.server_height, Carla.server_width, 3), Carla(), "bilinear")
    actions = np.random.default_rng(seed).uniform(-1, 1, (STEPS, 2)).astype(np.float32)
    started = time.perf_counter()
    for action in actions:
        preprocess(step(action))
    return STEPS / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the CARLA adapter.")
    parser.add_argument("--rounds", type=int, default=60, help=f"of {STEPS} steps for each side")
    rounds = parser.parse_args().rounds
    with stand_in() as first, stand_in() as second:
        parameters = Carla()
        parameters.servers, parameters.verbose = [first.address], False
        bare = BareClient(second.port)
        with CarlaEnv(parameters) as env:
            sides = {
                "adapter": lambda action: env.step(action)[0],
                "bare client": bare.step,
                "bare client that looks up lanes": bare.step_and_score,
            }
            rates: dict[str, list[float]] = {name: [] for name in sides}
            for seed in range(rounds):
                env.reset(seed=seed)
                for name in np.random.default_rng(seed).permutation(list(sides)):
                    rates[name].append(rate(sides[name], seed))
        bare.close()
    ours = rates.pop("adapter")
    print(f"adapter: {statistics.median(ours):,.0f} steps/s")
    for name, theirs in rates.items():
        low, middle, high = statistics.quantiles(np.divide(ours, theirs).tolist())
        print(
            f"{name}: {statistics.median(theirs):,.0f} steps/s; the adapter runs at {middle:.0%} "
            f"of that (quartiles {low:.0%} and {high:.0%})"
        )


if __name__ == "__main__":
    main()
