"""Making the town's environment for either task. This is the entry point of `coach/Town-v0`."""

from typing import Any

from coach.parameters import Carla
from coach.parameters.driving import TASKS

from ..driving import Settings
from ..driving.route_settings import one_of
from ..driving.routes_env import RoutesEnv
from ..driving.settings import require_carla
from .env import TownEnv
from .town import check_town
from .world import TownWorld


def make_town(
    parameters: Carla | None = None, render_mode: str | None = None, **overrides: Any
) -> TownEnv | RoutesEnv:
    """The embedded town, as `parameters` describe it. Keywords override their fields."""
    parameters = require_carla(parameters)
    if one_of(overrides.get("task", parameters.task), "env.task", TASKS) == "lane":
        return TownEnv(parameters, render_mode, **overrides)
    settings = Settings.read(parameters, **overrides)
    for level in settings.levels:
        check_town(level)
    return RoutesEnv(settings, TownWorld(settings), render_mode)


vars(make_town)["metadata"] = TownEnv.metadata  # where gymnasium looks for the render modes
