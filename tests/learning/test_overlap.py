"""`collect_while_learning`."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

import coach
import coach.agents
from coach.backend import tf
from coach.learning import learner
from tests.agents.by_hand import KEY, linear_agent, step
from tests.toys import Counter, small_preset
from tests.training.resuming import outcome, unbroken_and_resumed

pytestmark = pytest.mark.usefixtures("in_tmp")
REPLAY = {"num_heatup_steps": 20, "batch_size": 8, "agent__num_consecutive_playing_steps": 1}
ROLLOUTS = {
    "batch_size": 16,
    "agent__num_consecutive_playing_steps": 32,
    "agent__step_until_collecting_full_episodes": False,
    "agent__optimization_epochs": 2,
    "env__envs_per_worker": 2,
    "env__normalize_observation": True,
}


@pytest.mark.slow
def test_actions_and_metrics_are_one_round_behind_and_evaluation_is_not():
    fields = REPLAY | {"num_heatup_steps": 0, "batch_size": 2, "collect_while_learning": True}
    agent = linear_agent(coach.DQN, **fields)
    agent.compile_training()
    probe = {KEY: np.float32([[1.0]])}
    acting, evaluated, losses, newest_losses = [], [], [], []
    for seen in np.random.default_rng(0).normal(size=(6, 1)):
        step(agent, [0], seen, seen, -seen)
        if metrics := agent.learn():
            acting.append(agent.actor.forward(probe)["q"].tolist())
            evaluated.append(agent.make_actor(1, 0).forward(probe)["q"].tolist())
            losses.append(metrics["loss"])
            newest_losses.append(agent.learner.overlap.state()["newest_metrics"]["train_step"])
    assert len(set(map(str, evaluated))) == 6
    assert acting[1:] == evaluated[:-1]
    assert losses[1:] == [each["loss"] for each in newest_losses[:-1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "agent", "fields"),
    [("Pendulum-v1", coach.SAC, REPLAY), ("CartPole-v1", coach.ClippedPPO, ROLLOUTS)],
)
def test_it_resumes_exactly_and_timing_changes_nothing(level, agent, fields, monkeypatch):
    preset = small_preset(level, agent, collect_while_learning=True, **fields)
    preset.evaluate_every_x_steps = 50
    whole, resumed = unbroken_and_resumed(preset, 160, 74)
    assert resumed == whole
    monkeypatch.setattr(learner, "queued_operations", nullcontext)
    assert outcome(coach.train(preset, 160)) == whole


@pytest.mark.slow
def test_a_loss_that_is_not_finite_ends_the_run():
    preset = small_preset(Counter, coach.DQN, collect_while_learning=True, **REPLAY)
    preset.learning_rate, preset.clip_gradients = 1e30, None
    with pytest.raises(coach.RunError, match="no longer finite"):
        coach.train(preset, 100)


@pytest.mark.slow
def test_an_update_that_fails_leaves_a_summary(in_tmp):
    class Asserting(coach.agents.DQNAgent):
        def train_step(self, batch):
            tf.debugging.assert_less(self.learner.current_update().number, np.float64(5))
            return super().train_step(batch)

    preset = small_preset(Counter, coach.DQN, collect_while_learning=True, **REPLAY)
    preset.agent.type = Asserting
    with pytest.raises(tf.errors.InvalidArgumentError):
        coach.train(preset, 100, experiment_path="run")
    assert json.loads((in_tmp / "run" / "summary.json").read_text())["stop_reason"] == "error"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"agent__prioritized_replay": True}, "prioritized_replay"),
        ({"restore_best_weights": True}, "restore_best_weights"),
        ({"numpy_inference": False}, "NumPy's copy"),
        ({"eager": True}, "NumPy's copy"),
    ],
)
def test_it_is_refused_where_it_would_wait(fields, reason):
    agent = linear_agent(coach.DQN, collect_while_learning=True, **fields)
    with pytest.raises(coach.InputError, match=reason):
        agent.compile_training()
