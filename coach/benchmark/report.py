"""The results of a driving benchmark, as data, as a table and as JSON."""

import dataclasses
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

FORMAT_VERSION = 1
ALL = "all"

_INFRACTION_HEADINGS = {
    "pedestrian_collisions": "Pedestrian",
    "vehicle_collisions": "Vehicle",
    "static_collisions": "Static",
    "red_lights": "Red light",
    "offroad_events": "Off road",
    "otherlane_events": "Oncoming",
}


@dataclass(frozen=True)
class RouteResult:
    """One episode of a driving benchmark."""

    town: str
    """The town's name, or that of its OpenDRIVE file without the suffix."""
    task: str
    """The suite's task, such as `one_turn` or `dense`."""
    weather: str
    """CARLA's name of the weather."""
    weather_set: str
    """`training` or `test`, `file` for a route file's own, or the weather that was asked for."""
    route: str
    """The route's number, or its id in a route file."""
    success: bool
    """Whether it passed by the suite's rule."""
    ending: str
    """Why it ended: `arrived`, `collision`, `off_route`, `blocked` or `timeout`."""
    route_completion: float
    """The percentage of the route that was completed."""
    driving_score: float
    """The completion times the penalty for infractions, from 0 to 100."""
    infractions: dict[str, int]
    """The count of each kind."""
    off_road_share: float
    """The share of the completed part that was driven off the road or against the traffic."""
    metres: float
    """The length of the whole route."""
    seconds: float
    """The simulated time that it took."""
    film: str | None = None
    """The path of its film, if it failed and films were asked for."""


@dataclass(frozen=True)
class DrivingScores:
    """The scores of some episodes of a driving benchmark: a row of its table."""

    town: str
    """As in `RouteResult`, or `all`."""
    task: str
    """As in `RouteResult`, or `all`."""
    weather_set: str
    """As in `RouteResult`, or `all`."""
    episodes: int
    """How many there were."""
    success: float
    """The percentage that succeeded."""
    route_completion: float
    """The mean, from 0 to 100."""
    driving_score: float
    """The mean, from 0 to 100."""
    infractions_per_km: dict[str, float]
    """The rate of each kind, over the completed parts of the routes."""


@dataclass(frozen=True)
class DrivingReport:
    """The result of a driving benchmark. `print` shows its table."""

    suite: str
    """`corl2017`, `nocrash`, or the path of a route file."""
    driver: str
    """Who drove."""
    simulator: str
    """`CARLA` or `embedded town`."""
    rules: str
    """The version of the Leaderboard whose penalties give the driving score."""
    seed: int
    """The seed of the traffic."""
    total: DrivingScores
    """The scores over all episodes."""
    rows: tuple[DrivingScores, ...]
    """The scores for each town, task and set of weathers."""
    episodes: tuple[RouteResult, ...]
    """Every episode, in the suite's order."""
    unstaged_scenarios: dict[str, int]
    """For each type of scenario that a route file lists, how many were not staged."""
    notes: tuple[str, ...]
    """What else a reader of the scores must know."""

    def to_json(self) -> dict[str, Any]:
        """All fields as plain data, with a `format_version`."""
        return {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}

    def __str__(self) -> str:
        rows = [*self.rows, self.total] if len(self.rows) > 1 else self.rows
        lines = [
            f"Suite: {self.suite}. Driver: {self.driver}. Simulator: {self.simulator}.",
            "",
            *_table(rows),
            "",
            f"Infractions are per km. The driving score has the penalties of Leaderboard "
            f"{self.rules}.",
        ]
        if self.unstaged_scenarios:
            counts = [f"{name} ({count})" for name, count in self.unstaged_scenarios.items()]
            lines.append(f"Scenarios that were not staged: {', '.join(counts)}.")
        return "\n".join([*lines, *self.notes])


def mean_scores(
    key: tuple[str, str, str], results: Sequence[RouteResult], rates: dict[str, float]
) -> DrivingScores:
    """The row for these results, whose town, task and set of weathers are `key`."""
    return DrivingScores(
        *key,
        episodes=len(results),
        success=100 * statistics.fmean(result.success for result in results),
        route_completion=statistics.fmean(result.route_completion for result in results),
        driving_score=statistics.fmean(result.driving_score for result in results),
        infractions_per_km=rates,
    )


def _table(rows: Sequence[DrivingScores]) -> list[str]:
    names = ["Town", "Task", "Weather"]
    headings = [*names, "Episodes", "Success", "Completion", "Score"]
    headings += [_INFRACTION_HEADINGS.get(kind, kind) for kind in rows[0].infractions_per_km]
    cells = [headings, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = "<" * len(names) + ">" * (len(headings) - len(names))
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, line, formats)) for line in cells]


def _cells(row: DrivingScores) -> list[str]:
    return [
        row.town,
        row.task,
        row.weather_set,
        str(row.episodes),
        f"{row.success:.1f}%",
        f"{row.route_completion:.1f}%",
        f"{row.driving_score:.1f}",
        *(f"{rate:.2f}" for rate in row.infractions_per_km.values()),
    ]
