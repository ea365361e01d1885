import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coach import BC, ActorCritic, EmbedderComplexity, InputError, MiddlewareTypes, Preset
from coach.parameters.base import defaults
from coach.parameters.overrides import apply_overrides
from coach.parameters.preset import groups
from coach.parameters.stored import restore, store
from coach.parameters.validation import validate
from tests.toys import small_preset


def refusal(agent=ActorCritic, **fields):
    with pytest.raises(InputError) as caught:
        validate(small_preset("CartPole-v1", agent, **fields))
    return str(caught.value)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"agent__discont": 0.9}, "agent.discont is not a field. Did you mean agent.discount?"),
        ({"discount": 0.9}, "Did you mean agent.discount?"),
        ({"agent__batch_size": 8}, "Did you mean batch_size, which is set on the preset itself?"),
        ({"zzzz": 1}, "declare it as a class attribute"),
        ({"agent__discount": 1.5}, "agent.discount is 1.5, but must be a number from 0 to 1."),
        ({"learning_rate": "0.1"}, "learning_rate is '0.1', but must be a number above 0."),
        ({"learning_rate": (0.1,)}, "learning_rate is (0.1,)"),
        ({"learning_rate": float("nan")}, "learning_rate is nan"),
        ({"batch_size": True}, "must be a whole number of 1 or more"),
        ({"batch_size": 2.5}, "must be a whole number of 1 or more"),
        ({"train": "no"}, "must be True or False"),
        ({"agent__optimizer_type": "SGD"}, "one of 'Adam', 'RMSProp', 'LBFGS' or a class"),
        ({"agent__middleware_type": EmbedderComplexity.Deep}, "MiddlewareTypes (LSTM, FC)"),
        ({"agent__loss_weights": [1.0]}, "one entry for each of the 2 output_types"),
        ({"agent__embedder_layers": [8, (4, 3, 1)]}, "a convolution after a dense layer"),
        ({"agent__initial_policy_std": 2}, "strictly between"),
        ({"env__reward_clipping_min": 1, "env__reward_clipping_max": 0}, "is above"),
        ({"learning_rate_decay_rate": 0.5}, "needs learning_rate_decay_steps"),
        ({"framework": "neon"}, "Coach runs on TensorFlow"),
        ({"agent__type": 3}, "agent.type is 3, but must be a string or a class."),
        ({"num_gpus": 2, "device": "cpu"}, "num_gpus is 2, but device is 'cpu'"),
        ({"agent__residual_middleware": True, "agent__middleware_layers": [8, 4]}, "of one size"),
        ({"agent__residual_middleware": True, "agent__middleware_layers": [8]}, "two or more"),
        ({"agent__middleware_normalization": "layer", "agent__middleware_layers": []}, "no layer"),
        ({"agent__network_inputs": {"value": []}}, "gives 'value' no input"),
        ({"agent__layer_arguments": {"middleware": {}}}, "agent.middleware_type is not a Keras"),
        ({"agent__layer_arguments": {"observation": {}}}, "input_types['observation'] is not a"),
    ],
)
def test_a_mistake_is_named_with_its_fix(fields, message):
    assert message in refusal(**fields)


def test_a_layers_arguments_must_survive_being_stored():
    own = {"agent__middleware_type": Path}  # any class will do until the network is built
    arguments = {"middleware": {"sizes": (3, [4]), "activation": json.dumps, "rate": 0.5}}
    preset = validate(small_preset("", agent__layer_arguments=arguments, **own))
    assert restore(json.loads(json.dumps(store(preset)))).agent.layer_arguments == arguments
    for value in (np.ones(3), lambda x: x, [{1: 2}]):
        message = refusal(agent__layer_arguments={"middleware": {"mask": value}}, **own)
        assert "agent.layer_arguments['middleware']['mask'] cannot be stored" in message


def test_all_mistakes_are_reported_at_once():
    message = refusal(agent__discont=1, learning_rate=-1, env__frame_skip=0, agent__loss_weights=[])
    assert "4 mistakes" in message


