"""Planning routes over a lane graph: the shortest through key points, or a random one of a kind."""

import heapq
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coach.errors import InputError

from .geometry import IndexArray, curve, length_along
from .lanes import SPACING, STRAIGHT, LaneGraph
from .route import Command, Route

COMMAND_AHEAD = 20.0
"""Metres before a junction at which its command begins."""
CHANGE_LENGTH = 16
"""Waypoints that a change of lane takes."""
CHANGE_EVERY = 4
"""Waypoints between the places where a change of lane may begin."""
CHANGE_COST = 15.0
"""The metres of detour that a change of lane is worth."""
LANE_END = 9
"""Waypoints at each end of a lane where no random route starts or ends, and no lane is changed."""
KEY_POINT_REACH = 5.0
"""The most metres from a key point to a lane."""
KEY_POINT_COST = 20.0
"""The metres of detour that passing a metre closer to a key point is worth."""
MAX_ROUTE_KM = 100
LENGTHS = {"straight": (50.0, 200.0), "one_turn": (80.0, 250.0), "navigation": (200.0, 500.0)}
"""The least and the most metres of each kind of random route."""
STARTS_TO_TRY = 25
GOALS_TO_TRY = 8
"""For each start."""


class KeyPoint(NamedTuple):
    """A place that a route must pass."""

    position: complex
    heading: complex | None = None

    def __str__(self) -> str:
        return f"({self.position.real:g}, {self.position.imag:g})"


class _ShortestPaths(NamedTuple):
    """The result of Dijkstra's algorithm."""

    costs: dict[int, float]
    """Of the cheapest way to each waypoint that was reached."""
    previous: dict[int, int]

    def path_to(self, waypoint: int) -> list[int]:
        path = [waypoint]
        while path[-1] in self.previous:
            path.append(self.previous[path[-1]])
        return path[::-1]


