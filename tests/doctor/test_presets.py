"""`coach doctor -p`: each fault is planted in an environment, and healthy presets have none."""

import json
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import coach
from coach import resources
from coach.catalog import find_preset
from coach.doctor import random_play
from coach.doctor.findings import endless_episode
from coach.doctor.observation_stats import ObservationStats
from coach.doctor.preset_checks import examine_preset
from coach.parameters.origins import flat_values
from coach.parameters.overrides import apply_overrides
from tests.doctor.patients import Camera, Dice, Patient
from tests.toys import Doors, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("driver")]


def examine(preset, steps=1000):
    """In this process, which is quicker."""
    return examine_preset(preset, steps, lambda plan, _: random_play.play_randomly(plan))


def patient(fault=None, level=Patient, agent=coach.ActorCritic, **fields):
    fields = {"max_evaluation_steps": 3000, "agent__standardize_rewards": False} | fields
    return small_preset(level, agent, env__arguments={"fault": fault}, **fields)


def the_finding(report, preset):
    (finding,) = report.findings
    assert finding.field in flat_values(preset)
    assert finding.field in finding.fix
    return finding


@pytest.mark.parametrize(
    ("level", "fault", "kind", "words"),
    [
        (Patient, "outside", "outside-space", "observation[2] was 1.5 at step 7,"),
        (Patient, "nan", "not-finite", "observation[1] was nan at step 7, and 19 later"),
        (Patient, "infinite", "not-finite", "observation[1] was 1e+300"),
        (Patient, "nan reward", "not-finite", "The reward was nan at step 7"),
        (Patient, "large", "input-scale", "observation[0] is typically as large as 2,"),
        (Patient, "narrow", "input-scale", "observation[1] moved by no more than 2e-05"),
        (Camera, "floats", "input-scale", "is typically as large as 15"),
        (Camera, "dark", "input-scale", "image counts as pixels"),
        (Patient, "rich", "reward-scale", "rewards of about 3,"),
        (Patient, "poor", "reward-scale", "e-07"),
        (Patient, "stuck", "constant-input", "observation[1] was the same in all 1,020"),
        (Patient, "frozen", "constant-input", "observation was the same"),
        (Camera, "black", "constant-input", "image was the same"),
        (Patient, "ignores seed", "unseeded", "at the first reset"),
        (Patient, "global generator", "unseeded", "at the first reset"),
        (Patient, "own generator", "unseeded", "at the first reset"),
        (Patient, "late dice", "unseeded", "at step 40"),
        (Patient, "endless", "endless-episode", "after 3,000 steps"),
        (Patient, "raise", "broken-environment", "After 899 steps: ValueError: the patient"),
        (Patient, "shape", "broken-environment", "has the shape (2,)"),
        (Patient, "old reset", "broken-environment", "reset must return (observation, info)"),
        (Patient, "old step", "broken-environment", "step must return (observation, reward, t"),
        (Patient, "no reward", "broken-environment", "step gave None as reward"),
        (Patient, "only one", "broken-environment", "the second one failed: OSError"),
    ],
)
def test_a_planted_fault_is_found(level, fault, kind, words):
    preset = patient(fault, level)
    report = examine(preset)
    finding = the_finding(report, preset)
    assert finding.kind == kind
    assert words in finding.symptom
    assert "\x1b" not in str(report)
    assert Patient.alive == 0


@pytest.mark.parametrize(
    ("level", "fault", "kind", "words"),
    [
        (Dice, None, "outside-space", "was 6 at step"),
        (Camera, "fractions", "outside-space", "allows whole numbers from 0 to 255"),
        (Patient, "endless later", "endless-episode", "after 3,000 steps"),
    ],
)
def test_a_fault_is_found_beside_what_follows_from_it(level, fault, kind, words):
    findings = examine(patient(fault, level)).findings
    assert any(each.kind == kind and words in each.symptom for each in findings)


@pytest.mark.parametrize(
    ("level", "fault", "fields"),
    [
        (Patient, "large", {"env__normalize_observation": True}),
        (Camera, "dark", {"agent__input_rescaler": 1}),
        (Patient, "rich", {"env__reward_scaling": 4000}),
        (Patient, "poor", {"agent__standardize_rewards": True}),
        (Patient, "rich", {"env__reward_clipping_max": 1}),
    ],
)
def test_the_fix_cures_it(level, fault, fields):
    assert examine(patient(fault, level, **fields)).findings == []


def test_a_time_limit_cures_an_endless_episode():
    preset = patient("endless")
    apply_overrides(preset, endless_episode(1).fix.split('"')[1])
    assert examine(preset).findings == []


def test_the_suggested_divisor_takes_the_present_one_into_account():
    preset = patient("rich", env__reward_scaling=2)
    assert "env.reward_scaling = 4000," in the_finding(examine(preset), preset).fix


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        (None, "finished 20 episodes of 50 steps"),
        ("rounding", "observation has the shape (3,)"),
        ("flag", "observation[1] did not change"),
        ("unpaid", "Every reward was 0"),
        ("long", "2,500 random steps"),
    ],
)
def test_what_may_be_right_is_only_noted(fault, note):
    report = examine(patient(fault))
    assert report.findings == []
    assert note in " ".join(report.notes)


def test_a_slow_episode_is_not_waited_for_nor_called_endless(monkeypatch):
    monkeypatch.setattr(random_play, "SECONDS_TO_WAIT_FOR_AN_END", -1)
    report = examine(patient("endless"))
    assert report.findings == []
    assert "give --steps 3000" in " ".join(report.notes)
    assert examine(patient("endless"), steps=3000).findings[0].kind == "endless-episode"


def test_it_plays_at_least_1000_steps():
    notes = examine(patient(), steps=10).notes
    assert notes[0].startswith("--steps was raised")
    assert notes[1].startswith("1,000 random steps")


