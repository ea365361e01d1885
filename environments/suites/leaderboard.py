"""The routes of a Leaderboard file as a suite, and finding the roads of their towns."""

import cmath
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from coach.benchmark.suite import SuiteChoice
from coach.errors import InputError
from coach.parameters.driving import DENSITIES

from ..driving.opendrive import is_opendrive
from ..driving.scoring import Leaderboard
from ..driving.settings import short_name
from ..town.layouts import LAYOUTS
from .choices import (
    MAX_ROUTES,
    chosen_count,
    chosen_tasks,
    chosen_version,
    chosen_weather,
    town_name,
)
from .route_file import FileRoute, read_route_file
from .route_suite import RouteSuite, RouteTrial, trial_seed

DEFAULT_TRAFFIC = "regular"
DEFAULT_WEATHER = "ClearNoon"
MAPS_OF_A_PACKAGE = "CarlaUE4/Content/Carla/Maps/OpenDrive"


def file_suite(choice: SuiteChoice, *, has_server: bool) -> RouteSuite:
    """The chosen routes of a route file."""
    path = Path(choice.name).expanduser()
    file = read_route_file(path)
    version = chosen_version(choice.rules, file.version)
    tasks = chosen_tasks(choice.tasks or [DEFAULT_TRAFFIC], DENSITIES, "A route file")
    weathers = list(dict.fromkeys(map(chosen_weather, choice.weathers)))
    count = chosen_count(choice.routes, MAX_ROUTES)
    if choice.maps is not None and not Path(choice.maps).expanduser().is_dir():
        raise InputError(f"The maps are to be in {choice.maps}, which is no folder.")

    trials = []
    scenarios: Counter[str] = Counter()
    has_own_weather = False
    for town, all_routes in _by_town(file.routes, choice.levels, path).items():
        level = _find_level(town, path, choice, has_server=has_server)
        routes = all_routes[:count]
        scenarios.update(scenario for route in routes for scenario in route.scenarios)
        has_own_weather = has_own_weather or any(route.weather for route in routes)
        for task, asked, route in itertools.product(tasks, weathers or [""], routes):
            weather = asked or route.weather or DEFAULT_WEATHER
            name = town_name(town) if is_opendrive(town) else town
            options = {
                "level": level,
                "rules": "leaderboard1" if version is Leaderboard.V1_0 else "leaderboard2",
                "route": _key_points(route),
                "traffic": task,
                "weather": weather,
            }
            seed = trial_seed(choice.seed, name, route.id, weather)
            trials.append(RouteTrial(name, task, weather, route.id, seed, asked or "file", options))

    notes = []
    if file.version is Leaderboard.V1_0:
        notes.append("Leaderboard 1.0 keeps its scenarios in a JSON file apart. None was staged.")
    if has_own_weather and not weathers:
        notes.append("Each route had the named weather that is nearest to its first in the file.")
    notes.append(
        "The rules are CARLA's, without scenarios, stop signs or a minimum speed: no published "
        "score is comparable."
    )
    suite = RouteSuite(choice.name, version, trials, notes, dict(sorted(scenarios.items())))
    if not has_server:
        suite.check_routes_in_town()
    return suite


def _key_points(route: FileRoute) -> list[tuple[float, ...]]:
    """The key points as the option `route` takes them."""
    return [
        (point.real, point.imag)
        if heading is None
        else (point.real, point.imag, cmath.phase(heading))
        for point, heading in zip(route.key_points, route.headings, strict=True)
    ]


def _is_same_town(first: str, second: str) -> bool:
    """Whether two names are of one town, as `Town01`, `town1` and `maps/Town01.xodr` are."""
    return short_name(town_name(first)).lower() == short_name(town_name(second)).lower()


def _by_town(
    routes: Sequence[FileRoute], levels: Sequence[str], path: Path
) -> dict[str, list[FileRoute]]:
    """The routes of the chosen towns, or of all. Grouping them spares a server loading maps."""
    towns: dict[str, list[FileRoute]] = {}
    for route in routes:
        towns.setdefault(route.town, []).append(route)
    for level in levels:
        if not any(_is_same_town(level, town) for town in towns):
            raise InputError(
                f"{path} has no route in {town_name(level)}. Its towns are {', '.join(towns):.500}."
            )
    return {
        town: own
        for town, own in towns.items()
        if not levels or any(_is_same_town(level, town) for level in levels)
    }


def _find_level(town: str, path: Path, choice: SuiteChoice, *, has_server: bool) -> str:
    """The level on which a town's routes are driven.

    Without a server, `Town01` is never the embedded `town1`, whose roads lie elsewhere.
    """
    for level in choice.levels:
        if is_opendrive(level) and _is_same_town(level, town):
            return level
    if is_opendrive(town):
        return str(path.parent / town)
    if choice.maps is not None and (found := _map_in(Path(choice.maps).expanduser(), town)):
        return found
    if has_server or town in LAYOUTS:
        return town
    if found := _map_in(path.parent, town):
        return found
    raise InputError(
        f"{path} has routes in {town}. Without a server they need that town's roads, as "
        f"{town}.xodr. Put that file beside the route file, or name its folder with --maps "
        f"(in CARLA's package, {MAPS_OF_A_PACKAGE}). To drive only some towns, name them with -lvl."
    )


def _map_in(folder: Path, town: str) -> str | None:
    """The town's OpenDRIVE file in a folder, in any letter case."""
    for file in sorted(folder.glob("*")):
        if file.name.lower() == f"{town.lower()}.xodr":
            return str(file)
    return None
