"""What a user's agent owns is trained, saved and resumed, or is refused with the reason."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import coach
from coach import InputError, OutputTypes
from coach.agents import ActorCriticAgent, DQNAgent, Head
from coach.agents.parts.action_transforms import LookupTransform
from coach.backend import keras, tf
from coach.env_spec import EnvironmentSpec, Input
from coach.export import export_policy
from coach.memories import ReplayBuffer
from coach.runs.checkpoints import Checkpoint
from coach.training.builder import build_agent
from tests.agents.by_hand import ENV_SPEC, KEY, linear_agent, messages, q_agent, step
from tests.toys import Costly, Lottery, Spaces, small_preset
from tests.training.resuming import unbroken_and_resumed

pytestmark = pytest.mark.usefixtures("in_tmp")
SGD = {"agent__optimizer_type": keras.optimizers.SGD, "learning_rate": 0.25}


def curious(key):
    class Curious(ActorCriticAgent):
        """Its own Keras model, not yet built, learns to double the observation."""

        def __init__(self, *args):
            super().__init__(*args)
            self.predictor = keras.Sequential([keras.layers.Dense(1, kernel_initializer="zeros")])

        def loss(self, batch, outputs):
            seen = batch.observations.part()[:, :1]
            errors = (self.predictor(seen, training=True) - 2 * seen)[:, 0]
            return super().loss(batch, outputs) | {key: tf.square(errors)}

    return Curious


def learned_once(**fields):
    agent = linear_agent(**SGD | fields)
    agent.compile_training()
    step(agent, [0], seen=[1], rewards=[1], following=[1], terminated=True, ended=True)
    return agent, agent.learn()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "fields"),
    [
        ("predictor", {}),
        ("predictor_loss", {"eager": True}),
        ("predictor", {"agent__max_pass_size": 1}),
    ],
)
def test_a_keras_model_of_its_own_is_trained(key, fields):
    agent, metrics = learned_once(agent__type=curious(key), **fields)
    # The error is -2, so the slope of its square is -4, in the weight and in the bias.
    assert [each.item() for each in agent.predictor.get_weights()] == [1, 1]
    assert metrics["predictor_loss"] == 4
    assert ["also trains self.predictor" in each for each in messages(agent)] == [True]
    assert agent.count_parameters() == agent.network.count_trainable() + 2


def test_a_network_that_only_a_metric_depends_on_is_refused():
    with pytest.raises(InputError, match=r"self\.predictor would never be trained: 'surprise'"):
        linear_agent(agent__type=curious("surprise")).compile_training()


@pytest.mark.slow
@pytest.mark.parametrize("trainable", [True, False])
def test_a_network_without_a_loss_is_reported_unless_it_is_frozen_and_never_decays(trainable):
    class Fixed(ActorCriticAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.hash = keras.layers.Dense(1, kernel_initializer="ones", trainable=trainable)
            self.hash.build((None, 1))

    agent, _ = learned_once(agent__type=Fixed, agent__l2_regularization=1)
    assert agent.hash.get_weights()[0].item() == 1
    assert ["self.hash is never trained" in each for each in messages(agent)] == [True] * trainable


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda terms: {"polcy": terms["policy"], "value": terms["value"]}, "mean 'policy'"),
        (lambda terms: terms | {"valeu": terms["value"]}, "mean 'value'"),
        (lambda terms: {"policy": terms["policy"], "critic": terms["value"]}, "lacks 'value'"),
        (lambda terms: {"entropy": terms["entropy"]}, "nothing to train on"),
    ],
)
def test_a_loss_under_a_wrong_key_is_refused(change, reason):
    class Misspelt(ActorCriticAgent):
        def loss(self, batch, outputs):
            return change(super().loss(batch, outputs))

    with pytest.raises(InputError, match=reason):
        linear_agent(agent__type=Misspelt).compile_training()


def test_a_head_without_a_loss_is_refused():
    heads = {
        "agent__output_types": [OutputTypes.V, OutputTypes.Pi, OutputTypes.V],
        "agent__loss_weights": [1, 1, 1],
        "agent__stop_gradients_from_head": [False] * 3,
    }
    with pytest.raises(InputError, match="'auxiliary_value' is never trained"):
        linear_agent(**heads).compile_training()


@pytest.mark.slow
@pytest.mark.parametrize("listed", [(), ("scale",)])
def test_a_variable_is_trained_only_on_request_and_is_reported_unless_it_is_listed(listed):
    class Scaled(ActorCriticAgent):
        checkpoint_fields = listed

        def __init__(self, *args):
            super().__init__(*args)
            self.scale = tf.Variable(2.0, name="scale")

        def loss(self, batch, outputs):
            terms = super().loss(batch, outputs)
            return terms | {"policy": terms["policy"] + 2 * self.scale, "scale": self.scale}

    agent, metrics = learned_once(agent__type=Scaled)
    assert float(agent.scale) == metrics["scale"] == 2
    assert ["nothing trains: scale" in each for each in messages(agent)] == [True] * (not listed)


@pytest.mark.slow
@pytest.mark.parametrize("has_optimizer", [False, True])
def test_a_network_inside_a_helper_is_reported_or_else_trained_and_saved(has_optimizer):
    class Helped(ActorCriticAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.helper = SimpleNamespace(model=self.networks.value())
            if has_optimizer:
                self.own = self.make_optimizer("own", self.helper.model)

        def train_step(self, batch):
            optimizer = self.own if has_optimizer else self.main_optimizer

            def loss(part):
                return self.helper.model(part.observations) + self.network(part).value

            return super().train_step(batch) | optimizer.minimize(loss, batch)

    agent, _ = learned_once(agent__type=Helped)
    assert ["nothing trains" in each for each in messages(agent)] == [True] * (not has_optimizer)
    assert len(agent.state()["parts"]) == has_optimizer


@pytest.mark.slow
def test_one_of_coachs_networks_can_be_frozen():
    class Distilling(ActorCriticAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.fixed, self.student = self.networks.value(), self.networks.value()
            self.fixed.trainable = False
            self.before = [each.weights[0].numpy().item() for each in (self.fixed, self.student)]

        def loss(self, batch, outputs):
            error = self.student(batch.observations) - self.fixed(batch.observations)
            return super().loss(batch, outputs) | {"student": tf.square(error)}

    agent, _ = learned_once(agent__type=Distilling)
    after = [each.weights[0].numpy().item() for each in (agent.fixed, agent.student)]
    assert np.not_equal(after, agent.before).tolist() == [False, True]
    assert len(messages(agent)) == 1


@pytest.mark.parametrize("first_step", [10, 11])
def test_a_target_that_is_updated_in_every_second_update_misses_no_period(first_step):
    class Delayed(DQNAgent):
        def train_step(self, batch):
            return self.learner.every(2, self.target.update)

    fields = {"agent__num_steps_between_copying_online_weights_to_target": 10}
    fields |= {"agent__rate_for_copying_weights_to_target": 0.5, "batch_size": 1}
    agent = q_agent(
        coach.DQN, [8, 8], [0, 0], agent__type=Delayed, num_heatup_steps=first_step - 1, **fields
    )
    agent.compile_training()
    for _ in range(22):
        step(agent, [0], [1], [1], [1])
        agent.learn()
    assert agent.target.network.get_weights()[0].tolist() == [[6, 6]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]),
        lambda: keras.Sequential([keras.layers.Dense(1)]),
        lambda: keras.layers.Dense(1),
    ],
)
def test_a_target_network_follows_a_keras_model(make):
    class Following(DQNAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.model = make()
            self.target_model = self.make_target(self.model)

        def train_step(self, batch):
            def loss(part):
                seen = part.observations.part()
                return self.model(seen) - tf.stop_gradient(self.target_model(seen))

            metrics = self.main_optimizer.minimize(loss, batch)
            self.target_model.update()
            return metrics

    fields = {"agent__num_steps_between_copying_online_weights_to_target": 2, "batch_size": 2}
    agent = linear_agent(coach.DQN, agent__type=Following, num_heatup_steps=0, **SGD | fields)
    agent.compile_training()
    lags = []
    for _ in range(3):
        step(agent, [0], [1], [1], [1])
        agent.learn()
        lags.append((agent.target_model.weights[1] - agent.model.weights[1]).numpy().item())
    assert lags == [0.25, 0, 0.25]


@pytest.mark.parametrize("in_init", [False, True])
def test_an_action_transform_applies_in_training_wherever_it_is_set(in_init):
    class Fixed(DQNAgent):
        if not in_init:
            action_transform = LookupTransform(np.float32([[1], [1]]))

        def __init__(self, *args):
            super().__init__(*args)
            if in_init:
                self.action_transform = LookupTransform(np.float32([[1], [1]]))

    agent = q_agent(coach.DQN, [9, 0], [0, 0], envs=20, agent__type=Fixed, num_heatup_steps=0)
    agent.compile_training()
    assert agent.act(np.arange(20), {KEY: np.ones((20, 1), np.float32)}).all()


def test_an_attribute_that_takes_one_of_coachs_names_is_refused():
    class Clashing(ActorCriticAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.memory = []

    with pytest.raises(InputError, match=r"Clashing sets self\.memory"):
        linear_agent(agent__type=Clashing)


def test_reading_a_value_in_a_graph_points_to_eager():
    class Peeking(ActorCriticAgent):
        def train_step(self, batch):
            return {"first": batch.rewards.numpy()[0]}

    with pytest.raises(AttributeError, match="--eager"):
        linear_agent(agent__type=Peeking).compile_training()


def test_a_forgotten_optimizer_and_a_forgotten_target_are_reported():
    class Forgetful(DQNAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.other = self.make_optimizer("other", self.networks.value())

        def train_step(self, batch):
            return self.main_optimizer.minimize(self.main_loss, batch)

    agent = linear_agent(coach.DQN, agent__type=Forgetful)
    agent.compile_training()
    optimizer, target = messages(agent)
    assert "optimizer 'other'" in optimizer and "target network" in target


@pytest.mark.slow
def test_its_own_model_resumes_exactly_and_starts_another_run():
    preset = small_preset(Lottery, agent__type=curious("predictor"))
    whole, resumed = unbroken_and_resumed(preset, 60, 33)
    assert resumed == whole

    first = coach.train(preset, 60)
    preset.checkpoint_restore_dir, preset.train = str(first.path), False
    second = coach.train(preset, 10)
    assert second.summary["weights_sha256"] == first.summary["weights_sha256"]
    state = Checkpoint.read(second.path, "latest", with_state=True).state
    assert np.asarray(state["agent"]["parts"]["predictor"][0]).item() != 0


@pytest.mark.slow
@pytest.mark.parametrize("agent", [coach.ActorCritic, coach.DQN])
def test_eager_steps_see_values_and_the_entries_of_info(agent, capsys):
    seen = []

    class Curious(getattr(coach.agents, agent.type)):
        def train_step(self, batch):
            seen.append((batch.observations.part().numpy()[:, 0], batch.info("cost").numpy()))
            print("rewards", batch.rewards.numpy().shape)
            return super().train_step(batch)

    fields = {"eager": True, "agent__info_keys": ["cost"], "evaluation_episodes": 0}
    if agent is coach.DQN:
        fields |= {"num_heatup_steps": 15, "batch_size": 4}
    run = coach.train(small_preset(Costly, agent, agent__type=Curious, **fields), 20)
    assert len(seen) == run.summary["updates"] == capsys.readouterr().out.count("rewards (") > 0
    for times, costs in seen:
        assert_array_equal(costs, (times + 1) / 2)


def test_a_memory_of_its_own_chooses_the_samples():
    class Newest(ReplayBuffer):
        def sample_ids(self, count, random):
            return np.full(count, super().sample_ids(1000, random).max())

    class Recent(DQNAgent):
        def make_memory(self, context):
            return Newest(context)

    agent = linear_agent(coach.DQN, agent__type=Recent, num_heatup_steps=0, batch_size=2)
    for time in range(4):
        step(agent, [0], [time], [time], [time + 1])
    assert agent.memory.sample(1, agent.random).steps.rewards.tolist() == [3, 3]


# Networks

TWO_PARTS = EnvironmentSpec(
    {"speed": Input((1,), "float32"), "command": Input((2,), "float32")}, (2,), ()
)


def outputs_of(agent, speed, command):
    inputs = {"observation/speed": [[speed]], "observation/command": [command]}
    inputs["action"] = [[0.5]]
    return agent.network({key: tf.constant(x, tf.float32) for key, x in inputs.items()})


@pytest.mark.parametrize("agent", [coach.ClippedPPO, coach.TD3])
def test_each_network_reads_only_the_inputs_that_it_names(agent):
    env_spec = EnvironmentSpec(TWO_PARTS.inputs, (), (True,))
    preset = small_preset("", agent, agent__network_inputs={"policy": ["speed"]})
    built = build_agent(preset, env_spec, envs=1, seed=0)
    left, right = (outputs_of(built, 1, command) for command in ([1, 0], [0, 1]))
    assert_array_equal(left.policy, right.policy)
    assert not np.array_equal(left.value, right.value)


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"polcy": ["speed"]}, "Did you mean 'policy'"),
        ({"policy": ["sped"]}, "Did you mean 'speed'"),
        ({"policy": []}, "no input"),
        ({"policy": ["speed"], "value": ["command"]}, "use_separate_networks_per_head"),
    ],
)
def test_inputs_that_cannot_be_given_are_refused(inputs, reason):
    with pytest.raises(InputError, match=reason):
        linear_agent(env_spec=TWO_PARTS, agent__network_inputs=inputs)


class CommandedPolicy(Head):
    output_name = "policy"
    input_names = ("command",)

    def call(self, features, legal, observations):
        return 7 * observations["command"]


def test_a_head_sees_an_input_as_it_is():
    heads = {"agent__output_types": [OutputTypes.Q, CommandedPolicy]}
    fields = {"agent__loss_weights": [1, 1], "agent__stop_gradients_from_head": [False, False]}
    agent = linear_agent(
        coach.DQN, env_spec=TWO_PARTS, env__normalize_observation=True, **heads | fields
    )
    assert outputs_of(agent, 3, [0, 9]).policy.numpy().tolist() == [[0, 63]]


def test_a_layer_takes_its_arguments():
    arguments = {"middleware": {"units": 3, "use_bias": False}}
    fields = {"agent__middleware_type": keras.layers.Dense, "agent__layer_arguments": arguments}
    agent = linear_agent(coach.DQN, **fields)
    assert agent.count_parameters() == 1 * 3 + (3 + 1) * 2


def test_residual_middleware_adds_each_normalised_layer_to_its_input():
    fields = {"agent__middleware_normalization": "layer", "agent__residual_middleware": True}
    agent = linear_agent(coach.DQN, agent__middleware_layers=[2, 2], **fields)
    middleware = agent.network.encoders[0].middleware
    for block, kernel in zip(middleware.stack, ([[50, -50]], [[-50, 50], [0, 0]]), strict=True):
        block.dense.set_weights([np.float32(kernel), np.zeros(2)])
    # Normalised and rectified, the first layer gives (1, 0), and the second adds (0, 1).
    features, _ = middleware(tf.ones((1, 1)), states=None, first=None)
    assert_allclose(features, [[1, 1]], atol=1e-4)


@pytest.mark.slow
def test_each_network_has_its_own_training_flag():
    """The actor's batch statistics move with the actor's update alone, and so do the critics'."""
    fields = {"agent__middleware_layers": [2], "agent__middleware_normalization": "batch"}
    env_spec = EnvironmentSpec(ENV_SPEC.inputs, (), (True,))
    agent = linear_agent(coach.TD3, 2, env_spec, num_heatup_steps=0, batch_size=2, **fields)
    agent.compile_training()
    step(agent, [0, 1], [1, 1], [1, 1], [1, 1])
    for _ in range(4):
        agent.learn_from(agent.memory.sample(1, agent.random))
    # The observation is constant, so each pass in training mode shrinks the variance by 1%.
    actor = agent.network.middlewares[-1].stack[0].norm
    assert_allclose(actor.moving_variance, 0.99**2, rtol=1e-5)


@pytest.mark.slow
def test_normalised_middleware_trains_resumes_and_exports():
    preset = small_preset(
        lambda: Spaces(spaces.Box(-1, 1, (3,)), spaces.Box(-1, 1, (2,))), coach.SAC
    )
    preset.agent.middleware_layers, preset.agent.residual_middleware = [8, 8], True
    preset.agent.middleware_normalization = "batch"  # the kind that has statistics to keep
    preset.num_heatup_steps, preset.batch_size = 10, 4
    whole, resumed = unbroken_and_resumed(preset, 30, 20)
    assert resumed == whole
    run = max(Path("experiments").glob("*/*"))
    assert export_policy(run, "policy.onnx", preset=preset).agreement.score_difference < 1e-4
