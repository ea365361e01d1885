"""Reading a route file of the CARLA Leaderboard, in the format of 1.0 or of 2.x."""

import cmath
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from coach.errors import InputError
from coach.parameters.files import read_bytes
from coach.text import decode_text

from ..driving.route_settings import MAX_KEY_POINTS
from ..driving.scoring import Leaderboard
from ..driving.xml_tree import parse_xml
from .choices import MAX_ROUTES

MAX_BYTES = 20_000_000
MAX_NUMBER = 1_000_000
MAX_NAME = 200
"""Characters in an id, a town or the type of a scenario."""

WEATHER_ATTRIBUTES = ("cloudiness", "precipitation", "precipitation_deposits")
SKIES = {
    ("ClearNoon", "ClearSunset"): (5, 0, 0),
    ("CloudyNoon", "CloudySunset"): (60, 0, 0),
    ("WetNoon", "WetSunset"): (5, 0, 50),
    ("WetCloudyNoon", "WetCloudySunset"): (60, 0, 50),
    ("SoftRainNoon", "SoftRainSunset"): (20, 30, 50),
    ("MidRainyNoon", "MidRainSunset"): (60, 60, 60),
    ("HardRainNoon", "HardRainSunset"): (100, 100, 90),
}
"""The values of `WEATHER_ATTRIBUTES` in CARLA's named weathers."""
LOW_SUN = 30
"""Degrees of altitude: halfway between CARLA's noon and its sunset."""


@dataclass(frozen=True)
class FileRoute:
    """One `route` element."""

    id: str
    town: str
    key_points: tuple[complex, ...]
    """As `east + 1j * north`."""
    headings: tuple[complex | None, ...]
    """The direction of travel at each key point, where the file gives it."""
    weather: str | None
    """The named weather that is nearest to the route's first, if it has one."""
    scenarios: tuple[str, ...]
    """The type of each."""


@dataclass(frozen=True)
class RouteFile:
    """A route file that has been checked."""

    version: Leaderboard
    """1.0 or 2.1. The files of 2.0 and 2.1 are alike."""
    routes: tuple[FileRoute, ...]


def read_route_file(path: Path) -> RouteFile:
    """Read and check a file, or raise `InputError`."""
    text = decode_text(read_bytes(path, "The suite", MAX_BYTES))
    try:
        return _parse(text)
    except ValueError as error:
        raise InputError(f"{path} cannot serve as a route file: {error}.") from None


def _parse(text: str) -> RouteFile:
    root = parse_xml(text)
    if root.tag != "routes":
        hint = ". Give a map as a level, with -lvl" if root.tag == "OpenDRIVE" else ""
        raise ValueError(f"it holds <{root.tag:.40}>, and not <routes>{hint}")
    elements = root.findall("route")
    if not 1 <= len(elements) <= MAX_ROUTES:
        raise ValueError(f"it has {len(elements):,} <route> elements, not 1 to {MAX_ROUTES:,}")
    is_new = root.find("route/waypoints") is not None
    if is_new and root.find("route/waypoint") is not None:
        raise ValueError("it mixes the <waypoint> of 1.0 with the <waypoints> of 2.x. Use one")

    routes: dict[tuple[str, str], FileRoute] = {}
    for number, element in enumerate(elements, start=1):
        route = _read_route(element, number)
        if (route.town, route.id) in routes:
            raise ValueError(f"two routes in {route.town} have the id {route.id!r}")
        routes[route.town, route.id] = route
    return RouteFile(Leaderboard.V2_1 if is_new else Leaderboard.V1_0, tuple(routes.values()))


def _read_route(element: Element, number: int) -> FileRoute:
    route_id = _name(element, "id", f"<route> number {number}")
    place = f"route {route_id}"
    points = element.findall("waypoint") + element.findall("waypoints/position")
    if not 2 <= len(points) <= MAX_KEY_POINTS:
        raise ValueError(
            f"{place} needs 2 to {MAX_KEY_POINTS:,} key points, as <waypoint> or as "
            f"<waypoints><position>, and has {len(points):,}"
        )
    key_points = []
    headings: list[complex | None] = []
    for index, point in enumerate(points, start=1):
        where = f"key point {index} of {place}"
        # CARLA's axes are left-handed.
        key_points.append(complex(_number(point, "x", where), -_number(point, "y", where)))
        if "yaw" in point.attrib:
            headings.append(cmath.rect(1, -math.radians(_number(point, "yaw", where))))
        else:
            headings.append(None)
    weathers = element.findall("weather") + element.findall("weathers/weather")
    scenarios = element.findall("scenarios/scenario")
    is_early = "map" in element.attrib and "town" not in element.attrib  # as in 2019's files
    return FileRoute(
        id=route_id,
        town=_name(element, "map" if is_early else "town", place),
        key_points=tuple(key_points),
        headings=tuple(headings),
        weather=_nearest_weather(weathers, f"the weather of {place}") if weathers else None,
        scenarios=tuple(_name(each, "type", f"a scenario of {place}") for each in scenarios),
    )


def _nearest_weather(weathers: list[Element], where: str) -> str:
    """The named weather that is most like the one at the route's start."""
    first = min(weathers, key=lambda weather: _number(weather, "route_percentage", where, 0))
    sky = [_number(first, name, where, 0) for name in WEATHER_ATTRIBUTES]
    noon, sunset = min(SKIES, key=lambda names: math.dist(SKIES[names], sky))
    return sunset if _number(first, "sun_altitude_angle", where, 90) < LOW_SUN else noon


def _name(element: Element, attribute: str, where: str) -> str:
    name = element.get(attribute, "").strip()
    if not name:
        raise ValueError(f"{where} has no {attribute}")
    if len(name) > MAX_NAME or not name.isprintable():
        raise ValueError(
            f"the {attribute} of {where} must be at most {MAX_NAME} printable characters, "
            f"not {name!r:.60}"
        )
    return name


def _number(element: Element, attribute: str, where: str, default: float | None = None) -> float:
    text = element.get(attribute)
    if text is None:
        if default is None:
            raise ValueError(f"{where} has no {attribute}")
        return default
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) <= MAX_NUMBER:
        raise ValueError(
            f"{where} needs a number such as -12.5 for {attribute}, of at most {MAX_NUMBER:,} "
            f"either way, not {text!r:.40}"
        )
    return number
