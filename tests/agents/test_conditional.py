"""Branches for a command, the prediction of an input, and batches balanced by the command."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import coach
from coach import InputError, OutputTypes
from coach.backend import tf
from coach.env_spec import Demonstration, EnvironmentSpec, Input, input_key
from coach.memories import Transitions
from coach.networks.parts import named_parts
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests.agents.by_hand import linear_agent, set_slopes
from tests.toys import small_preset

COMMAND = Input((3,), "float32", options=3)
SPEED = Input((1,), "float32")
PLAIN = EnvironmentSpec({"command": COMMAND, "speed": SPEED}, (), (True,))
SEEING = EnvironmentSpec({"speed": SPEED, "image": Input((1, 1, 1), "uint8")}, (), (True,))
BRANCHED = {"agent__branch_policy_by": "command", "agent__network_inputs": {"policy": ["speed"]}}


def cloner(env_spec, **fields):
    return linear_agent(coach.BC, 1, env_spec, agent__load_memory_from_file_path="no", **fields)


def inputs(**parts):
    return {input_key(name): np.float32(rows) for name, rows in parts.items()}


def test_only_the_branch_of_the_newest_command_acts_and_learns():
    stacked = Input((6,), "float32", stack=2, options=3)
    env_spec = EnvironmentSpec({"command": stacked, "speed": SPEED}, (), (True,))
    network = cloner(env_spec, **BRANCHED).network
    branches = network.heads[0].branches
    for branch, slope in zip(branches, [2, 3, 5], strict=True):
        set_slopes(branch, [slope])
    seen = inputs(command=[[0, 1, 0, 0, 0, 1], [0, 1, 0, 1, 0, 0]], speed=[[1], [10]])
    assert network.inference(seen)["policy"].tolist() == [[5], [20]]
    assert network.inference.program is not None  # so that was NumPy

    with tf.GradientTape() as tape:
        total = tf.reduce_sum(network(tf.nest.map_structure(tf.constant, seen)).policy)
    gradients = tape.gradient(total, [branch.parameters.kernel for branch in branches])
    assert np.ravel(gradients).tolist() == [10, 0, 1]


def test_each_branch_has_hidden_layers_of_its_own_and_a_critic_has_no_branches():
    preset = small_preset("", agent__embedder_layers=[], agent__head_layers=[4], **BRANCHED)
    agent = build_agent(validate(preset), PLAIN, envs=1, seed=0)
    hidden, value, policy = 1 * 4 + 4, 4 + 1, 4 * 2 + 2
    assert agent.count_parameters() == (hidden + value) + 3 * (hidden + policy)


def test_the_prediction_sees_the_image_alone_and_its_absolute_error_joins_the_loss():
    fields = {"agent__predicted_input": "speed", "agent__prediction_loss_weight": 0.25}
    fields |= {"agent__center_pixels": False, "agent__input_rescaler": 1.0, "eager": True}
    agent = cloner(SEEING, agent__absolute_cloning_error=True, **fields)
    set_slopes(agent.network.predictor, [3])  # it has one weight, so no speed reaches it
    set_slopes(agent.network.heads[0], [0, 0])
    batch = Transitions(inputs(speed=[[1], [7]]), action=np.float32([[0.5], [-0.25]]))
    batch[input_key("image")] = np.uint8([1, 1]).reshape(2, 1, 1, 1)
    metrics = agent.learner.update(agent.train_step, batch, [np.arange(2)]).metrics
    found = [metrics[name] for name in ("input_prediction_loss", "policy_loss", "loss")]
    assert_allclose(found, [(2 + 4) / 2, (0.5 + 0.25) / 2, 0.375 + 0.25 * 3])
    assert "input_prediction/head" in named_parts(agent.network)


@pytest.mark.parametrize(
    ("agent", "env_spec", "field", "name", "message"),
    [
        (coach.A2C, PLAIN, "branch_policy_by", "speed", "Discrete part.*has 'command'"),
        (coach.SAC, PLAIN, "branch_policy_by", "command", "SACAgent has none"),
        (coach.DAgger, SEEING, "balance_batches_by", "command", "Discrete part.*has none"),
        (coach.A2C, SEEING, "predicted_input", "sped", "Did you mean 'speed'"),
        (coach.A2C, SEEING, "predicted_input", "image", "must name a vector"),
        (coach.A2C, PLAIN, "predicted_input", "speed", "embeds none"),
        (coach.TD3, SEEING, "predicted_input", "speed", "an actor and critics"),
    ],
)
def test_what_cannot_work_is_refused(agent, env_spec, field, name, message):
    with pytest.raises(InputError, match=message):
        linear_agent(agent, 1, env_spec, **{f"agent__{field}": name})


def episode(commands):
    """Its speed counts the steps. The last observation has the command 1, and is never a step."""
    frames = inputs(command=np.eye(3)[[*commands, 1]], speed=np.arange(len(commands) + 1)[:, None])
    zeros = np.zeros((len(commands), 1))
    return Demonstration(frames, zeros, zeros, zeros[:, 0], np.zeros(len(commands), bool))


@pytest.fixture(scope="module")
def balanced_memory():
    fields = {"agent__num_transitions_in_experience_replay": 16, "batch_size": 6}
    return cloner(PLAIN, agent__balance_batches_by="command", **fields).memory


@settings(max_examples=40)
@given(st.lists(st.sampled_from([0, 0, 0, 0, 1, 2]), min_size=15, max_size=15))
def test_each_minibatch_has_equally_many_of_the_commands_held(balanced_memory, commands):
    memory = balanced_memory
    memory.loader.add(memory.storage, episode(commands))  # which replaces all earlier rows
    sample = memory.sample(4, np.random.default_rng(0))
    found = sample.steps[input_key("command")].argmax(axis=1)
    times = sample.steps[input_key("speed")][:, 0].astype(int)
    assert found.tolist() == [commands[time] for time in times]
    for rows in memory.minibatches(sample):
        counts = np.bincount(found[rows], minlength=3)
        assert {counts[command] for command in commands} == {6 // len(set(commands))}


def test_a_cloned_beta_has_the_negative_log_likelihood_as_its_loss():
    fields = {"agent__output_types": [OutputTypes.Pi], "agent__policy_distribution": "Beta"}
    agent = cloner(PLAIN, **fields)
    outputs = coach.networks.NetworkOutputs(policy=tf.constant([[0.2, 0.4]]))  # 12 x² (1 - x)
    error = agent.error(Transitions(action=tf.constant([[0.5]])), outputs)
    assert_allclose(error, [-np.log(12 * 0.75**2 * 0.25 / 2)], atol=1e-6)
