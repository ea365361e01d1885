"""Random network distillation: its loss, its bonus, and where that goes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach.agents.parts.novelty import FEATURES, NoveltyBonus
from coach.backend import tf
from coach.losses.novelty import distillation_loss
from coach.memories import Transitions
from coach.memories.fragments import Rollout
from coach.memories.sequences import ReplaySample
from tests.agents.by_hand import KEY, linear_agent, set_slopes


def test_the_loss_is_half_the_summed_squares_and_trains_only_the_predictor():
    predicted, target = tf.Variable([[1.0, 2.0], [0.0, 0.0]]), tf.Variable([[0.0, 4.0], [3.0, 0.0]])
    with tf.GradientTape() as tape:
        losses = distillation_loss(predicted, target)
    gradients = tape.gradient(losses, [predicted, target])
    assert_allclose(losses, [(1 + 4) / 2, 9 / 2])
    assert_allclose(gradients[0], [[1, -2], [-3, 0]])
    assert gradients[1] is None


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5))
def test_each_step_of_a_rollout_leads_to_the_next_one_or_to_its_fragments_end(lengths):
    seen = np.concatenate([100 * index + np.arange(each) for index, each in enumerate(lengths)])
    final = 100 * np.arange(len(lengths)) + lengths
    rollout = Rollout({KEY: seen}, {KEY: final}, np.array(lengths))
    assert (rollout.next_inputs([KEY])[KEY] == seen + 1).all()


def column(*values):
    return np.float32(values)[:, np.newaxis]


NEXT_SEEN, REWARDS = column(8, 10, 10, 12), np.float32([1, 2, 3, 4])
ROLLOUT = Rollout(
    {KEY: column(0, 8, 0, 10), "reward": REWARDS}, {KEY: column(10, 12)}, np.array([2, 2])
)
SAMPLE = ReplaySample(
    Transitions({KEY: column(0, 0, 0, 0), f"next/{KEY}": NEXT_SEEN, "reward": REWARDS}),
    ids=np.arange(4),
    bounds=np.arange(5),
    storage=None,
)


@pytest.mark.parametrize(("agent", "experience"), [(coach.A2C, ROLLOUT), (coach.DQN, SAMPLE)])
def test_the_bonus_by_hand(agent, experience):
    fields = {"agent__rnd_weight": 0.5, "agent__rnd_layers": [], "agent__rnd_learning_rate": 0.25}
    bonus = NoveltyBonus(linear_agent(agent, **fields))
    slopes = np.zeros(FEATURES)
    slopes[0] = 2
    set_slopes(bonus.target, slopes)
    set_slopes(bonus.predictor, 0 * slopes)
    changed, metrics = bonus.add_to(experience)

    # The next observations standardise to -√2, 0, 0 and √2. So the errors ½ (2x)² are 4, 0, 0 and
    # 4, which standardise to 1, -1, -1 and 1.
    assert_allclose(changed.steps["reward"], [1.5, 1.5, 2.5, 4.5], atol=0.01)
    assert metrics == pytest.approx({"rnd/error": 2, "rnd/bonus": 0.5}, abs=0.01)
    assert experience.steps["reward"] is REWARDS and REWARDS.tolist() == [1, 2, 3, 4]
    # Adam's first step is as large as its rate.
    assert_allclose(bonus.predictor.get_weights()[0][0], slopes / 8, atol=1e-4)
    assert_allclose(bonus.target.get_weights()[0][0], slopes)


def test_what_it_has_often_seen_loses_its_novelty():
    bonus = NoveltyBonus(linear_agent(agent__rnd_weight=1, agent__rnd_learning_rate=0.01))
    familiar, both = {KEY: column(*[0, 1] * 32)}, {KEY: column(0, 1, 2, 3)}
    before = bonus.measure(both)
    for _ in range(100):
        bonus.train(familiar)
    after = bonus.measure(both)
    assert after[:2].max() < min(before[:2].min(), after[2:].min()) / 10
