import cmath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.town.car import Car


def test_it_keeps_its_lane_at_30_without_braking(env):
    env.reset(seed=3)
    for step in range(1, 1001):
        action = env.autopilot()
        assert action in env.action_space
        assert action[0] >= 0
        _, _, terminated, truncated, info = env.step(action)
        assert (terminated, truncated) == (False, step == 1000)
        assert info["offroad"] == info["otherlane"] == 0
        assert info["measurements"][0] == pytest.approx(30, abs=2 if step < 20 else 0.1)


def test_it_goes_straight_on_where_it_can_and_otherwise_right(env):
    graph = env.town.graph
    for index, lane in enumerate(graph.lanes):
        if lane.junction:
            continue
        env.reset(seed=0)
        start = graph.last[index] - 3
        arriving = graph.directions[start]
        env.car = Car(graph.points[start], arriving, speed=30 / 3.6)
        for _ in range(42):
            info = env.step(env.autopilot())[4]
            assert info["offroad"] == info["otherlane"] == 0
        can_go_straight = any(abs(graph.turn(way)) < 0.1 for way in lane.successors)
        assert env.car.heading / arriving == pytest.approx(1 if can_go_straight else -1j, abs=0.3)


def test_its_action_depends_on_the_state_alone(env):
    env.reset(seed=0)
    car, action = env.car, env.autopilot()
    env.reset(seed=1)
    env.autopilot()
    env.car = car
    np.testing.assert_array_equal(env.autopilot(), action)


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    waypoint=st.integers(0, 10**6),
    offset=st.floats(-3, 4),
    skew=st.floats(-0.7, 0.7),
    speed=st.floats(0, 10),
)
def test_it_recovers_its_lane(env, waypoint, offset, skew, speed):
    env.reset(seed=0)
    graph = env.town.graph
    point, direction = (each[waypoint % len(each)] for each in (graph.points, graph.directions))
    env.car = Car(point + 1j * direction * offset, direction * cmath.exp(1j * skew), speed)
    for _ in range(80):
        _, reward, terminated, _, info = env.step(env.autopilot())
        assert not terminated
    assert info["offroad"] == info["otherlane"] == 0
    assert reward > 22


def test_it_crosses_to_its_own_side_when_facing_the_wrong_way(town1):
    town1.car = Car(60 + 98j, -1, speed=5.0)
    for _ in range(30):
        town1.step(town1.autopilot())
    assert town1.car.position.imag == pytest.approx(102, abs=0.3)  # the westbound lane
