import numpy as np
import pytest
from numpy.testing import assert_allclose

from coach.backend import keras, tf
from coach.learning.update_rules import FlatAdam, KerasRule
from tests.toys import small_preset

PRESET = small_preset("", agent__adam_epsilon=1e-3)
MIXED = [(2, 3), (200, 100), (), (4,)]


def trained(cls, shapes, steps=3, constraint=None):
    random = np.random.default_rng(0)
    weights = [keras.Variable(np.asarray(random.normal(size=x), np.float32)) for x in shapes]
    for weight in weights:
        weight.constraint = constraint
    rule = cls(weights, PRESET)
    for _ in range(steps):
        gradients = [tf.constant(random.normal(size=x) / 100, tf.float32) for x in shapes]
        rule.apply(rule.join(gradients), tf.constant(PRESET.learning_rate))
    return rule, [weight.numpy() for weight in weights]


@pytest.mark.parametrize("shapes", [MIXED, [(3,)], [(200, 100)]])
@pytest.mark.parametrize("constraint", [None, keras.constraints.NonNeg()])
def test_flat_adam_has_the_weights_and_the_state_of_keras_adam(shapes, constraint):
    (flat, weights), (reference, expected) = (
        trained(cls, shapes, constraint=constraint) for cls in (FlatAdam, KerasRule)
    )
    for pair in zip(weights, expected, strict=True):
        assert_allclose(*pair, atol=1e-6)
    for pair in zip(flat.get_state(), reference.get_state(), strict=True):
        assert_allclose(*pair, rtol=1e-4, atol=1e-9, strict=True)


def test_flat_adam_restores_its_state_and_refuses_another_networks():
    state = trained(FlatAdam, MIXED)[0].get_state()
    fresh, _ = trained(FlatAdam, MIXED, steps=0)
    fresh.set_state(state)
    assert all(map(np.array_equal, fresh.get_state(), state))
    with pytest.raises(ValueError, match="8 items were saved where 10 are needed"):
        fresh.set_state(state[:-2])
