import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
import coach.agents
from coach.backend import tf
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "env_spec", "fields"),
    [(coach.TD3, CONTINUOUS, {}), (coach.DQN, ENV_SPEC, {"agent__prioritized_replay": True})],
)
def test_xla_makes_the_same_updates(agent, env_spec, fields):
    (plain, expected), (fused, signals) = (
        trained(agent, env_spec, x, **fields) for x in (False, True)
    )
    assert (plain.learner.seconds_compiling, fused.learner.seconds_compiling > 0) == (0, True)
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
