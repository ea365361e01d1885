"""The rules by which CARLA's benchmarks score a route and limit its time. No simulator is needed.

The sources are the branches `leaderboard-1.0`, `-2.0` and `-2.1` of carla-simulator/leaderboard,
and carla-simulator/driving-benchmarks for CoRL 2017 and NoCrash.
"""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum


class Infraction(StrEnum):
    """An event that lowers the driving score. Its value is the key of its count in `info`."""

    PEDESTRIAN = "pedestrian_collisions"
    VEHICLE = "vehicle_collisions"
    STATIC = "static_collisions"
    """A collision with anything but a pedestrian or a vehicle."""
    RED_LIGHT = "red_lights"
    STOP_SIGN = "stop_signs"


class Leaderboard(StrEnum):
    """A version of the CARLA Leaderboard's rules."""

    V1_0 = "1.0"
    V2_0 = "2.0"
    V2_1 = "2.1"


Counts = Mapping[Infraction, int]
"""How often each infraction happened on a route. One that is missing did not happen."""

COLLISIONS = (Infraction.PEDESTRIAN, Infraction.VEHICLE, Infraction.STATIC)

_FACTORS = {
    Infraction.PEDESTRIAN: 0.5,
    Infraction.VEHICLE: 0.6,
    Infraction.STATIC: 0.65,
    Infraction.RED_LIGHT: 0.7,
    Infraction.STOP_SIGN: 0.8,
}
"""What each event multiplies the penalty by, in 1.0 and 2.0."""

_COSTS = {
    Infraction.PEDESTRIAN: 1.0,
    Infraction.VEHICLE: 0.7,
    Infraction.STATIC: 0.6,
    Infraction.RED_LIGHT: 0.4,
    Infraction.STOP_SIGN: 0.25,
}
"""What each event adds to the penalty's denominator, in 2.1."""


def penalty(
    counts: Counts, off_road_share: float = 0.0, version: Leaderboard = Leaderboard.V2_1
) -> float:
    """The share of its completion that a route keeps: 1 with no infractions, and 0 at worst.

    The penalties of 2.x for staged scenarios and for driving slower than the traffic are left out.

    Args:
        counts: the infractions on the route.
        off_road_share: the share, from 0 to 1, of the completed part of the route that was driven
            off the road or against the traffic.
        version: whose rules apply.
    """
    on_road_share = 1 - off_road_share
    if version is Leaderboard.V2_1:
        return on_road_share / (1 + sum(_COSTS[kind] * count for kind, count in counts.items()))
    return on_road_share * math.prod(_FACTORS[kind] ** count for kind, count in counts.items())


def driving_score(
    route_completion: float,
    counts: Counts,
    off_road_share: float = 0.0,
    version: Leaderboard = Leaderboard.V2_1,
) -> float:
    """One route's score: its completion, from 0 to 100, times its `penalty`.

    A benchmark's score is the mean of this over its routes, not the product of two means.
    """
    return route_completion * penalty(counts, off_road_share, version)


def rate_per_km(
    counts: Sequence[int], metres: Sequence[float], version: Leaderboard = Leaderboard.V2_1
) -> float:
    """How often an infraction happened per kilometre, over several routes.

    2.x divides the total count by the total distance. 1.0 adds up the rates of the routes, so its
    figure grows with their number. A distance counts as at least a metre.

    Args:
        counts: the infraction's count on each route.
        metres: the completed length of each route.
        version: whose rules apply.
    """
    if version is Leaderboard.V1_0:
        routes = zip(counts, metres, strict=True)
        return sum(1000 * count / max(length, 1.0) for count, length in routes)
    return 1000 * sum(counts) / max(sum(metres), 1.0)


def corl2017_seconds(route_metres: float) -> float:
    """CoRL 2017's time limit: the route at 10 km/h, plus 10 s."""
    return 0.36 * route_metres + 10


def nocrash_seconds(route_metres: float) -> float:
    """NoCrash's time limit: the route at 5 km/h, plus 20 s."""
    return 0.72 * route_metres + 20


def leaderboard1_seconds(route_metres: float) -> float:
    """Leaderboard 1.0's time limit: 0.8 s for each metre of the route, plus 5 s."""
    return 0.8 * route_metres + 5


def leaderboard2_seconds(completed_metres: float, speed_limit: float) -> float:
    """Leaderboard 2.x's time limit, which grows as the car advances.

    It is 300 s, plus the time that the completed part takes at a tenth of `speed_limit`, in m/s.
    """
    return 300 + completed_metres / (speed_limit / 10)
