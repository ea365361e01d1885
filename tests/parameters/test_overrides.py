"""`-cp` as people type it, and with any text at all."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach import DQN, EGreedyExploration, GymVectorObservation, Preset
from coach.errors import InputError
from coach.parameters.overrides import apply_overrides
from coach.parameters.stored import store
from coach.parameters.validation import validate


def overridden(text):
    preset = Preset(DQN, GymVectorObservation, EGreedyExploration)
    apply_overrides(preset, text)
    return validate(preset)


def test_a_stray_comma_makes_no_tuple_and_the_last_assignment_wins():
    preset = overridden("agent.dueling=True,; seed=1; seed=2; agent.head_layers=(8,)")
    assert (preset.agent.dueling, preset.seed, preset.agent.head_layers) == (True, 2, [8])


@pytest.mark.parametrize(
    "mistake", ["agnet.discount=1", "seed=f()", "seed=", "seed=0x" + "f" * 5000]
)
def test_an_error_gives_its_line(mistake):
    with pytest.raises(InputError, match="line 2"):
        overridden(f"seed=1\r\n{mistake}")


PIECES = st.sampled_from(
    [
        *"[](){},:-.'\"\\\n\0\ud800",
        "1",
        "1e999",
        "1j",
        "b''",
        "...",
        "True",
        "f'{1}'",
        "InputTypes.",
    ]
)
FIELDS = st.sampled_from(["seed", "env.arguments", "env.level", "agent.input_types", "agent.type"])


@pytest.mark.slow
@settings(max_examples=300)
@given(FIELDS, st.lists(PIECES | st.text(max_size=2), max_size=7).map("".join))
def test_any_value_gives_a_preset_that_can_be_stored_or_a_clear_error(field, value):
    with contextlib.suppress(InputError):
        assert store(overridden(f"{field}={value}"))["preset"]["batch_size"] == 32


def test_one_entry_of_a_dict_is_set_and_the_others_stay():
    preset = overridden(
        "env.arguments={'size': 3, 'config': {'lanes': 2, 'cars': 9}}; env.arguments.split='test'; "
        "env.arguments.config.lanes=4; env.arguments['a b']=[1]; cluster_resources.GPU=0.5"
    )
    expected = {"size": 3, "config": {"lanes": 4, "cars": 9}, "split": "test", "a b": [1]}
    assert preset.env.arguments == expected
    assert preset.cluster_resources == {"GPU": 0.5}
    assert GymVectorObservation.arguments == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env.level.size=1", "env.level is no dict"),
        ("env.arguments.a=1; env.arguments.a.b=2", "env.arguments.a is no dict"),
        ("env.argumnts.size=1", "Did you mean 'arguments'"),
        ("env.arguments[0]=1", "is not a field"),
    ],
)
def test_an_entry_of_what_is_no_dict_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        overridden(text)


def test_replacing_a_dict_says_what_it_drops_and_how_to_set_one_entry():
    preset = overridden("env.arguments={'size': 3, 'split': 'train'}")
    (warning,) = apply_overrides(preset, "env.arguments={'split': 'test'}")
    assert "drops 'size'." in warning
    assert "-cp \"env.arguments.split='test'\"" in warning
    assert apply_overrides(preset, "env.arguments={'split': 'train', 'size': 1}") == []
