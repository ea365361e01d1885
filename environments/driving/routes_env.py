"""The task of routes: follow commands from a start to a goal, in any simulator."""

import functools
import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .autopilot import RouteAutopilot
from .birdview import BirdView
from .car_env import CarEnv
from .lanes import SPACING, LaneGraph
from .planner import Planner
from .referee import Referee
from .route import Command, Route
from .route_settings import Episode, Traffic
from .settings import Settings, short_name
from .settings_file import MAX_ACTORS
from .task import Image
from .world import Conditions, Level, World, WorldState

PER_KM = {"empty": (0, 0), "regular": (6, 15), "dense": (20, 50)}
"""Cars and pedestrians for each kilometre of lane outside junctions. NoCrash has about as many."""
TOP_SPEED = 70.0
"""The m/s at which the input `speed` ends."""
FILM_PIXELS = 256
"""The side of a rendered bird's-eye view."""


class RoutesEnv(CarEnv):
    """Drive to a goal, by acceleration and steering, through traffic lights and traffic.

    The simulator only moves things and takes pictures. The routes, commands, infractions, reward
    and autopilot are decided here, so they are the same in every simulator.

    `reset` takes the options `level`, `weather`, `traffic`, `route`, `route_seed` and `rules`,
    each for that episode only.
    """

    level_name: str
    level: Level
    conditions: Conditions
    route: Route
    scene: WorldState
    """The state of the world now."""

    def __init__(self, settings: Settings, world: World, render_mode: str | None = None) -> None:
        super().__init__(settings, render_mode)
        assert settings.routes, "These settings are for the task 'lane'."
        self.world = world
        self._routes = settings.routes
        self._birdview = BirdView(self._routes.birdview_pixels, self._routes.birdview_metres)
        spaces: dict[str, gymnasium.Space[Any]] = {
            name: camera.space for name, camera in settings.cameras.items()
        }
        for name, space in (
            ("birdview", self._birdview.space),
            ("speed", gymnasium.spaces.Box(0, TOP_SPEED, (1,), np.float32)),
            ("command", gymnasium.spaces.Discrete(len(Command))),
        ):
            if name in self._routes.inputs:
                spaces[name] = space
        self.observation_space = gymnasium.spaces.Dict(list(spaces.items()))
        self._referee: Referee | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._referee = None
        episode = self._routes.draw(self.np_random, options or {})
        self.level_name = short_name(episode.level)
        self.level = self.world.load(self.level_name)
        self.route = _plan(self.level.graph, episode)
        self.conditions = Conditions(episode.weather, *_count(self.level.graph, episode.traffic))
        config = self.settings.config
        self.scene = self.world.begin(
            self.route.pose_at(0.0),
            self.conditions,
            self._traffic_random(config.vehicle_seed),
            self._traffic_random(config.pedestrian_seed),
        )
        car = self.world.car
        max_steps = self.settings.episode_steps if self._routes.limits_time else math.inf
        self._referee = Referee(self.level, self.route, episode.rules, car, self.scene, max_steps)
        self._autopilot = RouteAutopilot(self.route, car)
        return self._observe(self._referee), self._referee.info()

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        referee = self._current_referee()
        self.scene = self.world.step(self._controls(action))
        reward = referee.update(self.scene)
        if self._routes.danger_cost:
            safe_speed = self._autopilot.safe_speed(self.scene, referee.progress, referee.stops)
            reward -= self._routes.danger_cost * max(self.scene.speed - safe_speed, 0.0)
        truncated = referee.ending is not None and referee.ending.truncates
        terminated = referee.ending is not None and not truncated
        return self._observe(referee), reward, terminated, truncated, referee.info()

    def autopilot(self) -> NDArray[np.float32]:
        """The autopilot's action for the current state. Asking changes nothing."""
        referee = self._current_referee()
        return self._autopilot.act(self.scene, referee.progress, referee.stops)

    def render(self) -> Any:
        """The front camera's latest picture, or without cameras the bird's-eye view in colour."""
        if self.render_mode is None or self.settings.cameras:
            return super().render()
        return self.birdview_picture()

    def birdview_picture(self, pixels: int = FILM_PIXELS) -> Image:
        """The bird's-eye view as an RGB picture for people, whatever the inputs are."""
        birdview = BirdView(pixels, self._routes.birdview_metres)
        return birdview.in_colour(self._draw(birdview, self._current_referee()))

    def close(self) -> None:
        self._referee = None
        self._pictures = {}
        self.world.close()

    def _observe(self, referee: Referee) -> dict[str, Any]:
        inputs = self._routes.inputs
        self._pictures = self.world.look() if self.settings.cameras else {}
        observation: dict[str, Any] = dict(self._pictures)
        if "birdview" in inputs:
            observation["birdview"] = self._draw(self._birdview, referee)
        if "speed" in inputs:
            observation["speed"] = np.array([min(max(self.scene.speed, 0), TOP_SPEED)], np.float32)
        if "command" in inputs:
            observation["command"] = np.int64(referee.progress.command)
        return observation

    def _draw(self, birdview: BirdView, referee: Referee) -> Image:
        return birdview.draw(self.level.graph, self.scene, referee.progress, referee.stops)

    def _current_referee(self) -> Referee:
        if self._referee is None:
            raise gymnasium.error.ResetNeeded("Call reset() first: there is no car yet.")
        return self._referee


_planner = functools.lru_cache(maxsize=8)(Planner)


def _plan(graph: LaneGraph, episode: Episode) -> Route:
    if isinstance(episode.route, str):
        return _planner(graph).draw(episode.route, np.random.default_rng(episode.route_seed))
    return _planner(graph).through(episode.route)


def _count(graph: LaneGraph, traffic: Traffic) -> tuple[int, int]:
    """The numbers of cars and of pedestrians."""
    if not isinstance(traffic, str):
        return traffic
    km = np.count_nonzero(~graph.in_junction) * SPACING / 1000
    cars, pedestrians = (min(math.ceil(each * km), MAX_ACTORS) for each in PER_KM[traffic])
    return cars, pedestrians
