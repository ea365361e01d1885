"""Each misbehaving environment trains as the sound one does, or ends with its cause and status."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import coach
from coach import InputError, RunError
from tests.toys import small_preset
from tests.workers.helpers import pool_of, step
from tests.workers.misbehaving import HABITS, Misbehaving

SHARES_FIXTURES = [HealthCheck.function_scoped_fixture]


@st.composite
def cases(draw, habits=tuple(HABITS)):
    """The arguments of a `Misbehaving`."""
    name = draw(st.sampled_from(habits))
    method = draw(st.sampled_from(["step", "reset"] if HABITS[name].in_reset else ["step"]))
    first = draw(st.integers(1, 8 if method == "step" else 3))
    space = draw(st.sampled_from(HABITS[name].spaces))
    return {"space": space, "habit": name, "method": method, "first": first}


def played(arguments, envs, processes=0, **fields):
    with pool_of(Misbehaving, envs, processes, arguments=arguments, **fields) as pool:
        return [vars(step(pool)) for _ in range(9)]


def check(arguments, envs, processes=0, **fields):
    habit = HABITS[arguments["habit"]]
    if habit.status == 0:
        sound = played({"space": arguments["space"]}, envs, **fields)
        np.testing.assert_equal(played(arguments, envs, processes, **fields), sound)
        return
    with pytest.raises(InputError if habit.status == 2 else RunError) as caught:
        played(arguments, envs, processes, **fields)
    assert habit.cause in str(caught.value)
    assert "coach/workers" not in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS)
@settings(max_examples=6, suppress_health_check=SHARES_FIXTURES)
@given(data=st.data(), envs=st.integers(1, 3), stack=st.integers(1, 2))
def test_the_agent_gets_the_sound_steps_or_the_cause_is_named(in_tmp, habit, data, envs, stack):
    check(data.draw(cases([habit])), envs, observation_stack_size=stack)
    assert Path.cwd() == in_tmp


@pytest.mark.slow
@pytest.mark.parametrize("habit", ["sys.exit", "old step"])
def test_a_worker_process_names_the_same_cause(habit):
    check({"space": "floats", "habit": habit}, 1, processes=1)


PRESET = """
from coach import Preset
from tests.toys import small_preset
class Mine(Preset):
    def __init__(self):
        level = "tests.workers.misbehaving:Misbehaving"
        vars(self).update(vars(small_preset(level, eager=True)))
"""


@pytest.mark.slow
@settings(max_examples=4, suppress_health_check=SHARES_FIXTURES)
@given(cases())
@example({"space": "floats", "habit": "sys.exit", "first": 6})
@example({"space": "floats", "habit": "moves", "first": 6})
def test_the_command_learns_the_same_weights_or_ends_with_the_cause_and_status(cli, arguments):
    Path("mine.py").write_text(PRESET)
    folder = Path(tempfile.mkdtemp(dir=".")).name
    settings = f"env.arguments={arguments}"
    result = cli("-p", "mine.py", "--steps", 10, "-ep", folder, "-cp", settings, "--json")
    habit = HABITS[arguments["habit"]]
    assert result.returncode == habit.status
    assert habit.cause in result.stderr
    if habit.status == 0:
        sound = small_preset(Misbehaving, eager=True, env__arguments={"space": arguments["space"]})
        summary = json.loads(Path(folder, "summary.json").read_text())
        assert summary["weights_sha256"] == coach.train(sound, 10).summary["weights_sha256"]
