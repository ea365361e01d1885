"""A frame of a trial's film: what the car sees, beside a map of its route and its path."""

from typing import Any

import cv2
import numpy as np

from ..driving.route import Command
from ..driving.route_map import route_map
from ..driving.routes_env import RoutesEnv
from ..driving.scoring import Infraction
from ..driving.task import KMH, Image

HEIGHT = 288
"""Of the view and of the map, in pixels."""
VIEW_WIDTHS = (HEIGHT, 4 * HEIGHT)
LINE_HEIGHT = 24
WHITE, RED = (235, 235, 235), (255, 110, 90)


def trial_picture(env: RoutesEnv, path: list[complex], info: dict[str, Any]) -> Image:
    """An RGB picture, with the speed, the command and the infractions so far written beneath it."""
    view = env.render()
    width = int(np.clip(HEIGHT * view.shape[1] / view.shape[0], *VIEW_WIDTHS))
    view = cv2.resize(view, (width, HEIGHT), interpolation=cv2.INTER_NEAREST)
    pictures = np.hstack([view, route_map(env.level.graph, env.route, path, HEIGHT)])

    status = (
        f"{info['speed'] * KMH:2.0f} km/h   {info['route_completion']:.0f}% of the route   "
        f"command: {Command(info['command']).name.lower()}"
    )
    events = [f"{kind}: {info[kind]}" for kind in Infraction if info.get(kind)]
    if "ending" in info:
        events.append(f"ended: {info['ending']}")
    caption = np.zeros((2 * LINE_HEIGHT + 8, pictures.shape[1], 3), np.uint8)
    lines = [(status, WHITE), ("   ".join(events).replace("_", " "), RED)]
    for row, (text, colour) in enumerate(lines, start=1):
        corner = (8, row * LINE_HEIGHT - 4)
        cv2.putText(caption, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return np.vstack([pictures, caption])
