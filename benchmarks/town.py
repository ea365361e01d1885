"""The embedded town's speed, and the returns between which a learner's should fall.

python benchmarks/town.py [--episodes N] [--options] [--routes] [--pictures docs/images]
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from coach.environments.driving.cameras import Tag
from coach.environments.driving.task import FRONT_CAMERA, Image
from coach.environments.town import TownEnv, make_town
from coach.environments.town.layouts import LAYOUTS
from coach.environments.town.overview import top_view
from coach.parameters.driving import DENSITIES

THROTTLES = (0.0, 0.2, 0.3, 0.45, 0.7, 1.0)
STEERS = (-1.0, -0.6, -0.3, -0.1, -0.01, 0.0, 0.01, 0.1, 0.3, 0.6, 1.0)
OPTIONS: dict[str, dict[str, Any]] = {
    "the front camera alone": {},
    "depth": {"depth": True},
    "semantic_segmentation": {"semantic_segmentation": True},
    "stereo": {"stereo": True},
    "15 cars and 30 pedestrians": {"config": ""},
}
ROUTE_INPUTS: dict[str, dict[str, Any]] = {
    "a 128×64 camera": {"server_width": 128, "server_height": 64},
    "the bird's-eye view": {"inputs": ["birdview", "speed", "command"]},
}


class BlindTown(TownEnv):
    """The same town, quicker, for drivers that do not look."""

    def _look(self) -> dict[str, Image]:
        return {FRONT_CAMERA: np.zeros(0, np.uint8)}


def mean_return(env: TownEnv, driver: Callable[[], ArrayLike], episodes: int) -> float:
    total = 0.0
    for seed in range(episodes):
        env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(driver())
            total += reward
    return total / episodes


def constant_return(env: TownEnv, action: tuple[float, float], episodes: int) -> float:
    return mean_return(env, lambda: action, episodes)


def steps_per_second(level: str, **options: Any) -> float:
    """The median over five of the autopilot's episodes, by the CPU time of `step` alone."""
    env = make_town(level=level, **options)
    rates = []
    for seed in range(5):
        env.reset(seed=seed)
        seconds = 0.0
        steps = 0
        terminated = truncated = False
        while not (terminated or truncated):
            action = env.autopilot()
            started = time.process_time()
            _, _, terminated, truncated, _ = env.step(action)
            seconds += time.process_time() - started
            steps += 1
        rates.append(steps / seconds)
    return statistics.median(rates)


def report(level: str, episodes: int) -> None:
    env = BlindTown(level=level)
    autopilot = mean_return(env, env.autopilot, episodes)
    random = np.random.default_rng(0)
    flailing = mean_return(env, lambda: random.uniform(-1, 1, 2), episodes)
    constant, (throttle, steer) = max(
        (constant_return(env, action, episodes), action)
        for action in itertools.product(THROTTLES, STEERS)
    )
    print(
        f"{level}: {steps_per_second(level):,.0f} steps/s; autopilot {autopilot:,.0f}; "
        f"best constant action {constant:,.0f} ({constant / autopilot:.1%}, "
        f"throttle {throttle}, steer {steer}); random actions {flailing:,.0f}"
    )


def report_options(level: str, episodes: int) -> None:
    for name, options in OPTIONS.items():
        print(f"{level} with {name}: {steps_per_second(level, **options):,.0f} steps/s")
    env = BlindTown(level=level, config="")
    print(f"{level}: autopilot in that traffic {mean_return(env, env.autopilot, episodes):,.0f}")


def report_routes(level: str) -> None:
    for (name, inputs), traffic in itertools.product(ROUTE_INPUTS.items(), DENSITIES):
        rate = steps_per_second(level, task="routes", traffic=traffic, **inputs)
        print(f"{level} on routes, {traffic}, with {name}: {rate:,.0f} steps/s")


def save_inputs(folder: Path) -> None:
    """Every camera's picture of the first moment when another car is close."""
    env = TownEnv(level="town2", config="", stereo=True, depth=True, semantic_segmentation=True)
    inputs, _ = env.reset(seed=2)
    while np.mean(inputs["semantic_segmentation"] == Tag.CAR) < 0.025:
        inputs, *_ = env.step(env.autopilot())
    palette = np.random.default_rng(1).integers(40, 256, (len(Tag), 3), np.uint8)
    agents = cv2.resize(inputs[FRONT_CAMERA], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(agents, cv2.COLOR_RGB2GRAY).repeat(2, axis=0).repeat(2, axis=1)
    rows = [
        [inputs["stereo_left"], inputs[FRONT_CAMERA], inputs["stereo_right"]],
        [
            np.dstack([inputs["depth"]] * 3),
            np.dstack([grey] * 3),
            palette[inputs["semantic_segmentation"]],
        ],
    ]
    save(folder / "driving-inputs.png", np.vstack([np.hstack(row) for row in rows]))


def save(file: Path, picture: Image) -> None:
    cv2.imwrite(str(file), picture[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 9])


def save_pictures(level: str, folder: Path) -> None:
    """The town from above with an episode of the autopilot, and views from that episode."""
    env = TownEnv(level=level)
    env.reset(seed=1)
    path, views = [], []
    for step in range(env.settings.episode_steps):
        picture, *_ = env.step(env.autopilot())
        path.append(env.car.position)
        if step in (20, 250, 480):
            views.append(picture)
    colour = np.hstack(views)
    small = cv2.resize(colour, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).repeat(2, axis=0).repeat(2, axis=1)
    save(folder / f"{level}-map.png", top_view(env.town, [path]))
    save(folder / f"{level}-camera.png", np.vstack([colour, np.dstack([grey] * 3)]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the embedded town.")
    parser.add_argument("--episodes", type=int, default=20, help="for each mean return")
    parser.add_argument("--pictures", type=Path, help="only save pictures, in this folder")
    parser.add_argument("--options", action="store_true", help="only further cameras and traffic")
    parser.add_argument("--routes", action="store_true", help="only the speed on routes")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.pictures:
        arguments.pictures.mkdir(parents=True, exist_ok=True)
        save_inputs(arguments.pictures)
        for level in LAYOUTS:
            save_pictures(level, arguments.pictures)
    elif arguments.routes:
        report_routes("town1")
    elif arguments.options:
        report_options("town1", arguments.episodes)
    else:
        for level in LAYOUTS:
            report(level, arguments.episodes)


if __name__ == "__main__":
    main()
