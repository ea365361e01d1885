"""Sizes past their limits, or past the memory, are refused before they are allocated."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import coach
from coach import InputError, resources
from coach.parameters import limits
from coach.parameters.validation import validate
from coach.training.sizes import check_training_limits
from tests.toys import Lottery, Spaces, small_preset

ROOT = Path(__file__).parents[1]
ALL_LIMITS = limits.FIELD_LIMITS | limits.TRAINING_LIMITS
VECTOR, TWO = spaces.Box(0, 1, (2,)), spaces.Discrete(2)


@pytest.mark.parametrize(("field", "limit"), ALL_LIMITS.items())
def test_a_field_may_reach_its_limit_and_not_pass_it(field, limit):
    def check(value):
        preset = coach.Preset(coach.ClippedPPO, coach.Carla, coach.CategoricalExploration)
        part, _, name = field.rpartition(".")
        setattr(getattr(preset, part) if part else preset, name, value)
        check_training_limits(validate(preset))

    check(limit)
    with pytest.raises(InputError, match=f"{field} is {limit + 1:,}, and the limit is {limit:,}"):
        check(limit + 1)


def test_the_manual_states_each_limit():
    page = (ROOT / "docs/limits.md").read_text()
    for field, limit in ALL_LIMITS.items():
        assert re.search(rf"`{field}`.* \| {limit:,} \|", page), field
    for name, limit in vars(limits).items():
        assert not name.startswith("MAX_") or f" {limit:,} " in page, name


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("agent.middleware_layers=[10000000]", "a size of 10,000,000, and the limit is 65,536"),
        ("agent.embedder_layers=[(1000000,3,1)]", "a size of 1,000,000"),
        (f"agent.head_layers={[1] * 300}", "300 layers"),
        ("env.envs_per_worker=100000", "100,000 environments"),
        ("batch_size=1e9", "batch_size is 1,000,000,000"),
    ],
    ids=lambda value: value[:30],
)
def test_the_command_refuses_with_status_2(cli, change, words):
    result = cli("-p", "CartPole_DQN", "-cp", change)
    assert result.returncode == 2
    assert words in result.stderr


def train(observations=VECTOR, actions=TWO, agent=coach.ActorCritic, **fields):
    coach.train(small_preset(lambda: Spaces(observations, actions), agent, **fields), steps=50)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"observations": spaces.Discrete(10**12)}, "observation has 1,000,000,000,000 values"),
        ({"observations": spaces.Tuple([TWO] * 2000)}, "2,000 parts"),
        (
            {"observations": spaces.Box(0, 1, (30_000,)), "env__observation_stack_size": 4000},
            "120,000,000 values",
        ),
        ({"actions": spaces.Discrete(10**12)}, "1,000,000,000,000 options"),
        ({"actions": spaces.MultiDiscrete([2**62] * 4)}, "options, and the limit"),
        ({"actions": spaces.MultiBinary(10**10)}, "10,000,000,000 values"),
    ],
)
def test_a_space_past_its_limit_is_refused(in_tmp, arguments, words):
    with pytest.raises(InputError, match=words):
        train(**arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"agent__middleware_layers": [1000, 60_000]}, "60,017,048 weights or more"),
        ({"agent__middleware_type": "LSTM", "agent__lstm_units": 16_000}, "weights or more"),
        ({"agent": coach.NAF, "actions": spaces.Box(-1, 1, (10**5,))}, "weights or more"),
        (
            {"agent": coach.DQN, "agent__middleware_layers": [1000, 2500], "batch_size": 1500},
            "for the weights and their optimizers",
        ),
        ({"agent": coach.DQN, "batch_size": 10**6}, "for a batch of 1,000,000 steps"),
        ({"agent": coach.A2C, "agent__num_steps_between_gradient_updates": 10**12}, "GB is for"),
        (
            {"observations": spaces.Box(0, 255, (10**6,), np.uint8), "env__envs_per_worker": 20},
            "observations of 20 environments",
        ),
    ],
)
def test_what_cannot_fit_into_memory_is_refused(in_tmp, monkeypatch, arguments, words):
    monkeypatch.setattr(resources, "machine_memory", lambda: 10**8)
    with pytest.raises(InputError, match=f"{words}.*") as refusal:
        train(**arguments)
    assert "this machine has 0.1 GB of memory" in str(refusal.value)
    assert not list(in_tmp.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "fields"),
    [
        (coach.DQN, {"batch_size": 200_000}),
        (coach.DQN, {"num_heatup_steps": 199_999}),
        (coach.ClippedPPO, {"agent__num_consecutive_playing_steps": 200_000}),
        (coach.PolicyGradient, {"agent__apply_gradients_every_x_episodes": 200_000}),
    ],
)
def test_a_run_that_would_make_no_update_is_refused(in_tmp, agent, fields):
    with pytest.raises(InputError, match="first needs 200,000 steps, and it ends after 4,000"):
        coach.train(small_preset(Lottery, agent, **fields), steps=4000)


@pytest.mark.system
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_under_ulimit_a_huge_replay_is_capped_and_learned_from(in_tmp):
    changes = "agent.num_transitions_in_experience_replay=1e12; num_heatup_steps=40; "
    changes += "batch_size=8; agent.num_consecutive_playing_steps=32"
    command = f'ulimit -v 6000000; exec "$0" -m coach -p CartPole_DQN --steps 80 -cp "{changes}"'
    result = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    gigabytes = re.search(r"It is capped at [\d,]+\s+transitions\s+\(([\d.]+) GB\)", result.stdout)
    assert float(gigabytes[1]) < 3
    assert "before its first update" not in result.stdout