class Planner:
    """Finds shortest routes, which change lanes wherever two run side by side the same way."""

    def __init__(self, graph: LaneGraph) -> None:
        self._graph = graph
        waypoints = np.arange(len(graph.points))
        to_an_end = np.minimum(
            waypoints - graph.first[graph.lane_of], graph.last[graph.lane_of] - waypoints
        )
        self._mid_street = ~graph.in_junction & (to_an_end >= LANE_END) & (graph.half_widths > 1)
        self._edges: dict[int, list[tuple[int, float]]] = {}
        """The waypoints that follow each, and their costs. Filled as searches reach each lane."""

    def draw(self, kind: str, random: np.random.Generator) -> Route:
        """A random route of a kind in `LENGTHS`.

        `'navigation'` turns at least twice. On a map that has no such route, it is the one with
        the most turns, and then the longest, of those that were tried.
        """
        tried = []
        for route in self._random_routes(*LENGTHS[kind], random):
            if _is_of_kind(route, kind):
                return route
            tried.append(route)
        if kind == "navigation" and tried:
            return max(tried, key=lambda route: (route.turns, route.length))
        raise InputError(
            f"No route of the kind {kind!r} was found on this map. Choose another env.route or "
            "another level."
        )

    def through(self, key_points: Sequence[KeyPoint]) -> Route:
        """The shortest route that passes the key points in order."""
        costs = self._near(key_points[0])
        legs: list[dict[int, list[int]]] = []  # the path to each waypoint near each key point
        metres = 0.0
        for before, key_point in itertools.pairwise(key_points):
            goals = self._near(key_point)
            search = self._search(costs, goals=goals)
            costs = {
                goal: search.costs[goal] + goals[goal] for goal in goals if goal in search.costs
            }
            if not costs:
                raise InputError(f"No lanes lead from the route's point {before} to {key_point}.")
            legs.append({goal: search.path_to(goal) for goal in costs})
            metres += SPACING * (len(legs[-1][min(costs, key=costs.__getitem__)]) - 1)
            if metres > 1000 * MAX_ROUTE_KM:
                raise InputError(
                    f"The route is over {MAX_ROUTE_KM} km long by its point {key_point}. Split it, "
                    "or check the order of its points."
                )
        path = [min(costs, key=costs.__getitem__)]
        for leg in reversed(legs):
            path[:1] = leg[path[0]]
        if length_along(self._graph.points[path])[-1] < 1:
            raise InputError(f"The route ends where it starts, at {key_points[0]}.")
        return self._route(path)

    def _random_routes(
        self, shortest: float, longest: float, random: np.random.Generator
    ) -> Iterator[Route]:
        """Routes of a length within the limits, or as long as can be from their start."""
        for start in random.permutation(np.flatnonzero(self._mid_street))[:STARTS_TO_TRY].tolist():
            search = self._search({start: 0.0}, limit=longest)
            reached = np.array(sorted(search.costs))
            reached = reached[self._mid_street[reached]]
            costs = np.array([search.costs[goal] for goal in reached.tolist()])
            goals = reached[(costs >= min(shortest, costs.max())) & (costs > 1)]
            for goal in random.permutation(goals)[:GOALS_TO_TRY].tolist():
                yield self._route(search.path_to(goal))

    def _near(self, key_point: KeyPoint) -> dict[int, float]:
        """The nearest waypoint of each lane that a key point may mean, and the cost of using it."""
        graph = self._graph
        distances = np.abs(graph.points - key_point.position)
        near = np.flatnonzero(distances <= KEY_POINT_REACH)
        near = near[distances[near].argsort(kind="stable")]
        heading = key_point.heading
        if heading is None and near.size and not graph.in_junction[near[0]]:
            heading = complex(graph.directions[near[0]])
        if heading is not None:
            near = near[(graph.directions[near] / heading).real > 0.5]
        if not near.size:
            raise InputError(
                f"The route's point {key_point} is over {KEY_POINT_REACH:g} m from any lane"
                f"{'' if heading is None else ' that runs its way'}. Is the route for this level?"
            )
        _, firsts = np.unique(graph.lane_of[near], return_index=True)
        return {each: KEY_POINT_COST * float(distances[each]) for each in near[firsts].tolist()}

    def _search(
        self, starts: dict[int, float], goals: Collection[int] = (), limit: float = math.inf
    ) -> _ShortestPaths:
        """Search from waypoints with initial costs, until the goals or the limit are reached."""
        search = _ShortestPaths({}, {})
        queue = sorted((cost, start, -1) for start, cost in starts.items())
        while queue:
            cost, waypoint, previous = heapq.heappop(queue)
            if cost > limit:
                break
            if waypoint in search.costs:
                continue
            search.costs[waypoint] = cost
            if previous >= 0:
                search.previous[waypoint] = previous
            if waypoint in goals:
                if all(goal in search.costs for goal in goals):
                    break
                # A goal that costs so much more cannot win by being closer to its key point.
                limit = min(limit, cost + 2 * KEY_POINT_COST * KEY_POINT_REACH)
            if waypoint not in self._edges:
                self._add_edges(int(self._graph.lane_of[waypoint]))
            for onward, length in self._edges[waypoint]:
                heapq.heappush(queue, (cost + length, onward, waypoint))
        return search

    def _add_edges(self, lane: int) -> None:
        graph = self._graph
        first, last = int(graph.first[lane]), int(graph.last[lane])
        gaps = np.abs(np.diff(graph.points[first : last + 1])).tolist()
        for waypoint, gap in enumerate(gaps, first):
            self._edges[waypoint] = [(waypoint + 1, gap)]
        self._edges[last] = [
            (onward, float(abs(graph.points[onward] - graph.points[last])))
            for onward in graph.first[list(graph.lanes[lane].successors)].tolist()
        ]
        for leaving, arriving in self._lane_changes(lane):
            self._edges[leaving].append((arriving, CHANGE_LENGTH + CHANGE_COST))

    def _lane_changes(self, lane: int) -> Iterator[tuple[int, int]]:
        """The waypoints at which each change from this lane begins and ends."""
        graph = self._graph
        ends = np.arange(graph.first[lane] + CHANGE_LENGTH + 1, graph.last[lane], CHANGE_EVERY)
        ends = ends[self._mid_street[ends]]
        if not ends.size:
            return
        near = np.abs(graph.points - graph.points[ends[0]]) < ends[-1] - ends[0] + 10
        others = np.flatnonzero(near & self._mid_street & (graph.lane_of != lane))
        for end in ends.tolist():
            seen = (graph.points[others] - graph.points[end]) / graph.directions[end]
            gaps = np.abs(seen.imag) - graph.half_widths[others] - graph.half_widths[end]
            same_way = (graph.directions[others] / graph.directions[end]).real > 0.95
            for beside in others[same_way & (np.abs(seen.real) <= 0.5) & (np.abs(gaps) < 0.8)]:
                yield end - CHANGE_LENGTH, int(beside)

    def _route(self, path: list[int]) -> Route:
        """Join waypoints into a line, with a curve for each change of lane, and add commands."""
        graph = self._graph
        waypoints = np.array(path)
        pieces = [graph.points[waypoints[:1]]]
        commands = np.full(len(path), Command.FOLLOW)
        is_change = (np.diff(graph.lane_of[waypoints]) != 0) & (
            waypoints[:-1] != graph.last[graph.lane_of[waypoints[:-1]]]
        )
        counts = np.ones(len(path), int)  # the points of the line that each waypoint stands for
        turns = self._add_junction_commands(waypoints, commands)
        done = 1
        for index in np.flatnonzero(is_change).tolist():
            leaving, arriving = graph.points[waypoints[index : index + 2]].tolist()
            out, into = graph.directions[waypoints[index : index + 2]].tolist()
            bend = curve(leaving, out, arriving, into)[1:-1]
            pieces += [graph.points[waypoints[done : index + 1]], bend]
            done = index + 1
            counts[index] += len(bend)
            is_left = ((arriving - leaving) / (out + into)).imag > 0
            commands[index] = Command.LEFT if is_left else Command.RIGHT
        line = np.concatenate([*pieces, graph.points[waypoints[done:]]])
        return Route(graph, line, waypoints.repeat(counts), commands.repeat(counts), turns)

    def _add_junction_commands(self, waypoints: IndexArray, commands: IndexArray) -> int:
        """Write each junction's command in and before it, and return the number of turns."""
        graph = self._graph
        along = length_along(graph.points[waypoints])
        edges = np.flatnonzero(np.diff(graph.in_junction[waypoints], prepend=False, append=False))
        turns = 0
        previous_exit = 0
        for entry, leaving in edges.reshape(-1, 2).tolist():
            command = self._command(waypoints, entry, leaving)
            announced = int(np.searchsorted(along, along[entry] - COMMAND_AHEAD))
            commands[max(announced, previous_exit) : leaving] = command
            previous_exit = leaving
            turns += command is not Command.STRAIGHT
        return turns

    def _command(self, waypoints: IndexArray, entry: int, leaving: int) -> Command:
        """Name the way across a junction that `waypoints[entry:leaving]` take."""
        graph = self._graph
        lanes = np.unique(graph.lane_of[waypoints[entry:leaving]]).tolist()
        turn = sum(graph.turn(lane) for lane in lanes)
        if abs(turn) < STRAIGHT:
            # At a fork, only the straightest of the ways counts as straight on.
            taken = int(graph.lane_of[waypoints[entry]])
            ways = graph.lanes[graph.lane_of[waypoints[entry - 1]]].successors if entry else [taken]
            straightest = min(ways, key=lambda way: abs(graph.turn(way)))
            turn = graph.turn(taken) - graph.turn(straightest)
            if abs(turn) < STRAIGHT / 6:
                return Command.STRAIGHT
        return Command.LEFT if turn > 0 else Command.RIGHT


def _is_of_kind(route: Route, kind: str) -> bool:
    if route.length < LENGTHS[kind][0]:
        return False
    if kind == "straight":
        return route.turns == 0 and abs(route.points[-1] - route.points[0]) > 0.99 * route.length
    return route.turns == 1 if kind == "one_turn" else route.turns >= 2
