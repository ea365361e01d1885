"""A part of an observation that cannot be an input is left out."""

import pytest
from gymnasium import spaces

import coach
from coach import InputError
from tests.toys import Spaces, small_preset
from tests.workers.helpers import pool_of

PAIR = spaces.Tuple([spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(3)])
WITH_TEXT = spaces.Dict(mission=spaces.Text(9), pair=PAIR, view=spaces.Box(0, 1, (2,)))


@pytest.mark.slow
def test_a_run_says_so_once_and_its_policy_takes_the_raw_observation(in_tmp, capfd):
    arguments = {"observations": WITH_TEXT, "actions": spaces.Discrete(2)}
    run = coach.train(small_preset(lambda: Spaces(**arguments), eager=True), steps=10)
    said = "".join(capfd.readouterr())
    assert said.count("'mission' is left out, since a Text cannot") == 1
    assert said.count("'pair.0' is left out") == 1
    assert coach.load_policy(run).act(WITH_TEXT.sample()) in (0, 1)


@pytest.mark.parametrize("space", [spaces.Text(9), spaces.Dict(mission=spaces.Text(9))])
def test_an_observation_with_nothing_else_is_refused(space):
    with pytest.raises(InputError, match=r"cannot use.*Text"):
        pool_of(lambda: Spaces(space, spaces.Discrete(2)))
