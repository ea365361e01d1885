from collections import Counter

import numpy as np
import pytest

from coach.environments.driving.lanes import Lane, LaneGraph
from coach.environments.town.car import FOOTPRINT, LENGTH, WIDTH
from coach.environments.town.scenery import Panel, Scenery
from coach.environments.town.town import Town


def test_each_lane_runs_smoothly_into_its_successors(env):
    graph = env.town.graph
    for index, lane in enumerate(graph.lanes):
        end, starts = graph.last[index], graph.first[list(lane.successors)]
        assert len(starts) > 0
        np.testing.assert_allclose(graph.points[starts], graph.points[end])
        np.testing.assert_allclose(graph.directions[starts], graph.directions[end], atol=0.05)


def test_every_lane_can_be_reached(env):
    lanes, reached = env.town.graph.lanes, {0}
    for _ in lanes:
        reached |= {onward for lane in reached for onward in lanes[lane].successors}
    assert len(reached) == len(lanes)


def test_there_are_three_and_four_way_junctions(env):
    ways_on = Counter(len(lane.successors) for lane in env.town.graph.lanes if not lane.junction)
    assert set(ways_on) == {2, 3}


def test_every_turn_can_be_taken_at_31_kmh_with_grip_to_spare(env):
    graph = env.town.graph
    same_lane = np.diff(graph.lane_of) == 0
    curvatures = abs(np.diff(graph.directions))[same_lane] / abs(np.diff(graph.points))[same_lane]
    assert curvatures.max() * (31 / 3.6) ** 2 < 6


def test_lane_centres_are_clear_and_pay_in_full(env):
    graph = env.town.graph
    for point, direction in zip(graph.points[::5], graph.directions[::5], strict=True):
        assert graph.overlap(point, direction, FOOTPRINT) == pytest.approx((1, 0, 0), abs=0.01)
        assert not env.town.scenery.touches(point, direction, LENGTH, WIDTH)


def test_a_town_can_be_built_from_any_lane_graph():
    one_way_dead_end = Lane(np.array([0, 60, 100 + 30j]), width=3.0, successors=())
    town = Town(LaneGraph([one_way_dead_end]))
    assert town.graph.overlap(20 + 1.5j, 1, FOOTPRINT) == pytest.approx((0.5, 0, 0.5))
    assert town.ground.from_road(np.array([20 + 4.5j])) == pytest.approx(3, abs=0.05)
    assert len(town.starts) > 0


@pytest.mark.parametrize(
    ("start", "end", "touches"),
    [
        (1.9 - 9j, 1.9 + 9j, True),  # across the nose, with both ends far outside
        (2.1 - 9j, 2.1 + 9j, False),
        (0.1, 0.2, True),  # wholly inside
        (2.9, 2.9j, True),  # cuts the corner at 2 + 1j
        (3.1, 3.1j, False),
    ],
)
def test_a_wall_touches_a_box(start, end, touches):
    scenery = Scenery([[Panel(start * 1j + 5, end * 1j + 5, 0, 1, (0, 0, 0))]])
    assert scenery.touches(5, 1j, length=4, width=2) == touches