def test_a_general_field_is_not_set_through_the_agent():
    message = refusal(BC, agent__evaluate_every_x_training_iterations=5)
    assert "set evaluate_every_x_training_iterations on the preset itself" in message


def test_a_forgotten_constructor_call_is_explained():
    class Forgetful(Preset):
        def __init__(self):
            self.learning_rate = 0.1

    with pytest.raises(InputError, match=r"Start its __init__ with Preset\.__init__"):
        validate(Forgetful())


def test_values_take_their_standard_form():
    preset = validate(
        small_preset(
            "CartPole-v1",
            num_env_steps=1e6,
            batch_size=np.int64(8),
            checkpoint_restore_dir=Path("run"),
            agent__policy_gradient_rescaler="gae",
            agent__middleware_type=1,
            agent__embedder_layers=([8, 3, 1], 4),
        )
    )
    assert repr((preset.num_env_steps, preset.batch_size)) == "(1000000, 8)"
    assert preset.checkpoint_restore_dir == "run"
    assert preset.agent.policy_gradient_rescaler == "GAE"
    assert preset.agent.middleware_type is MiddlewareTypes.LSTM
    assert preset.agent.embedder_layers == [(8, 3, 1), 4]


def test_a_subclass_declares_fields_of_its_own():
    class Mine(ActorCritic):
        curiosity: "float" = 0.5

    assert validate(small_preset("", Mine, agent__curiosity=2)).agent.curiosity == 2
    assert "agent.curiosity is 'lots', but must be a number" in refusal(
        Mine, agent__curiosity="lots"
    )


FIELDS = [
    (prefix, name)
    for prefix, group in groups(small_preset("")).items()
    for name in defaults(type(group))
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(FIELDS), VALUES), max_size=3))
def test_any_values_are_refused_clearly_or_stay_as_they_are_validated(assignments):
    preset = small_preset("")
    for (prefix, name), value in assignments:
        setattr(groups(preset)[prefix], name, value)
    with contextlib.suppress(InputError):
        once = validate(preset)
        assert store(validate(once)) == store(once)


def overridden(text):
    preset = small_preset("")
    apply_overrides(preset, text)
    return validate(preset)


def test_overrides_take_literals_enum_members_and_bare_words():
    preset = overridden(
        "\ufeff agent.discount=0.9; self.learning_rate = 1e-3;\r\n env.level='a;b=c';"
        "agent.middleware_type=MiddlewareTypes.LSTM; agent.policy_gradient_rescaler=GAE;"
        "env.arguments={'g': -9.8, 'on': true}; agent.embedder_layers=[(8, 3, 1), 4];"
    )
    assert (preset.agent.discount, preset.learning_rate, preset.env.level) == (0.9, 1e-3, "a;b=c")
    assert preset.agent.middleware_type is MiddlewareTypes.LSTM
    assert preset.agent.policy_gradient_rescaler == "GAE"
    assert preset.env.arguments == {"g": -9.8, "on": True}
    assert preset.agent.embedder_layers == [(8, 3, 1), 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed=open('made', 'w')", "literals and enum members"),
        ("import os", "takes assignments"),
        ("__class__=1", "is not a field"),
        ("agent=1", "is not a field"),
        ("agnet.discount=1", "Did you mean 'agent'"),
        ("env.level=CartPole-v1", "quote it"),
        ("agent.middleware_type=MiddlewareTypes.LTSM", "Did you mean 'LSTM'"),
        ("seed=", "cannot read"),
        ("seed=" + "[" * 30 + "]" * 30, "nested at most 20"),
        ("seed=" + "-" * 9000 + "1", "nested at most 20"),
        ("seed=1;" * 2000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:25],
)
def test_overrides_are_never_run(text, message, in_tmp):
    with pytest.raises(InputError, match=message):
        overridden(text)
    assert not list(in_tmp.iterdir())


TOKENS = ["seed", "agent", "discount", "None", "1", "e9", "'a'", *".=;,:-*[](){}\n\0\\ "]


@given(st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_override_gives_a_preset_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert isinstance(overridden(text), Preset)
