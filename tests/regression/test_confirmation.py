"""One good evaluation is no pass: three times as many fresh episodes must confirm it."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach.regression.suite import as_test
from coach.testing import assert_learns
from tests.toys import Lottery, small_preset

GOAL = {"test_max_env_steps": 4, "evaluate_every_x_steps": 2, "test_min_return_threshold": 1}


class BeginnersLuck(gymnasium.Env):
    """Episodes of one step. Each copy pays for its first ten, and never again."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    played = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.played += 1
        return np.zeros(1, np.float32), float(self.played <= 10), True, False, {}


class Returns(coach.Callback):
    def __init__(self):
        self.seen = []

    def on_evaluation(self, progress, returns):
        self.seen.append(list(returns))


@pytest.mark.slow
def test_a_lucky_evaluation_fails(in_tmp):
    with pytest.raises(AssertionError, match="was 1, which fresh episodes did not confirm"):
        assert_learns(small_preset(BeginnersLuck, evaluation_envs=1, **GOAL))


@pytest.mark.slow
def test_the_confirmation_plays_three_times_as_many_other_episodes(in_tmp):
    test, returns = as_test(small_preset(Lottery, **GOAL)), Returns()
    run = coach.train(test, callbacks=returns)
    first, second = returns.seen
    assert (run.summary["stop_reason"], len(first), len(second)) == ("return", 10, 30)
    assert len({*first, *second}) == 40


def test_a_preset_with_neither_threshold_nor_budget_proves_nothing():
    with pytest.raises(coach.InputError, match="has no regression test"):
        as_test(small_preset(Lottery, test=True))