def test_random_play_obeys_masks():
    assert examine(small_preset(Doors)).findings == []


def test_an_agent_that_does_not_fit_the_actions():
    preset = patient("continuous", agent=coach.DQN)
    finding = the_finding(examine(preset), preset)
    assert (finding.kind, "must be discrete" in finding.symptom) == ("unfit-agent", True)


def test_returns_beyond_the_atoms():
    preset = patient(agent=coach.CategoricalDQN)  # episodes earn about 30, and the atoms end at 10
    assert the_finding(examine(preset), preset).field == "agent.v_max"
    preset.agent.v_max = 40
    assert examine(preset).findings == []


@given(st.lists(st.lists(st.floats(width=32), min_size=2, max_size=2), min_size=1, max_size=5))
def test_a_reading_objects_where_gymnasium_does_and_to_infinity(observations):
    space = spaces.Box(0, np.float32([np.inf, 0]))
    reading, arrays = ObservationStats((), space), np.float32(observations)
    for step, observation in enumerate(arrays):
        reading.update(observation, step)
    wrong = sum(each not in space or np.isinf(each).any() for each in arrays)
    assert sum(each.count for each in (reading.outside, reading.not_finite) if each) == wrong


# The machine


@pytest.mark.parametrize(
    ("agent", "field"),
    [
        (coach.DQN, "agent.num_transitions_in_experience_replay"),
        (coach.ClippedPPO, "agent.num_consecutive_playing_steps"),
    ],
)
def test_buffers_that_no_machine_holds(agent, field):
    preset = patient(None, Camera, agent, **{field.replace(".", "__"): 10**10})
    finding = the_finding(examine(preset), preset)
    assert (finding.kind, finding.field) == ("memory", field)


def test_a_replay_that_the_budget_cannot_fill_is_no_fault():
    fields = {"agent__num_transitions_in_experience_replay": 10**10, "num_env_steps": 1000}
    assert examine(patient(None, Camera, coach.DQN, **fields)).findings == []


@pytest.mark.parametrize(
    ("fault", "workers", "field"), [(None, 1000, "num_threads"), ("leak", 1, "env.level")]
)
def test_workers_and_leaks_are_weighed(monkeypatch, fault, workers, field):
    monkeypatch.setattr(resources, "machine_memory", lambda: random_play.resident_bytes() + 8e9)
    preset = patient(fault, num_threads=workers)
    finding = the_finding(examine_preset(preset), preset)
    assert (finding.kind, finding.field) == ("memory", field)


# Shipped presets, and the command


@pytest.mark.parametrize("name", ["CartPole_DFP", "CartPole_C51", "Pendulum_SAC", "Doom_Basic_DQN"])
def test_a_shipped_preset_has_no_fault(name, in_tmp):
    assert examine(find_preset(name)).findings == []


def test_the_command_exits_with_0_for_a_healthy_preset_and_writes_nothing(cli, in_tmp):
    result = cli("doctor", "-p", "CartPole_A3C", "--steps", 1500)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith("No fault found.\n")
    assert "1,500 random steps" in result.stdout
    assert [path.name for path in in_tmp.iterdir()] == ["bin"]


@pytest.mark.parametrize(
    ("fault", "timeout", "words"),
    [("crash", 300, "died after 899 steps (Killed)"), ("hang", 2, "hung after 899 steps")],
)
def test_the_command_outlives_the_environment(cli, fault, timeout, words):
    fields = f"env.arguments={{'fault': {fault!r}}}; worker_timeout_sec={timeout}"
    level = "tests.doctor.patients:Patient"
    result = cli("doctor", "-p", "CartPole_A3C", "-lvl", level, "-cp", fields, "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["kind"]) == (1, "broken-environment")
    assert words in finding["symptom"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Say what to examine"),
        (("run", "-p", "CartPole_A3C"), "Say what to examine"),
        (("-p", "CartPole_A3C", "--steps", 0), "plays 1,000 to"),
        (("-p", "CartPole_A3C", "-lvl", "CartPol-v1"), "Did you mean 'CartPole-v1'"),
        (("-p", "CartPole_A3C", "-lvl", "builtins:object"), "needs one gymnasium.Env"),
        (("nowhere",), "not a run folder"),
        (("CartPole_A3C",), "coach doctor -p CartPole_A3C"),
        (("nowhere", "--seed", 0), "--seed goes only with -p"),
    ],
)
def test_the_command_refuses(cli, arguments, message):
    result = cli("doctor", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_preset_may_register_its_own_environment(cli, in_tmp, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Own-v0", None)  # so that it is removed again
    del gymnasium.registry["Own-v0"]
    (in_tmp / "own.py").write_text(
        "import gymnasium.envs.classic_control, coach.presets\n"
        "class Pole(gymnasium.envs.classic_control.CartPoleEnv): ...\n"
        "gymnasium.register('Own-v0', Pole)\n"
        "class Own(coach.presets.CartPole_A3C): ...\n"
    )
    assert cli("doctor", "-p", "own.py", "-lvl", "Own-v0").returncode == 0


def test_the_manuals_example_has_the_faults_that_it_shows(cli, in_tmp):
    page = (Path(__file__).parents[2] / "docs/doctor.md").read_text()
    (in_tmp / "tank.py").write_text(re.findall("```python\n(.*?)```", page, re.DOTALL)[0])
    command, _, shown = re.findall(r"```console\n\$ coach (.*?)```", page, re.DOTALL)[0].partition(
        "\n"
    )
    result = cli(*command.split())
    assert result.returncode == 1
    assert re.findall("FAULT.*", result.stdout) == re.findall("FAULT.*", shown)
    assert result.stdout.endswith("3 faults found.\n")
