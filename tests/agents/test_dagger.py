"""DAgger: who acts, what is stored, and how the autopilot's actions reach the learner."""

from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
from coach import InputError
from coach.console.console import Console
from coach.env_spec import AUTOPILOT_ACTION, Steps, input_key
from coach.export import export_policy
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.workers.seeds import FINAL_EVALUATION, SeedStream
from tests.agents.by_hand import CONTINUOUS, KEY, linear_agent, set_slopes
from tests.agents.commanded import CONDITIONAL, Commanded, commanded_preset
from tests.toys import Counter, Doors, small_preset
from tests.training.resuming import unbroken_and_resumed


def test_the_learner_takes_over_and_the_label_is_always_the_autopilots():
    count, shares = 2000, []
    fields = {"agent__initial_autopilot_share": 0.8, "agent__autopilot_share_decay_steps": 4000}
    agent = linear_agent(coach.DAgger, count, CONTINUOUS, num_heatup_steps=count, **fields)
    set_slopes(agent.network.heads[0], [0.25])
    envs, seen, no = np.arange(count), np.ones((count, 1), np.float32), np.zeros(count, bool)
    observations = {KEY: seen, AUTOPILOT_ACTION: -seen}
    for _ in range(4):
        actions = agent.act(envs, observations)
        assert set(actions[:, 0]) <= {0.25, -1}
        shares.append((actions == -1).mean())
        agent.observe(Steps(envs, observations, np.zeros(count), no, no))
    assert_allclose(shares, [1, 0.8, 0.4, 0], atol=0.03)

    batch = agent.memory.sample(8, np.random.default_rng(0)).steps
    assert set(batch.actions[:, 0]) == {-1}
    assert_allclose(agent.loss(batch, agent.network(batch))["policy"], 1.25**2)


def open_pool(preset, episodes=None):
    return closing(Builder(validate(preset), Console()).pool(2, episodes or SeedStream()))


def test_each_label_belongs_to_the_observation_beside_it_also_after_a_reset():
    with open_pool(commanded_preset()) as pool:
        for _ in range(12):
            seen = pool.observations(pool.idle())
            signs = seen[input_key("command")] @ [[1], [0], [-1]]
            assert_allclose(seen[AUTOPILOT_ACTION], signs * seen[input_key("speed")])
            pool.send(pool.idle(), np.zeros((2, 1)))
            pool.receive()
    with open_pool(commanded_preset(), SeedStream(FINAL_EVALUATION)) as pool:
        assert AUTOPILOT_ACTION not in pool.observations(pool.idle())


class Reckless(Commanded):
    def autopilot(self):
        return [7.0]


class Trespassing(Doors):
    def autopilot(self):
        return np.flatnonzero(self.open == 0)[0] + 1


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (Counter, r"Counter has none. Give it a method autopilot\(\)"),
        ("CartPole-v1", "CartPoleEnv has none"),  # which would step as a native batch
        (Reckless, r"autopilot\(\): The action \[7.0\] is outside"),
        (Trespassing, "which is masked"),
    ],
)
def test_a_missing_or_faulty_autopilot_is_refused(level, message):
    with pytest.raises(InputError, match=message):
        open_pool(small_preset(level, coach.DAgger))


@pytest.mark.slow
def test_it_learns_commands_through_workers_resumes_exactly_and_exports(in_tmp, capsys):
    preset = commanded_preset(num_threads=2, env__envs_per_worker=4, **CONDITIONAL)
    preset.agent.autopilot_share_decay_steps, preset.evaluation_envs = 600, 1
    preset.final_learning_rate = 0.005
    whole, resumed = unbroken_and_resumed(preset, 800, 424)
    assert resumed == whole
    assert whole[0]["evaluation_return"] > -0.5  # ignoring the command earns about -2.5
    assert whole[2][-1]["input_prediction_loss"] < 0.1  # and ignoring the image 0.25
    assert "Warning" not in capsys.readouterr().err
    run = max(in_tmp.glob("experiments/*/*"))
    assert export_policy(run, "policy.tflite").agreement.score_difference < 1e-4
