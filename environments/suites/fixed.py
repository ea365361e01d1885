"""CoRL 2017 and NoCrash: tasks on fixed routes, in two towns and in two sets of weathers."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from coach.benchmark.suite import SuiteChoice
from coach.errors import InputError

from ..driving.opendrive import is_opendrive
from ..driving.scoring import Leaderboard
from ..driving.settings import short_name
from ..driving.settings_file import WEATHERS
from ..town import check_town
from .choices import chosen_count, chosen_tasks, chosen_version, chosen_weather, town_name
from .route_suite import RouteSuite, RouteTrial, trial_seed

ROUTES = 25
TOWNS = ("town1", "town2")
TRAINING_WEATHERS = (1, 3, 6, 8)
SERVER_TRAFFIC = {
    ("town1", "regular"): (20, 50),
    ("town1", "dense"): (100, 250),
    ("town2", "regular"): (15, 50),
    ("town2", "dense"): (70, 150),
}
"""The benchmarks' own numbers of cars and pedestrians, for a server's Town01 and Town02."""


class SuiteTask(NamedTuple):
    """The kind of route, and the density of traffic."""

    route: str
    traffic: str


class FixedBenchmark(NamedTuple):
    tasks: dict[str, SuiteTask]
    weather_sets: dict[str, tuple[int, ...]]
    """CARLA's ids."""


BENCHMARKS = {
    "corl2017": FixedBenchmark(
        {
            "straight": SuiteTask("straight", "empty"),
            "one_turn": SuiteTask("one_turn", "empty"),
            "navigation": SuiteTask("navigation", "empty"),
            "navigation_traffic": SuiteTask("navigation", "regular"),
        },
        {"training": TRAINING_WEATHERS, "test": (4, 14)},
    ),
    "nocrash": FixedBenchmark(
        {density: SuiteTask("navigation", density) for density in ("empty", "regular", "dense")},
        {"training": TRAINING_WEATHERS, "test": (10, 14)},
    ),
}


def fixed_suite(choice: SuiteChoice, *, has_server: bool) -> RouteSuite:
    """The chosen part of CoRL 2017 or NoCrash."""
    name = choice.name.lower()
    benchmark = BENCHMARKS[name]
    if choice.maps is not None:
        raise InputError(f"A folder of maps is for a route file. Give {name} a map as a level.")
    levels = _levels(choice.levels or TOWNS, has_server=has_server)
    tasks = chosen_tasks(choice.tasks or list(benchmark.tasks), benchmark.tasks, name)
    weathers = _weathers(choice.weathers or list(benchmark.weather_sets), benchmark)
    numbers = range(chosen_count(choice.routes, ROUTES))
    version = chosen_version(choice.rules, Leaderboard.V2_1)

    numbers_of = SERVER_TRAFFIC if has_server else {}
    trials = []
    for town, task, weather, number in itertools.product(levels, tasks, weathers, numbers):
        kind, density = benchmark.tasks[task]
        trials.append(
            RouteTrial(
                town=town,
                task=task,
                weather=weather,
                route=str(number),
                seed=trial_seed(choice.seed, town, str(number), weather),
                weather_set=weathers[weather],
                options={
                    "level": levels[town],
                    "rules": name,
                    "route": kind,
                    "route_seed": number,
                    "traffic": numbers_of.get((levels[town], density), density),
                    "weather": weather,
                },
            )
        )
    note = "The rules are CARLA's, but the routes are Coach's: no published score is comparable."
    return RouteSuite(name, version, trials, notes=[note])


def _levels(levels: Sequence[str], *, has_server: bool) -> dict[str, str]:
    """Each level, by its name in the report."""
    named: dict[str, str] = {}
    for level in map(short_name, levels):
        if named.setdefault(town_name(level), level) != level:
            raise InputError(f"Two levels are called {town_name(level)}. Rename one's file.")
        if is_opendrive(level) or not has_server:
            check_town(level)
    return named


def _weathers(words: Sequence[str], benchmark: FixedBenchmark) -> dict[str, str]:
    """For each chosen weather, the set that it is scored in. One that is named is its own."""
    sets: dict[str, str] = {}
    for word in words:
        if word in benchmark.weather_sets:
            sets |= {WEATHERS[number]: word for number in benchmark.weather_sets[word]}
        else:
            weather = chosen_weather(word, benchmark.weather_sets)
            sets.setdefault(weather, weather)
    return sets
