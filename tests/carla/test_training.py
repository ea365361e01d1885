"""The headline command against two stand-ins, and its policy in the other simulator."""

import json
import subprocess
import sys

import pytest

import coach
from coach.environments.town import TownEnv
from tests.carla.remote import stand_in
from tests.driving.files import ini

pytestmark = pytest.mark.slow


def test_a_policy_trained_on_two_servers_drives_in_the_town(tmp_path):
    config, run = ini(tmp_path, LevelSettings="Fog=1"), tmp_path / "run"
    with stand_in() as first, stand_in() as second:
        overrides = (
            f"env.servers={[first.address, second.address]}; env.config={config!r}; "
            "env.depth=True; env.semantic_segmentation=True; env.episode_max_time=2000; "
            "env.desired_observation_width=48; env.desired_observation_height=48; "
            "agent.embedder_complexity='Shallow'; evaluation_episodes=2"
        )
        command = ["-p", "Carla_A3C", "-n", "2", "--steps", "120", "-ep", run, "-cp", overrides]
        result = subprocess.run(
            [sys.executable, "-m", "coach", *command], capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0, result.stderr
        for report in (first.report(), second.report()):
            assert report["calls"]["tick_cue"] > 40
            assert report["calls"]["load_new_episode"] == 1  # evaluation borrowed the server
            assert (report["actors"], report["settings"][0]) == ([], False)

    assert result.stdout.startswith("Driving in CARLA")
    assert result.stderr.count("has no effect") == result.stderr.count("Fog=1") == 1
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["simulator"], summary["updates"] > 0) == ("CARLA", True)

    town = TownEnv(depth=True, semantic_segmentation=True)
    assert coach.load_policy(run).act(town.reset(seed=0)[0]) in town.action_space
