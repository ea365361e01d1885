"""How the autopilot does on fixed routes in the embedded town, and a film of one route.

python benchmarks/routes.py [--levels town1 town2 roads.xodr] [--traffic empty regular] [--routes N]
python benchmarks/routes.py --unseen pedestrians|vehicles|lights [--rules nocrash]
python benchmarks/routes.py --gif docs/images/route.gif
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image as Pillow

from coach.environments.driving.route import Command
from coach.environments.driving.route_map import route_map
from coach.environments.driving.routes_env import RoutesEnv
from coach.environments.driving.task import FRONT_CAMERA, KMH, STEP_SECONDS, Image
from coach.environments.driving.world import NOBODY, Light
from coach.environments.town import make_town
from coach.environments.town.layouts import LAYOUTS
from coach.parameters.driving import DENSITIES, RULES

FILM_SEED = 0
FILM_HEIGHT = 208
FILM_WIDTH = 384
STEPS_A_FRAME = 3
STEPS_A_FRAME_STANDING = 15
SPEED_UP = 3


def routes_env(**fields: Any) -> RoutesEnv:
    env = make_town(task="routes", **fields)
    assert isinstance(env, RoutesEnv)
    return env


def drive(
    env: RoutesEnv, seed: int, unseen: str | None = None
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The observation and the info of each step of the autopilot, which is blind to `unseen`."""
    env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        if unseen == "lights":
            env.scene = env.scene._replace(lights=np.full_like(env.scene.lights, Light.GREEN))
        elif unseen:
            env.scene = env.scene._replace(**{unseen: NOBODY})
        observation, _, terminated, truncated, info = env.step(env.autopilot())
        yield observation, info


def report(level: str, traffic: str, rules: str, routes: int, unseen: str | None) -> None:
    env = routes_env(level=level, traffic=traffic, rules=rules, inputs=["command"])
    infos = [list(drive(env, seed, unseen))[-1][1] for seed in range(routes)]
    means = {
        key: statistics.fmean(info[key] for info in infos)
        for key in ("is_success", "driving_score", "route_metres", "seconds")
    }
    failures = {seed: info["ending"] for seed, info in enumerate(infos) if not info["is_success"]}
    print(
        f"{Path(level).stem}, {traffic} ({env.conditions.vehicles} cars, "
        f"{env.conditions.pedestrians} pedestrians): success {means['is_success']:.0%}, "
        f"driving score {means['driving_score']:.1f}, {means['route_metres']:.0f} m in "
        f"{means['seconds']:.0f} s; {sum(info['red_lights'] for info in infos)} red lights; "
        f"failures by seed: {failures or 'none'}",
        flush=True,
    )


def frame(env: RoutesEnv, camera: Image, info: dict[str, Any], path: list[complex]) -> Image:
    """The camera with the command and the speed, beside the bird's-eye view and the map."""
    side = FILM_HEIGHT // 2
    panels = [env.birdview_picture(side), route_map(env.level.graph, env.route, path, side)]
    picture = np.hstack([camera, np.vstack(panels)])
    picture[side, FILM_WIDTH:] = 0
    picture[-22:, :FILM_WIDTH] = (20, 22, 24)
    command = Command(info["command"]).name.lower()
    for column, text in (
        (8, f"command: {command}"),
        (FILM_WIDTH - 75, f"{info['speed'] * KMH:2.0f} km/h"),
    ):
        where = column, FILM_HEIGHT - 7
        cv2.putText(picture, text, where, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    return picture


def film(file: Path, seed: int) -> None:
    """Film a route through traffic, faster than life, and faster again while the car waits."""
    env = routes_env(traffic="dense", server_height=FILM_HEIGHT, server_width=FILM_WIDTH)
    frames = []
    path = []
    for step, (observation, info) in enumerate(drive(env, seed)):
        path.append(env.scene.car.position)
        if step % (STEPS_A_FRAME if info["speed"] else STEPS_A_FRAME_STANDING) == 0:
            frames.append(frame(env, observation[FRONT_CAMERA], info, path))
    # With one palette for all frames, what stands still takes no room.
    palette = Pillow.fromarray(np.vstack(frames[::4])).quantize(96, Pillow.Quantize.FASTOCTREE)
    first, *rest = (
        Pillow.fromarray(each).quantize(palette=palette, dither=Pillow.Dither.NONE)
        for each in frames
    )
    milliseconds = round(1000 * STEP_SECONDS * STEPS_A_FRAME / SPEED_UP)
    first.save(file, save_all=True, append_images=rest, duration=milliseconds, loop=0)
    print(f"{file}: {len(frames)} frames, {file.stat().st_size / 1e6:.2f} MB, {info['ending']}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the autopilot on routes.")
    parser.add_argument("--levels", nargs="+", default=list(LAYOUTS))
    parser.add_argument("--traffic", nargs="+", choices=DENSITIES, default=DENSITIES)
    parser.add_argument("--rules", choices=RULES, default="training")
    parser.add_argument("--routes", type=int, default=25, help="those of the seeds from 0")
    parser.add_argument("--unseen", choices=("pedestrians", "vehicles", "lights"))
    parser.add_argument("--gif", type=Path, help="only film a route, into this file")
    parser.add_argument("--seed", type=int, default=FILM_SEED, help="of the filmed route")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.gif:
        film(arguments.gif, arguments.seed)
        return
    for level in arguments.levels:
        for traffic in arguments.traffic:
            report(level, traffic, arguments.rules, arguments.routes, arguments.unseen)


if __name__ == "__main__":
    main()
