"""`coach export`, as it is typed."""

import json
import re
import sys
from pathlib import Path

import gymnasium
import pytest
from gymnasium import spaces

import coach
from coach.presets import Carla_A3C
from tests.export.runs import random_run
from tests.toys import small_preset

ROOT = Path(__file__).parents[2]
VECTOR = spaces.Box(-1, 1, (3,))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    preset = small_preset("unused", env__frame_skip=4)
    return random_run(
        tmp_path_factory.mktemp("command") / "run", preset, VECTOR, spaces.Discrete(2)
    )


@pytest.mark.slow
def test_it_lists_the_inputs_and_outputs_and_says_nothing_else(run, cli):
    result = cli("export", run, "-o", "new/Policy.TFLite")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(
        r"Wrote new/Policy.TFLite: TFLite, \d+ kB\.\n"
        r"  in   observation  float32 \[1, 3\]\n"
        r"  out  action       int64 \[1\]\n"
        r"  out  scores       float32 \[1, 2\]  what the action was chosen by\n"
        r"It was trained to hold each action for 4 frames\.\n"
        r"Checked in LiteRT against the live policy: the same actions in 36 steps, .*\n",
        result.stdout,
    )
    from ai_edge_litert.tools.flatbuffer_utils import read_model

    model = read_model("new/Policy.TFLite")
    place = next(entry.buffer for entry in model.metadata if entry.name == b"coach")
    assert json.loads(bytes(model.buffers[place].data))["frame_skip"] == 4


@pytest.mark.slow
def test_only_force_replaces_an_export(run, cli):
    facts = json.loads(cli("export", run, "-o", "policy", "--json").stdout)
    assert (facts["format"], facts["batch"], facts["check"]["steps"]) == ("SavedModel", None, 36)
    described = Path("policy/assets.extra/coach.json")
    assert json.loads(described.read_text()).items() < facts.items()
    described.write_text("old")
    assert "--force" in cli("export", run, "-o", "policy").stderr
    assert described.read_text() == "old"
    assert cli("export", run, "-o", "policy", "--force").returncode == 0
    assert json.loads(described.read_text())["format_version"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("RUN", "required: -o/--output"),
        ("nowhere -o p.onnx", "nowhere is not a run folder"),
        ("RUN -o p.onx", "Did you mean '.onnx'?"),
        ("RUN -o p.pt", "names no format"),
        ("RUN -o .", "needs a name of its own"),
        ("RUN -o p.onnx --checkpoint best", "has saved no best checkpoint"),
        ("RUN -o mine.onnx", "mine.onnx exists"),
        ("RUN -o mine.onnx/p.onnx", "Cannot write mine.onnx/p.onnx"),
        ("RUN -o RUN --force", "is not an export of this kind"),
        ("RUN -o p.onnx -p CartPole_A3C", "does not fit this network"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(run, cli, in_tmp, arguments, message):
    Path("mine.onnx").write_text("mine")
    result = cli("export", *(run if word == "RUN" else word for word in arguments.split()))
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert {path.name: path.read_text() for path in in_tmp.iterdir()} == {"mine.onnx": "mine"}
    assert (run / "config.json").exists()


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("p.onnx", "tf2onnx", "tf2onnx"), ("p.tflite", "ai_edge_litert", "ai-edge-litert")],
)
def test_a_missing_extra_is_named(run, cli, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    result = cli("export", run, "-o", name)
    assert result.returncode == 2
    assert "needs the 'export' extra" in result.stderr
    assert f"`pip install {package}`" in result.stderr


@pytest.mark.slow
def test_importing_the_command_does_not_import_tensorflow(python):
    script = "import sys, coach.cli.tools.export; print('tensorflow' in sys.modules)"
    assert python("-c", script).communicate() == ("False\n", "")


@pytest.mark.slow
def test_a_diverged_policy_is_not_shipped(cli, in_tmp):
    # Its weights are finite, as a checkpoint's must be, and their products are not.
    preset = small_preset("unused", agent__embedder_layers=[16, 16])
    preset.agent.hidden_layers_activation_function = "relu"
    run = random_run(in_tmp / "run", preset, VECTOR, VECTOR, spread=1e30)
    result = cli("export", run, "-o", "policy")
    assert (result.returncode, "not finite" in result.stderr) == (1, True)
    assert not Path("policy").exists()


@pytest.mark.slow
def test_the_manuals_loop_earns_what_the_policy_does(cli, in_tmp):
    env, names = gymnasium.make("CartPole-v1"), {}
    preset = small_preset("unused", env__observation_stack_size=2)
    run = random_run(in_tmp / "run", preset, env.observation_space, env.action_space, spread=2)
    assert cli("export", run, "-o", "policy.onnx").returncode == 0
    exec(re.search("```python(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1], names)
    policy = coach.load_policy(run)
    for seed in range(5):
        assert names["play"]("policy.onnx", env, seed) == live_return(policy, env, seed)


def live_return(policy, env, seed):
    policy.reset()
    observation, total, ends = env.reset(seed=seed)[0], 0, []
    while not any(ends):
        observation, reward, *ends, _ = env.step(policy.act(observation))
        total += reward
    return total


@pytest.mark.slow
def test_carla_a3c_drives_the_town_in_a_process_without_tensorflow(cli, python):
    preset = Carla_A3C()
    preset.evaluation_episodes, preset.precision = 0, "float32"
    preset.agent.num_steps_between_gradient_updates = 4
    coach.train(preset, steps=8, seed=0, experiment_path="run")
    assert cli("export", "run", "-o", "drive.onnx").returncode == 0

    # In its place, a module that fails if anything imports it.
    Path("tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    script = (
        f"import runpy; runpy.run_path({str(ROOT / 'examples/drive_onnx.py')!r}, {{}}, '__main__')"
    )
    process = python("-c", script, "drive.onnx", "--episodes", 1, "--seconds", 4)
    output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    assert "in 40 steps" in output
    assert output.endswith("TensorFlow was imported: False\n")

    env = gymnasium.make("coach/Town-v0", episode_max_time=4000)
    total = live_return(coach.load_policy("run"), env, seed=0)
    found = float(re.search("Mean return: (.*)", output)[1].replace(",", ""))
    assert found == pytest.approx(total, abs=0.1)
