"""What ends an episode on a route: the rules of training, and those of CARLA's benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from . import scoring
from .task import KMH

SPEED_LIMIT = 30 / KMH


class RouteEnding(StrEnum):
    """Why an episode ended."""

    ARRIVED = "arrived"
    COLLISION = "collision"
    RED_LIGHT = "red_light"
    OFF_ROUTE = "off_route"
    BLOCKED = "blocked"
    TIMEOUT = "timeout"

    @property
    def truncates(self) -> bool:
        """Whether a clock ended it, which the agent cannot see."""
        return self in (RouteEnding.BLOCKED, RouteEnding.TIMEOUT)


@dataclass(frozen=True)
class Rules:
    """When a route is over, and whether that is a success."""

    seconds: Callable[[float, float], float]
    """The time limit, given the metres of the whole route and of its completed part."""
    collision_ends: bool = False
    red_light_ends: bool = False
    off_route_metres: float = 30.0
    """The distance from the route that ends it."""
    blocked_seconds: float = float("inf")
    """The time at a standstill that ends it."""
    goal_metres: float = 2.0
    """The car arrives within this distance of the goal, once it has also completed `goal_share`."""
    goal_share: float = 0.9
    success_is_clean: bool = False
    """An arrival is a success only without infractions."""


def _nocrash_seconds(route: float, completed: float) -> float:
    return scoring.nocrash_seconds(route)


def _leaderboard(seconds: Callable[[float, float], float]) -> Rules:
    return Rules(
        seconds, blocked_seconds=180, goal_metres=10, goal_share=0.99, success_is_clean=True
    )


RULES = {
    "training": Rules(
        _nocrash_seconds,
        collision_ends=True,
        red_light_ends=True,
        off_route_metres=5,
        blocked_seconds=90,
    ),
    "corl2017": Rules(lambda route, completed: scoring.corl2017_seconds(route)),
    "nocrash": Rules(_nocrash_seconds, collision_ends=True),
    "leaderboard1": _leaderboard(lambda route, completed: scoring.leaderboard1_seconds(route)),
    "leaderboard2": _leaderboard(
        lambda route, completed: scoring.leaderboard2_seconds(completed, SPEED_LIMIT)
    ),
}
