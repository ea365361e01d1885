import json
import os
import pty
import signal
from pathlib import Path

import minari
import numpy as np
import pytest

from coach import InputTypes, load_policy, train
from tests.toys import Counter, small_preset

TOWN = ("record", "-p", "Carla_BC", "-cp", "env.server_width=16; env.server_height=12")


def dataset(folder):
    return minari.MinariDataset(Path(folder, "data").resolve())


@pytest.mark.slow
def test_the_autopilot_repeats_with_a_seed_and_never_overwrites(cli):
    options = *TOWN, "-lvl", "town2", "--steps", 20, "--json", "--seed"
    results = [cli(*options, seed, "-o", name) for name, seed in zip("abc", (1, 1, 2), strict=True)]
    a, b, c = (json.loads(result.stdout) for result in results)
    assert (a["steps"], a["episodes"], a["path"]) == (20, 1, str(Path("a").resolve()))
    assert a["returns"] == b["returns"] != c["returns"]
    assert (dataset("a")[0].observations == dataset("b")[0].observations).all()
    assert dataset("a").storage.metadata["coach"]["level"] == "town2"
    assert "This is not CARLA" in results[0].stderr

    again = cli(*options, 2, "-o", "a")
    assert (again.returncode, "never overwrites" in again.stderr) == (2, True)
    assert dataset("a")[0].rewards.sum() == pytest.approx(a["returns"][0])


@pytest.mark.slow
def test_a_trained_run_with_measurements(cli):
    preset = small_preset(Counter, agent__use_accumulated_reward_as_measurement=True)
    preset.agent.input_types["measurements"] = InputTypes.Measurements
    train(preset, steps=10, experiment_path="run")
    result = cli("record", "-crd", "run", "--episodes", 2, "--checkpoint", "best", "-o", "set")
    assert "10 steps in 2 episodes, with a mean return of 5" in result.stdout
    policy = load_policy("run", "best")
    seen = [{"observation": np.float32([t]), "measurements": [10 * t, t]} for t in range(5)]
    assert dataset("set")[1].actions.tolist() == [policy.act(each) for each in seen]
    assert "cannot play this level" in cli("record", "-crd", "run", "-lvl", "Acrobot-v1").stderr


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_ctrl_c_keeps_the_recording(python):
    ours, theirs = pty.openpty()
    process = python("-m", "coach", *TOWN, "-o", "set", stdout=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        shown = b""
        while b"%" not in shown:
            shown += terminal.read(4096)
        assert b"\x1b[" in shown
        assert not Path("set").exists()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert 0 < dataset("set").total_steps == sum(map(len, dataset("set"))) < 30_000


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("record", "-p PRESET for its autopilot, or -crd RUN"),
        ("recrod -p Carla_BC", "Did you mean 'record'?"),
        ("record -p CartPole_A3C", "no autopilot. Record a trained run"),
        ("record -p Carla_BC -n 2", "'-n' is not a flag of coach record"),
        ("record -p Carla_BC --checkpoint best", "goes only with -crd"),
        ("record -p Carla_BC --episodes 0", "at least 1"),
        ("record -p Carla_BC --seed -1", "seed is -1"),
        ("record -p Carla_BC -cp agent.discount=0.5", "agent.discount, which has no effect"),
        ("record -p Carla_BC -o /dev/null/set", "Not a directory"),
        ("--play", "Say what to play"),
        ("--play -p Carla_A3C -n 2", "--num_workers does not go with keyboard play"),
        ("--play -p Carla_A3C -at ActorCritic", "--agent_type does not go with --play"),
        ("--play -et Carla -cp learning_rate=1", "learning_rate, which has no effect"),
        ("-p Carla_A3C -o set", "--output goes only with --play"),
        ("--test --episodes 3", "--episodes goes only with --play"),
    ],
)
def test_refusals(cli, in_tmp, command, message):
    result = cli(*command.split())
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert list(in_tmp.iterdir()) == []
