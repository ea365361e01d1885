import numpy as np
import pytest
from numpy.testing import assert_allclose

import coach
import coach.agents
from coach.backend import tf
from coach.networks.fused import FROM_UPDATE
from tests.agents.by_hand import ENV_SPEC, linear_agent, step
from tests.agents.test_off_policy_losses import CONTINUOUS


def trained(agent, env_spec, use_xla, **fields):
    ratio = {"agent__num_consecutive_playing_steps": 4, "agent__num_consecutive_training_steps": 3}
    built = linear_agent(
        agent, 4, env_spec, use_xla=use_xla, num_heatup_steps=0, batch_size=4, **ratio, **fields
    )
    built.anneal()
    built.learner.updates = FROM_UPDATE
    for seen in np.random.default_rng(0).normal(size=(3, 4)):
        step(built, range(4), seen, seen, -seen)
        signals = built.learn()
    return built, signals


@pytest.mark.parametrize(
    ("agent", "env_spec", "fields"),
    [(coach.TD3, CONTINUOUS, {}), (coach.DQN, ENV_SPEC, {"agent__prioritized_replay": True})],
)
def test_xla_makes_the_same_updates(agent, env_spec, fields):
    (plain, expected), (fused, signals) = (
        trained(agent, env_spec, x, **fields) for x in (False, True)
    )
    assert (plain.learner.seconds_compiling, fused.learner.seconds_compiling > 0) == (0, True)
    assert not any(each.has_failed for each in fused.learner._fused.values())
    assert signals == pytest.approx(expected, rel=1e-4, abs=1e-6)
    for pair in zip(fused.network.get_weights(), plain.network.get_weights(), strict=True):
        assert_allclose(*pair, atol=1e-5)


def test_a_loss_that_xla_cannot_compile_still_trains():
    class Calling(coach.agents.DQNAgent):
        def q_targets(self, batch):
            return tf.numpy_function(lambda r: r[:, None], [batch["reward"]], tf.float32)

    plain, fused = (trained(coach.DQN, ENV_SPEC, x, agent__type=Calling)[0] for x in (False, True))
    assert fused.network.sha256() == plain.network.sha256()
