"""The task's own rules, on a simulator that reports whatever it is told to."""

import cmath

import gymnasium
import numpy as np
import pytest

from coach.environments.driving import Controls, DrivingEnv, Settings, Telemetry
from coach.environments.driving.task import FRONT_CAMERA, reward
from coach.environments.driving.trail import Trail
from coach.errors import InputError

CRUISING = Telemetry(0j, speed=21.0, alignment=1.0, otherlane=0.0, offroad=0.0, collision=False)


class Scripted(DrivingEnv):
    def __init__(self, render_mode=None, **overrides):
        super().__init__(Settings.read(**overrides), render_mode)
        self.telemetry = CRUISING

    def _place_car(self):
        self.controls = []

    def _drive(self, controls):
        self.controls.append(controls)
        return self.telemetry

    def _look(self):
        return {FRONT_CAMERA: np.full(self.observation_space.shape, len(self.controls), np.uint8)}


@pytest.mark.parametrize(
    ("changes", "steer", "expected"),
    [
        ({}, 0, 21 - 1),
        ({"speed": 50}, 0, 30),
        ({}, -0.3, 20 - 3),
        ({"speed": 50, "alignment": 0.5}, 0, 25 - 1),  # the cap comes after the projection
        ({"alignment": 0.5, "otherlane": 0.5}, 0, 10.5 - 1 - 2.5),
        ({"alignment": 0, "offroad": 1}, 0, -1 - 5),
        ({"speed": 0, "alignment": 0, "offroad": 1, "collision": True}, 1, -1 - 5 - 100 - 10),
    ],
)
def test_reward(changes, steer, expected):
    assert reward(CRUISING._replace(**changes), steer) == pytest.approx(expected)


def test_speed_does_not_count_while_circling():
    assert reward(CRUISING, steer=0.5, circling=True) == -1 - 5


@pytest.mark.parametrize("radius", [4.5, 9, 20])
def test_a_second_lap_is_on_the_trail(radius):
    trail, lap = Trail(), round(2 * np.pi * radius / 0.8)
    visited = [trail.visit(radius * cmath.exp(0.8j * step / radius)) for step in range(3 * lap)]
    assert not any(visited[: lap - 5])
    assert all(visited[lap:])


@pytest.mark.parametrize("stride", [0.0, 0.05, 0.99, 2.0])
def test_a_straight_line_is_never_on_the_trail(stride):
    trail = Trail()
    assert not any(trail.visit(stride * step) for step in range(400))


def test_reset_takes_a_run_up_and_reports_the_speed():
    env = Scripted()
    _, info = env.reset()
    assert env.controls == [Controls(throttle=1, steer=0, brake=0)] * 30
    assert info["measurements"].dtype == np.float32
    assert info["measurements"].tolist() == [21]


@pytest.mark.parametrize(
    ("allow_braking", "action", "expected"),
    [
        (False, [0.5, -0.25], Controls(0.5, -0.25, 0)),
        (False, [-0.5, 0], Controls(0, 0, 0)),
        (True, [-0.5, 0], Controls(0, 0, 0.5)),
        (True, [7, -7], Controls(1, -1, 0)),
    ],
)
def test_actions_become_controls(allow_braking, action, expected):
    env = Scripted(allow_braking=allow_braking)
    env.reset()
    env.step(np.array(action, np.float32))
    assert env.controls[-1] == expected
    assert {type(value) for value in env.controls[-1]} == {float}  # CARLA takes no np.float32


@pytest.mark.parametrize("action", [[0], [[0, 0]], [0, np.nan]])
def test_a_malformed_action_is_refused(action):
    env = Scripted()
    env.reset()
    with pytest.raises(InputError, match="throttle and steer"):
        env.step(action)


def test_time_truncates_and_a_collision_terminates():
    env = Scripted(episode_max_time=300)
    for _ in range(2):
        env.reset()
        assert [env.step([0, 0])[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
    env.reset()
    env.telemetry = CRUISING._replace(collision=True)
    assert env.step([0, 0])[2:4] == (True, False)


def test_render_shows_the_last_observation():
    env = Scripted("rgb_array", server_height=4, server_width=6)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.render()
    env.reset()
    observation = env.step([0, 0])[0]
    assert observation.shape == (4, 6, 3)
    np.testing.assert_array_equal(env.render(), observation)
