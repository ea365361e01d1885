"""A suite's trials as episodes of the task of routes."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, SupportsFloat

from coach.benchmark.report import RouteResult
from coach.benchmark.suite import Suite, Trial, TrialEnv
from coach.errors import InputError
from coach.parameters import Carla, EnvironmentParameters
from coach.simulator import Env

from ..driving import scoring
from ..driving.routes_env import RoutesEnv
from ..driving.scoring import Infraction, Leaderboard
from ..driving.settings_file import Backend, read_settings_file
from ..town import make_town
from .picture import trial_picture

PENALIZED = (*scoring.COLLISIONS, Infraction.RED_LIGHT)
COUNTED = (*map(str, PENALIZED), "offroad_events", "otherlane_events")
"""The keys of `info` that the report gives as infractions."""


@dataclass(frozen=True)
class RouteTrial(Trial):
    """A trial, and how the task of routes starts it."""

    weather_set: str
    options: dict[str, Any]
    """Those of `RoutesEnv.reset`."""


def trial_seed(seed: int, town: str, route: str, weather: str) -> int:
    """A trial's seed, which does not depend on what other trials were chosen."""
    return zlib.crc32(f"{seed}/{town}/{route}/{weather}".encode(errors="replace")) >> 1


class RouteSuite(Suite):
    """Trials that are scored with the penalties of one Leaderboard."""

    trials: Sequence[RouteTrial]

    def __init__(
        self,
        name: str,
        version: Leaderboard,
        trials: Sequence[RouteTrial],
        notes: list[str],
        unstaged_scenarios: dict[str, int] | None = None,
    ) -> None:
        self.name = name
        self.rules = version.value
        self.trials = trials
        self.notes = notes
        self.unstaged_scenarios = unstaged_scenarios or {}

    def prepare(self, parameters: EnvironmentParameters, *, needs_pictures: bool) -> None:
        assert isinstance(parameters, Carla)
        parameters.task = "routes"
        parameters.level = self.trials[0].options["level"]
        parameters.levels = []
        parameters.episode_max_time = Carla.episode_max_time  # which leaves the limit to the rules
        config = read_settings_file(parameters.config, Backend.ANY)
        if config.vehicle_seed is not None or config.pedestrian_seed is not None:
            self.notes.append(
                f"The seeds in {parameters.config} replaced the benchmark's, so that traffic began "
                "alike in every episode."
            )
        # A settings file's further cameras cannot be turned off.
        if not needs_pictures and not parameters.wrappers and len(config.cameras) == 1:
            parameters.inputs = ["speed", "command"]
            parameters.birdview_pixels = Carla.birdview_pixels
            parameters.stereo = parameters.depth = parameters.semantic_segmentation = False

    def wrap(self, env: Env) -> TrialEnv:
        return RouteTrialEnv(env, Leaderboard(self.rules))

    def rates_per_km(self, results: Sequence[RouteResult]) -> dict[str, float]:
        completed = [result.metres * result.route_completion / 100 for result in results]
        return {
            kind: scoring.rate_per_km(
                [result.infractions[kind] for result in results], completed, Leaderboard(self.rules)
            )
            for kind in COUNTED
        }

    def check_routes_in_town(self) -> None:
        """Plan each route in the embedded town, to refuse a bad one before any is driven."""
        distinct = {(trial.town, trial.route): trial for trial in self.trials}
        with make_town(task="routes", inputs=["speed"]) as env:
            for trial in distinct.values():
                with _naming(trial):
                    env.reset(seed=0, options=trial.options | {"traffic": "empty"})


class RouteTrialEnv(TrialEnv):
    """Starts each episode as its trial says, and scores it."""

    trial: RouteTrial

    def __init__(self, env: Env, version: Leaderboard) -> None:
        super().__init__(env)
        task = env.unwrapped
        assert isinstance(task, RoutesEnv)
        self._task = task
        self._version = version

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        with _naming(self.trial):
            observation, self._info = self.env.reset(seed=seed, options=self.trial.options)
        self._path = [self._task.scene.car.position]
        return observation, self._info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, self._info = self.env.step(action)
        self._path.append(self._task.scene.car.position)
        if bool(terminated or truncated) != ("ending" in self._info):
            raise InputError(
                "A wrapper changed when an episode ends, which only the suite's rules may decide. "
                'Drive without that wrapper, as with -cp "env.wrappers=[]".'
            )
        return observation, reward, terminated, truncated, self._info

    def render(self) -> Any:
        return trial_picture(self._task, self._path, self._info)

    def result(self) -> RouteResult:
        info = self._info
        counts = {kind: info[kind] for kind in PENALIZED}
        off_road_share = float(info["off_road_share"])
        completion = float(info["route_completion"])
        return RouteResult(
            town=self.trial.town,
            task=self.trial.task,
            weather=self.trial.weather,
            weather_set=self.trial.weather_set,
            route=self.trial.route,
            success=bool(info["is_success"]),
            ending=info["ending"],
            route_completion=completion,
            driving_score=scoring.driving_score(completion, counts, off_road_share, self._version),
            infractions={kind: int(info[kind]) for kind in COUNTED},
            off_road_share=off_road_share,
            metres=float(info["route_metres"]),
            seconds=round(info["seconds"], 3),
        )


@contextmanager
def _naming(trial: RouteTrial) -> Iterator[None]:
    """Say in which route the block's `InputError` arose."""
    try:
        yield
    except InputError as error:
        hint = ""
        if "point (" in str(error):
            hint = " A point is given here as the file's x, and the negative of its y."
        raise InputError(f"Route {trial.route} of {trial.town}: {error}{hint}") from None
