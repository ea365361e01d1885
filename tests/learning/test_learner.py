import numpy as np
import pytest
from numpy.testing import assert_allclose

from coach import InputError, RunError
from coach.backend import keras, tf
from coach.learning.minibatches import is_whole_batch
from coach.memories import Batch
from tests.agents.by_hand import KEY, linear_agent


def value_itself(batch, outputs):
    return {"value": outputs.value}


def descend(inputs, minibatches, loss=value_itself, **fields):
    """Plain SGD at rate 1 on 0.5 × (2x + 1): the changes of the weight 2 and the bias 1."""
    fields = {"agent__optimizer_type": keras.optimizers.SGD, "learning_rate": 1} | fields
    agent = linear_agent(**fields)
    agent.network.heads[0].set_weights([np.float32([[2]]), np.float32([1])])
    agent.loss = loss
    batch = Batch({KEY: np.float32(inputs)[:, None]})
    result = agent.learner.update(agent.train_step, batch, list(map(np.array, minibatches)))
    assert agent.num_updates == len(minibatches)
    weight, bias = agent.network.heads[0].get_weights()
    return [weight.item() - 2, bias.item() - 1], result.metrics


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"eager": True}, {"agent__max_pass_size": 1}])
def test_a_loss_that_is_already_a_mean_weighs_as_its_rows_would(fields):
    def mean_value(batch, outputs):
        return {"value": tf.reduce_mean(outputs.value)}

    change, metrics = descend([2, 6, 7], [[0, 1, 2]], mean_value, **fields)
    assert_allclose([*change, metrics["value_loss"]], [-0.5 * 5, -0.5, 11], rtol=1e-6)


def test_a_step_follows_the_weighted_mean_loss():
    change, signals = descend([2, 6, 100], [[0, 1]])
    assert_allclose(change, [-0.5 * 4, -0.5])
    assert (signals["value_loss"], signals["loss"]) == (9, 4.5)


def test_rows_weigh_the_same_in_minibatches_of_different_sizes():
    change, _ = descend([8, 0, 0, 0], [[0], [1, 2, 3]])
    assert_allclose(change, [-0.5 * 8 / 2, -0.5 * 4 / 2])


def test_passes_add_up_to_the_whole_minibatch():
    change, signals = descend([1, 2, 3, 4, 10], [[0, 1, 2, 3, 4]], agent__max_pass_size=2)
    assert_allclose([*change, signals["value_loss"]], [-0.5 * 4, -0.5, 9], rtol=1e-6)


def test_clipping_scales_the_whole_gradient():
    # The gradient is 0.5 × (0.75, 1), of norm 0.625.
    change, signals = descend([0.75], [[0]], clip_gradients=0.125)
    assert_allclose(change, [-0.075, -0.1], rtol=1e-5)
    assert signals["gradient_norm"] == pytest.approx(0.625)


def test_l2_pulls_on_weights_but_not_biases():
    change, _ = descend([0], [[0]], agent__l2_regularization=0.25)
    assert_allclose(change, [-0.25 * 2, -0.5])


def test_the_learning_rate_falls_in_stairs():
    change, _ = descend([0], [[0]] * 5, learning_rate_decay_rate=0.5, learning_rate_decay_steps=2)
    assert change[1] == -0.5 * (1 + 1 + 0.5 + 0.5 + 0.25)


@pytest.mark.slow
def test_adam_and_rmsprop_take_their_first_steps():
    adam, _ = descend([4], [[0]], agent__optimizer_type="Adam")
    assert_allclose(adam, [-1, -1], rtol=1e-3)
    rmsprop, _ = descend([4], [[0]], agent__optimizer_type="RMSProp")
    assert_allclose(rmsprop, [-g / (0.1 * g**2 + 0.01) ** 0.5 for g in (2, 0.5)], rtol=1e-5)


def test_lbfgs_and_a_loss_that_is_not_finite_are_errors():
    with pytest.raises(InputError, match="Use 'Adam'"):
        descend([0], [[0]], agent__optimizer_type="LBFGS")
    with pytest.raises(RunError, match="no longer finite"):
        descend([np.nan], [[0]])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_repeated_rows_are_not_taken_for_the_whole_batch(dtype):
    batch = {"x": np.zeros(2)}
    assert is_whole_batch([np.arange(2)], batch)
    assert not is_whole_batch([np.array([0, 0, 1, 0], dtype)], batch)
    assert not is_whole_batch([np.array([1, 0], dtype)], batch)
