"""Any road map gives finite rewards, however short, thin or folded its lanes are."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coach.environments.driving.geometry import directions
from coach.environments.driving.lanes import Lane, LaneGraph
from coach.environments.driving.map_lanes import read_lanes
from coach.environments.town import TownEnv, make_town
from coach.environments.town.autopilot import TownAutopilot
from coach.environments.town.car import FOOTPRINT, Car
from coach.environments.town.town import Town
from tests.driving.files import chain_of_roads, ini

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STREET = np.array([-120, 0j])
# Sums of these stand still, turn straight back, and close into loops.
STRIDES = st.sampled_from([0, 1e-12, 0.08, -0.08, 0.5, -0.5, 1, -1, 1j, -1j, 9, -9, 9j, -9j])


@st.composite
def lane_lists(draw):
    """A sound street, and degenerate lanes at its end, linked in any way."""
    count = draw(st.integers(1, 4))
    successors = st.lists(st.integers(0, count), max_size=2, unique=True).map(tuple)
    lanes = [Lane(STREET, 4.0, draw(successors))]
    for _ in range(count):
        centre = np.cumsum([0j, *draw(st.lists(STRIDES, min_size=1, max_size=4))])
        width = draw(st.sampled_from([0, 0.08, 3.5, 19.9]))
        lanes.append(Lane(centre, width, draw(successors), draw(st.booleans())))
    return lanes


def assert_finite_everywhere(graph):
    np.testing.assert_allclose(abs(graph.directions), 1)
    for waypoint in {*graph.first, *graph.last}:
        overlap = graph.overlap(graph.points[waypoint], graph.directions[waypoint], FOOTPRINT)
        assert all(0 <= share <= 1 + 1e-9 for share in overlap)


def test_a_line_keeps_its_direction_where_it_stands_still_or_turns_back():
    np.testing.assert_array_equal(directions(np.array([0, 0, 1j, 0])), [1j, 1j, 1j, -1j])
    np.testing.assert_array_equal(directions(np.array([5j, 5j])), [1, 1])


@pytest.mark.slow
@settings(max_examples=30)
@given(lanes=lane_lists())
@example(lanes=[Lane(STREET, 4.0, (1,)), Lane(np.array([0, 0.08, 0j]), 3.5, (1,))])
def test_the_town_gives_finite_rewards_on_any_lanes(lanes, tmp_path_factory):
    graph = LaneGraph(lanes)
    assert_finite_everywhere(graph)
    traffic = "NumberOfVehicles=1 NumberOfPedestrians=1"
    config = ini(tmp_path_factory.getbasetemp(), LevelSettings=traffic)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coach.environments.town.env.load_town", lambda level: Town(graph))
        env = TownEnv(config=config, server_height=4, server_width=4)
    env.reset(seed=0)
    env.car = Car(-4 + 0j, 1 + 0j, speed=8.0)
    for _ in range(12):
        action = env.autopilot()
        assert action in env.action_space
        assert np.isfinite(env.step(action)[1])
    env.car = Car(50j, 1 + 0j)  # out of the way, so that the other car reaches the end too
    for _ in range(170):
        env.traffic.vehicles.advance(env.car)
        assert np.isfinite(env.traffic.vehicles.positions).all()


@settings(max_examples=30)
@given(
    lengths=st.lists(st.sampled_from([0.001, 0.04, 0.08, 0.5, 3, 25]), min_size=1, max_size=3),
    width=st.sampled_from([0.08, 3.5]),
    curvature=st.sampled_from([0, 0.02, -0.25, 2]),
)
@example(lengths=[0.08], width=3.5, curvature=0)
def test_any_opendrive_roads_give_lanes_with_finite_rewards(lengths, width, curvature):
    carla = pytest.importorskip("carla")
    lanes = read_lanes(carla.Map("roads", chain_of_roads([40, *lengths], width, curvature)))
    assert_finite_everywhere(LaneGraph(lanes))
    assert not any(index in lane.successors for index, lane in enumerate(lanes))


def test_the_autopilot_turns_off_rather_than_go_straight_into_a_dead_end():
    graph = LaneGraph(
        [
            Lane(STREET, 4.0, (1, 2)),
            Lane(np.array([0, 10 + 0j]), 4.0, (), junction=True),
            Lane(np.array([0, 2 + 2j, 2 + 20j]), 4.0, (0,), junction=True),
        ]
    )
    assert graph.avoids_dead_ends() == [True, False, True]
    _, steer = TownAutopilot(graph).act(Car(-1 + 0j, 1 + 0j, speed=3.0))
    assert steer < -0.3


@pytest.mark.slow
@settings(max_examples=15)
@given(lanes=lane_lists(), seed=st.integers(0, 100))
def test_routes_give_finite_rewards_on_any_lanes(lanes, seed):
    env = make_town(task="routes", traffic="dense", inputs=["birdview"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coach.environments.town.world.load_town", lambda _: Town(LaneGraph(lanes)))
        env.reset(seed=seed)
    for _ in range(30):
        action = env.autopilot()
        assert action in env.action_space
        assert np.isfinite(env.step(action)[1])
