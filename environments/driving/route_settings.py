"""The fields of `Carla` that shape the task of routes, and the options of its `reset`."""

import cmath
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self, TypeVar

import numpy as np

from coach.errors import InputError, did_you_mean
from coach.parameters.driving import DENSITIES, INPUTS, ROUTE_KINDS, Carla

from .planner import KeyPoint
from .rules import RULES, Rules
from .settings_file import MAX_ACTORS, WEATHERS, SettingsFile

ROUTE_FIELDS = (
    *("inputs", "route", "rules", "traffic", "levels", "weathers"),
    *("birdview_pixels", "birdview_metres", "danger_cost"),
)
OPTIONS = ("level", "weather", "traffic", "route", "route_seed", "rules")
BIRDVIEW_PIXELS = (8, 512)
BIRDVIEW_METRES = (8, 500)
DANGER_COSTS = (0, 1000)
MAX_KEY_POINTS = 10_000

Traffic = str | tuple[int, int]
"""A density, or the numbers of cars and of pedestrians."""
Item = TypeVar("Item")


@dataclass(frozen=True)
class Episode:
    """What one episode is to be."""

    level: str
    weather: str
    traffic: Traffic
    route: str | list[KeyPoint]
    """A kind, or the points to pass."""
    route_seed: int
    rules: Rules


@dataclass(frozen=True)
class RouteSettings:
    """What all the episodes on routes share, and the lists from which each draws."""

    inputs: tuple[str, ...]
    route: str
    rules: Rules
    levels: tuple[str, ...]
    weathers: tuple[str, ...]
    traffic: tuple[Traffic, ...]
    birdview_pixels: int
    birdview_metres: float
    danger_cost: float
    limits_time: bool
    """Whether `episode_max_time` applies, beside the time limit of the rules."""

    @classmethod
    def read(cls, fields: dict[str, Any], level: str, config: SettingsFile) -> Self:
        """Check the fields, which may be keywords of `gymnasium.make` that no preset validated."""
        inputs = _each(fields["inputs"], "env.inputs", _input)
        if not inputs:
            raise InputError(f"env.inputs is empty. Choose from {', '.join(INPUTS)}.")
        traffic = fields["traffic"]
        if not isinstance(traffic, list):
            traffic = [] if traffic is None else [traffic]
        in_file = (config.vehicles, config.pedestrians)
        return cls(
            inputs=inputs,
            route=one_of(fields["route"], "env.route", ROUTE_KINDS),
            rules=_rules(fields["rules"], "env.rules"),
            levels=_each(fields["levels"], "env.levels", _level) or (level,),
            weathers=_each(fields["weathers"], "env.weathers", _weather) or (config.weather,),
            traffic=_each(traffic, "env.traffic", _traffic) or (in_file,),
            birdview_pixels=_number(fields, "birdview_pixels", Integral, *BIRDVIEW_PIXELS),
            birdview_metres=_number(fields, "birdview_metres", Real, *BIRDVIEW_METRES),
            danger_cost=_number(fields, "danger_cost", Real, *DANGER_COSTS),
            limits_time=fields["episode_max_time"] != Carla.episode_max_time,
        )

    def draw(self, random: np.random.Generator, options: dict[str, Any]) -> Episode:
        """Draw an episode. An option replaces its own draw, and changes none of the others."""
        for name in options:
            one_of(name, "An option of reset", OPTIONS, any_case=False)
        level, weather, traffic, route_seed = random.integers(2**32, size=4).tolist()
        chosen = {
            "level": self.levels[level % len(self.levels)],
            "weather": self.weathers[weather % len(self.weathers)],
            "traffic": self.traffic[traffic % len(self.traffic)],
            "route": self.route,
            "route_seed": route_seed,
            "rules": self.rules,
        } | options
        return Episode(
            level=_level(chosen["level"], "The option level"),
            weather=_weather(chosen["weather"], "The option weather"),
            traffic=_traffic(chosen["traffic"], "The option traffic"),
            route=_route(chosen["route"]),
            route_seed=_seed(chosen["route_seed"]),
            rules=_rules(chosen["rules"], "The option rules"),
        )


def one_of(value: Any, subject: str, names: Collection[str], any_case: bool = True) -> str:
    """The one of `names` that `value` is. Otherwise raise `InputError` about `subject`."""
    if isinstance(value, str):
        for name in names:
            if name == value or (any_case and name.lower() == value.lower()):
                return name
    raise InputError(
        f"{subject} must be one of {', '.join(names)}, not {value!r}."
        f"{did_you_mean(str(value), names)}"
    )


def _each(values: Any, subject: str, check: Callable[[Any, str], Item]) -> tuple[Item, ...]:
    if not isinstance(values, list | tuple):
        raise InputError(f"{subject} must be a list, not {values!r}.")
    return tuple(check(value, f"Each of {subject}") for value in values)


def _number(fields: dict[str, Any], name: str, kind: type, low: int, high: int) -> Any:
    value = fields[name]
    if not isinstance(value, kind) or not low <= fields[name] <= high:
        whole = "whole " if kind is Integral else ""
        raise InputError(f"env.{name} must be a {whole}number from {low} to {high}, not {value!r}.")
    return value


def _level(value: Any, subject: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{subject} must be the name of a town or a file, not {value!r}.")
    return os.fspath(value)


def _input(value: Any, subject: str) -> str:
    return one_of(value, subject, INPUTS)


def _weather(value: Any, subject: str) -> str:
    return one_of(value, subject, WEATHERS)


def _rules(value: Any, subject: str) -> Rules:
    return value if isinstance(value, Rules) else RULES[one_of(value, subject, RULES)]


def _traffic(value: Any, subject: str) -> Traffic:
    if not isinstance(value, list | tuple):
        return one_of(value, subject, DENSITIES)
    if len(value) != 2 or not all(count in range(MAX_ACTORS + 1) for count in value):
        raise InputError(
            f"{subject} must be a density, or the numbers of cars and of pedestrians, each from 0 "
            f"to {MAX_ACTORS}, not {value!r}."
        )
    return int(value[0]), int(value[1])


def _seed(value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"The option route_seed must be a whole number from 0, not {value!r}.")
    return int(value)


def _route(value: Any) -> str | list[KeyPoint]:
    if not isinstance(value, list | tuple | np.ndarray):
        return one_of(value, "The option route, unless it is a list of points,", ROUTE_KINDS)
    if not 2 <= len(value) <= MAX_KEY_POINTS:
        raise InputError(f"A route takes 2 to {MAX_KEY_POINTS:,} points, not {len(value):,}.")
    return [_key_point(point) for point in value]


def _key_point(point: Sequence[float]) -> KeyPoint:
    try:
        numbers = np.array(point, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    if numbers.shape not in ((2,), (3,)) or not np.isfinite(numbers).all():
        raise InputError(f"A route's point is (x, y) or (x, y, heading), not {point!r}.")
    x, y, *heading = numbers.tolist()
    return KeyPoint(complex(x, y), cmath.rect(1, heading[0]) if heading else None)
