import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
import coach.agents
from coach.backend import tf
from coach.learning import learner
from coach.learning.xla import FIRST_XLA_UPDATE
from tests.agents.by_hand import CONTINUOUS, ENV_SPEC, linear_agent, messages, step


def trained(agent, env_spec, use_xla, **fields):
    ratio = {"agent__num_consecutive_playing_steps": 4, "agent__num_consecutive_training_steps": 3}
    built = linear_agent(
        agent, 4, env_spec, use_xla=use_xla, num_heatup_steps=0, batch_size=4, **ratio, **fields
    )
    built.learner.updates = FIRST_XLA_UPDATE
    for seen in np.random.default_rng(0).normal(size=(3, 4)):
        step(built, range(4), seen, seen, -seen)
        signals = built.learn()
    return built, signals


def seconds_in_xla(agent):
    return agent.learner._compiled[agent.train_step].xla.seconds_compiling


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "env_spec", "fields"),
    [(coach.TD3, CONTINUOUS, {}), (coach.DQN, ENV_SPEC, {"agent__prioritized_replay": True})],
)
def test_xla_makes_the_same_updates(agent, env_spec, fields):
    (plain, expected), (fused, signals) = (
        trained(agent, env_spec, x, **fields) for x in (False, True)
    )
    assert (seconds_in_xla(plain), seconds_in_xla(fused) > 0) == (0, True)
    assert messages(fused) == []
    assert signals == pytest.approx(expected, rel=1e-4, abs=1e-6)
    weights = ([*x.network.get_weights(), *x.target.network.get_weights()] for x in (fused, plain))
    for pair in zip(*weights, strict=True):
        assert_allclose(*pair, atol=1e-5)


@pytest.mark.slow
def test_a_loss_that_xla_cannot_compile_still_trains_and_says_why():
    class Calling(coach.agents.DQNAgent):
        def q_targets(self, batch):
            return tf.numpy_function(lambda r: r[:, None], [batch["reward"]], tf.float32)

    plain, fused = (trained(coach.DQN, ENV_SPEC, x, agent__type=Calling)[0] for x in (False, True))
    assert fused.weights_sha256() == plain.weights_sha256()
    (warning,) = messages(fused)
    assert "XLA cannot compile" in warning and "PyFunc" in warning and "\n" not in warning


@pytest.mark.slow
def test_compiling_ahead_changes_nothing_and_is_only_for_runs_that_get_there(monkeypatch):
    monkeypatch.setattr(learner, "FIRST_XLA_UPDATE", 100)
    agents = []
    for budget in (80, 1000):
        fields = {"num_heatup_steps": 0, "batch_size": 2, "num_env_steps": budget}
        fields["agent__middleware_layers"] = [130, 130]  # too large for Adam's flat vector
        agents.append(linear_agent(coach.DQN, agent__num_consecutive_playing_steps=1, **fields))
        for seen in np.random.default_rng(0).normal(size=(60, 1)):
            step(agents[-1], [0], seen, seen, -seen)
            agents[-1].learn()
    short, long = agents
    assert seconds_in_xla(short) == 0
    long.learner._compiled[long.train_step].xla._compiler.join()
    assert long.num_updates == 60 and long.weights_sha256() == short.weights_sha256()
    states = (agent.main_optimizer.rule.get_state() for agent in agents)
    assert all(map(np.array_equal, *states))
