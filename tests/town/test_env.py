import cmath
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.town import TownEnv
from coach.environments.town.buildings import SETBACK
from coach.environments.town.car import Car, resistance

SPEED = 21 / 3.6
HOLD = resistance(SPEED) / 4
"""The throttle that keeps 21 km/h."""


def episode_return(env, driver, seed):
    env.reset(seed=seed)
    total, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        _, reward, terminated, truncated, _ = env.step(driver())
        total += reward
    return total


@pytest.mark.filterwarnings("error")
def test_the_registered_town_passes_gymnasiums_checker():
    env = gymnasium.make("coach/Town-v0").unwrapped
    assert env.observation_space == gymnasium.spaces.Box(0, 255, (256, 360, 3), np.uint8)
    assert env.action_space == gymnasium.spaces.Box(-1, 1, (2,), np.float32)
    check_env(env)


def test_seed_and_actions_determine_everything():
    def record(env, seed):
        actions = np.random.default_rng(0).uniform(-1, 1, (30, 2))
        return [env.reset(seed=seed), *map(env.step, actions)]

    used = TownEnv()
    other_seed = record(used, seed=1)
    np.testing.assert_equal(record(used, seed=2), record(TownEnv(), seed=2))
    assert (other_seed[0][0] != used.reset(seed=2)[0]).any()


def test_starts_are_varied_and_in_lane_at_32_kmh(env):
    places = set()
    for seed in range(60):
        _, info = env.reset(seed=seed)
        assert info["measurements"][0] == pytest.approx(32, abs=0.5)
        assert not info["collision"]
        assert info["offroad"] == info["otherlane"] == 0
        places.add(np.round(env.car.position / 20))
    assert len(places) > 25


@pytest.mark.parametrize(
    ("position", "heading", "expected"),
    [
        pytest.param(50 + 98j, 1, 21 - 1, id="in lane"),
        pytest.param(50 + 98j, cmath.exp(0.3j), 21 * np.cos(0.3) - 1, id="askew"),
        pytest.param(50 + 100j, 1, 10.5 - 1 - 2.5, id="astride the centre line"),
        pytest.param(50 + 102j, 1, -1 - 5, id="oncoming lane"),
        pytest.param(50 + 98j, -1, -1 - 5, id="wrong way"),
        pytest.param(50 + 96j, 1, 10.5 - 1 - 2.5, id="astride the kerb"),
        pytest.param(50 + 94j, 1, -1 - 5, id="sidewalk"),
        pytest.param(102 + 98j, 1, 21 - 1, id="junction, eastward"),
        pytest.param(102 + 98j, 1j, 21 - 1, id="junction, same spot, northward"),
    ],
)
def test_reward_at_21_kmh(town1, position, heading, expected):
    town1.car = Car(position - 0.1 * SPEED * heading, heading, SPEED)
    assert town1.step([HOLD, 0])[1] == pytest.approx(expected)


@pytest.mark.slow
def test_no_constant_action_earns_a_quarter_of_the_autopilots_return(env):
    autopilot = episode_return(env, env.autopilot, seed=0)
    actions = [*itertools.product([0.3, 0.45, 1], [-0.01, 0, 0.01]), (0.45, -0.2), (0.45, 0.2)]
    for action in actions:
        returns = [episode_return(env, lambda held=action: held, seed) for seed in range(6)]
        assert np.mean(returns) < 0.25 * autopilot, action


@pytest.mark.parametrize(("radius", "steer"), [(4.3, -1), (4.3, 1), (7.8, -0.6), (7.8, 0.6)])
def test_circling_in_a_junction_does_not_pay(town1, radius, steer):
    town1.car = Car(100 + 100j + np.sign(steer) * radius * 1j + 1.35, 1, SPEED)
    rewards = [town1.step([HOLD, steer])[1] for _ in range(300)]
    assert max(rewards[100:]) < 0


def test_a_building_stops_the_car(town1):
    town1.car = Car(50 + 98j, -1j, SPEED)
    _, reward, terminated, _, _ = next(
        step for step in (town1.step([1, 0]) for _ in range(30)) if step[2]
    )
    assert (terminated, reward, town1.car.speed) == (True, -1 - 5 - 100, 0)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(-np.pi, np.pi), st.floats(-0.3, 0.3))
def test_the_car_cannot_leave_the_town_even_at_top_speed(env, seed, angle, steer):
    env.reset(seed=seed)
    env.car = Car(env.car.position, cmath.exp(1j * angle), speed=20.0)
    for _ in range(60):
        assert -116 <= env.step([1, steer])[1] <= 30
        assert env.town.ground.from_road(np.array(env.car.position)) < SETBACK
