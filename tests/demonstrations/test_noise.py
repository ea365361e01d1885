"""The triangular noise of a recording, and the fields that choose it."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from coach import BC, InputError
from coach.demonstrations import Autopilot, record
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.noise import triangles
from tests.agents.commanded import Commanded
from tests.demonstrations.helpers import read
from tests.toys import small_preset


def drawn(seed, step_seconds, steps):
    noise = triangles(np.random.default_rng(seed), 2, step_seconds)
    return np.array(list(itertools.islice(noise, steps)))


@settings(max_examples=30)
@given(st.integers(0, 2**31))
def test_triangles_are_gentle_and_the_same_in_simulated_time_at_any_step(seed):
    fine = drawn(seed, 0.1, 400)
    assert_allclose(fine[::4], drawn(seed, 0.4, 100), atol=1e-9)
    assert not fine[:10].any()
    assert np.abs(fine).max() <= 0.18 * 2.5
    assert np.abs(np.diff(fine, axis=0)).max() <= 0.1 * 0.18 + 1e-9


def test_half_the_episodes_are_noisy_for_more_than_half_their_time():
    shares = np.array([drawn(seed, 1, 100).any(axis=1).mean() for seed in range(600)])
    assert_allclose((shares > 0).mean(), 0.5, atol=0.06)
    assert_allclose(shares[shares > 0].mean(), 3.5 / (3.5 + 2.5), atol=0.03)  # the mean seconds


class Slow(Commanded):
    metadata = {"render_fps": 1}


def test_a_preset_chooses_its_recording_and_the_label_stays_clean(in_tmp):
    preset = small_preset(Slow, BC, agent__load_memory_from_file_path="set")
    preset.agent.recording_steps, preset.agent.recording_noise, lines = 120, "triangles", []
    episodes = list(read(ensure_dataset(preset, print), preset))
    assert sum(len(each.actions) for each in episodes) == 120
    assert {(each.actions != each.driven).any() for each in episodes} == {False, True}
    for each in episodes:
        signs = each.frames["observation/command"] @ [[1], [0], [-1]]
        assert_allclose(each.actions, (signs * each.frames["observation/speed"])[:-1])

    ensure_dataset(preset, lines.append)
    assert lines == []
    preset.agent.recording_noise = "none"
    ensure_dataset(preset, lines.append)
    assert "(noise: triangles)'. To record 120 with the noise 'none'" in lines[0]

    preset.agent.load_memory_from_file_path = "logs"
    record(preset, "logs", lambda observation: np.float32([0]), steps=5, seed=0)
    ensure_dataset(preset, lines.append)
    assert len(lines) == 1  # no advice to delete what the autopilot did not record


def test_the_command_takes_the_fields_too(cli):
    fields = "agent.recording_noise='none'; agent.recording_steps=25"
    result = cli("record", "-lvl", "tests.agents.commanded:Commanded", "-cp", fields, "-o", "set")
    assert "Recorded 25 steps in 3 episodes, with a mean return of 0." in result.stdout


def test_triangles_need_the_length_of_a_step(in_tmp):
    class Timeless(Commanded):
        metadata = {}

    with pytest.raises(InputError, match="render_fps"):
        record(small_preset(Timeless), "set", Autopilot("triangles"), steps=1)
    with pytest.raises(InputError, match="not 'pink'"):
        Autopilot("pink")
