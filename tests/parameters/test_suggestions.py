"""A name is suggested only if it is close to what was typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coach.environments.driving.ini import Entry
from coach.errors import InputError, nearest
from coach.parameters import GymVectorObservation
from coach.parameters.validation import validate
from coach.workers.env_groups import find_simulator
from tests.toys import small_preset


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("discont", "discount"),
        ("LTSM", "LSTM"),
        ("Mein", "Mine"),
        ("learningRate", "learning_rate"),
        ("on_episode_end", "on_episode"),
        ("num_heatup", "num_heatup_steps"),
        ("lunar_lander-v3", "LunarLander-v3"),
        ("runs/deep/folder/batery", "runs/deep/folder/battery"),
    ],
)
def test_a_slip_is_recognised(typed, meant):
    assert nearest(typed, ["other", meant]) == meant


@pytest.mark.parametrize(
    ("typed", "unrelated"),
    [
        ("FetchReach-v4", "Reacher-v4"),
        ("stocks-v0", "Asteroids-v0"),
        ("AntMaze-v5", "Ant-v5"),
        ("Tank-v3", "Taxi-v3"),
        ("reward", "threads"),
        ("-x", "-p"),
        ("runs/deep/folder/left", "runs/deep/folder/last"),
        ("mine.py", "main.py"),
    ],
)
def test_a_shared_prefix_or_a_few_letters_make_no_suggestion(typed, unrelated):
    assert nearest(typed, [unrelated]) is None


@given(st.permutations("abcdefghijklmnopqrst"), st.integers(5, 20), st.data())
def test_one_wrong_letter_is_always_recognised_and_a_wrong_half_never(letters, length, data):
    name = "".join(letters[:length])
    place = data.draw(st.integers(0, len(name) - 1))
    assert nearest(name[:place] + "z" + name[place + 1 :], [name]) == name
    half = len(name) // 2
    assert nearest("z" * half + name[half:], [name]) is None


@pytest.mark.parametrize(
    ("value", "ending"),
    [
        ("1,3,8", "Give one number, with no thousands separator."),
        ("1,3", "Give one number, with no thousands separator."),
        ("3x", "Write it with no unit."),
        ("?", "from 0 to 9."),
    ],
)
def test_advice_on_a_whole_number_fits_what_was_typed(value, ending):
    with pytest.raises(InputError) as refusal:
        Entry("line 1", "Level", "WeatherId", value).integer(0, 9)
    assert str(refusal.value).endswith(ending)


@pytest.mark.parametrize("field", ["env__reward", "thread"])
def test_neither_a_far_field_nor_one_without_effect_is_suggested(field):
    with pytest.raises(InputError, match="To add a field of your own"):
        validate(small_preset("CartPole-v1", **{field: 1}))


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ("FetchReach-v4", "`import gymnasium_robotics`.*pip install gymnasium-robotics"),
        ("stocks-v0", "`import gym_anytrading`"),
        ("Warehouse-v0", "as in my_package:Warehouse-v0"),
    ],
)
def test_an_unknown_id_names_the_import_and_guesses_nothing(level, message):
    env = GymVectorObservation()
    env.level = level
    with pytest.raises(InputError, match=message) as refusal:
        find_simulator(env)
    assert "Did you mean" not in str(refusal.value)
