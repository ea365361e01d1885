"""Routes and their commands, on lanes small enough to work out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.driving.geometry import Pose, curve
from coach.environments.driving.lanes import Lane, LaneGraph, footprint
from coach.environments.driving.planner import LENGTHS, KeyPoint, Planner
from coach.environments.driving.route import Command, RouteProgress
from coach.environments.driving.world import StopLines
from coach.environments.town.layouts import LAYOUTS
from coach.environments.town.streets import lay_out
from coach.errors import InputError

TOWNS = {name: lay_out(layout) for name, layout in LAYOUTS.items()}
PLANNERS = {name: Planner(graph) for name, graph in TOWNS.items()}

TWO_LANES = LaneGraph(
    [
        Lane(np.array([0, 100 + 0j]), 4.0, (2,)),
        Lane(np.array([4j, 100 + 4j]), 4.0, (3,)),
        Lane(np.array([100, 120 + 0j]), 4.0, (4,), junction=True),
        Lane(curve(100 + 4j, 1, 110 + 14j, 1j), 4.0, (5,), junction=True),
        Lane(np.array([120, 160 + 0j]), 4.0, ()),
        Lane(np.array([110 + 14j, 110 + 60j]), 4.0, ()),
        Lane(np.array([100 + 8j, 8j]), 4.0, ()),
    ]
)
"""Two lanes east, of which only the left one turns north, and beside them an oncoming lane."""


def through(planner, *points):
    return planner.through([KeyPoint(point) for point in points])


def in_order(commands):
    return [Command(each) for each in commands[np.diff(commands, prepend=-1) != 0]]


@pytest.mark.parametrize(
    ("goal", "command", "length"),
    [
        (140 + 98j, Command.STRAIGHT, 44 + 32 + 24),
        (102 + 140j, Command.LEFT, 44 + np.pi / 2 * 18 + 24),
        (98 + 60j, Command.RIGHT, 44 + np.pi / 2 * 14 + 24),
    ],
)
def test_the_command_holds_from_20_metres_before_a_junction_to_its_end(goal, command, length):
    route = through(PLANNERS["town1"], 40 + 98j, goal)  # the junction begins at 84 + 98j
    assert route.length == pytest.approx(length, abs=1)
    assert in_order(route.commands) == [Command.FOLLOW, command, Command.FOLLOW]
    first, *_, last = np.flatnonzero(route.commands) * route.spacing
    assert (first, last) == pytest.approx((44 - 20, length - 24), abs=1.6)


def test_it_changes_lane_only_where_the_route_needs_it():
    planner = Planner(TWO_LANES)
    assert abs(through(planner, 5, 150).points.imag).max() < 1e-9
    route = through(planner, 5, 110 + 50j)
    changing = (route.points.imag > 0.1) & (route.points.imag < 3.9)
    assert set(route.commands[changing]) == {Command.LEFT}
    assert route.points[changing].real.max() < 92  # in time for the junction
    assert abs(np.angle(route.directions[changing])).max() < np.radians(25)
    assert route.turns == 1
    assert Command.RIGHT in through(planner, 5 + 4j, 150).commands


def test_at_a_shallow_fork_only_the_straighter_way_is_straight_on():
    slip = curve(50, 1, 80 - 4j, np.exp(-0.3j))
    graph = LaneGraph(
        [
            Lane(np.array([0, 50 + 0j]), 4.0, (1, 2)),
            Lane(np.array([50, 80 + 0j]), 4.0, (), junction=True),
            Lane(slip, 4.0, (), junction=True),
        ]
    )
    assert through(Planner(graph), 5, 79).commands[-1] == Command.STRAIGHT
    assert through(Planner(graph), 5, slip[-1]).commands[-1] == Command.RIGHT


def test_key_points_are_passed_in_order_even_by_a_detour():
    route = through(PLANNERS["town1"], 40 + 98j, 102 + 140j, 140 + 98j)
    assert abs(route.points - (102 + 140j)).min() < 1
    assert abs(route.points[-1] - (140 + 98j)) < 1
    assert route.length > 400


def test_a_heading_chooses_between_the_two_ways_of_a_street():
    westwards = [KeyPoint(70 + 100j, -1), KeyPoint(30 + 100j, -1)]
    np.testing.assert_allclose(PLANNERS["town1"].through(westwards).points.imag, 102)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ((5, 50 + 30j), r"point \(50, 30\) is over 5 m from any lane"),
        ((5, 50 + 8j), r"No lanes lead from the route's point \(5, 0\) to \(50, 8\)"),
        ((5, 5), "ends where it starts"),
    ],
)
def test_impossible_routes_are_refused(points, message):
    with pytest.raises(InputError, match=message):
        through(Planner(TWO_LANES), *points)


def test_points_that_make_an_endless_route_are_refused(monkeypatch):
    monkeypatch.setattr("coach.environments.driving.planner.MAX_ROUTE_KM", 2)
    with pytest.raises(InputError, match="over 2 km long"):
        through(PLANNERS["town1"], *[70 + 98j, 30 + 98j] * 5000)


def test_a_map_without_turns_has_navigation_but_no_route_with_one_turn():
    planner = Planner(LaneGraph([Lane(np.array([0, 100 + 0j]), 4.0, ())]))
    assert planner.draw("navigation", np.random.default_rng(0)).length > 60
    with pytest.raises(InputError, match="No route of the kind 'one_turn'"):
        planner.draw("one_turn", np.random.default_rng(0))


@settings(max_examples=30)
@given(town=st.sampled_from([*TOWNS]), kind=st.sampled_from([*LENGTHS]), seed=st.integers(0, 2**32))
def test_random_routes_are_of_their_kind_and_keep_to_the_lanes(town, kind, seed):
    route = PLANNERS[town].draw(kind, np.random.default_rng(seed))
    assert LENGTHS[kind][0] <= route.length <= LENGTHS[kind][1] + 1e-6
    turns = sum(each in (Command.LEFT, Command.RIGHT) for each in in_order(route.commands))
    assert min(turns, 2) == [*LENGTHS].index(kind)
    for pose in zip(route.points[::10], route.directions[::10], strict=True):
        assert TOWNS[town].overlap(*pose, footprint(4.4, 1.8))[1:] == (0, 0)


def test_a_route_meets_only_the_stop_lines_of_its_own_lane():
    lines = StopLines(np.array([130, 98 + 4j, 98.25, 98]), np.array([1, 1, 1, -1 + 0j]))
    stops = through(Planner(TWO_LANES), 5, 150).stops(lines)
    np.testing.assert_allclose(stops, [(93.25, 2), (125, 0)])


def test_progress_is_measured_along_the_route_and_never_gained_twice():
    progress = RouteProgress(through(Planner(TWO_LANES), 5, 150))
    assert progress.update(Pose(8.5 + 0.7j, np.exp(-0.2j))) == pytest.approx(3.5)
    assert (progress.offset, progress.heading_error) == pytest.approx((0.7, -0.2))
    assert progress.update(Pose(6, -1)) == 0
    assert progress.update(Pose(9, 1)) == pytest.approx(0.5)
    assert progress.update(Pose(140, 1)) <= 6  # no short cuts
