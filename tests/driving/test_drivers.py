"""An exported `Carla_CIL` drives without Coach. tests/test_presets_step.py steps the others."""

import re
from pathlib import Path

import gymnasium
import pytest

import coach
from coach.catalog import find_preset
from coach.export import export_policy

PAGE = Path(__file__).parents[2] / "docs/drivers.md"


@pytest.mark.slow
def test_carla_cil_records_its_dataset_and_its_file_drives_as_its_policy_does(in_tmp, capsys):
    preset = find_preset("Carla_CIL")
    preset.env.server_width, preset.env.server_height, preset.env.traffic = 16, 8, "empty"
    preset.env.episode_max_time = 3000
    preset.agent.embedder_layers, preset.agent.middleware_layers = [(2, 4, 4), 8], []
    preset.agent.recording_steps, preset.agent.head_layers = 90, []
    preset.learning_rate, preset.evaluation_episodes = 0.03, 0
    run = coach.train(preset, steps=30, seed=0)
    output, errors = capsys.readouterr()
    assert "Recording 90 steps of the autopilot" in output
    assert "Warning" not in errors

    manual = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[-1], manual)
    size = {"server_width": 16, "server_height": 8}
    env = gymnasium.make("coach/Town-v0", task="routes", episode_max_time=3000, **size)
    from_file = manual["drive"](export_policy(run, "cil.onnx").path, env, seed=1)

    policy, (observation, _), over = coach.load_policy(run), env.reset(seed=1), False
    while not over:
        observation, _, terminated, truncated, info = env.step(policy.act(observation))
        over = terminated or truncated
    assert from_file["route_completion"] > 0
    for key in ("x", "y", "heading"):
        assert from_file[key] == pytest.approx(info[key], abs=0.01)
