"""A run in a zero-sum game says how to see progress."""

import numpy as np
import pytest

import coach
from coach.multi_agent.plans import PolicyPlan
from coach.multi_agent.zero_sum import ZeroSumCheck, zero_sum_advice
from tests.multi_agent.games import Nim
from tests.toys import small_preset


@pytest.mark.parametrize(
    ("first", "later", "is_zero_sum"),
    [([0, 0], [0.1 + 0.2, -0.3], True), ([0, 0], [0, 0], False), ([1, 0], [1, -1], False)],
)
def test_a_game_is_zero_sum_if_each_gain_is_anothers_loss(first, later, is_zero_sum):
    check = ZeroSumCheck()
    for returns in [first] + 30 * [later]:
        check.add_episodes(np.array([returns]))
    assert check.is_zero_sum == is_zero_sum


def test_the_advice_fits_the_policies():
    def advice(agent=coach.DQN, others=(), **fields):
        preset = small_preset(Nim, agent, **fields)
        return zero_sum_advice(preset, [*others, PolicyPlan("red", (0,), (), preset)])

    assert "--metric return.red" in advice(others=[PolicyPlan("script", (1,), ())])
    assert "one team" in advice(coach.QMIX)
    assert advice(self_play_copies=1) is None
    assert advice(evaluation_metric="return.red") is None


@pytest.mark.slow
def test_a_run_gives_it_once(cli):
    fields = "eager=True; evaluation_episodes=0"
    result = cli("-lvl", "tests.multi_agent.games:Nim", "--steps", 200, "-cp", fields)
    assert (result.returncode, result.stdout.count("self_play_copies=5")) == (0, 1)
