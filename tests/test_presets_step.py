"""Every shipped preset builds and steps. Those of the quick tier do much more elsewhere."""

from contextlib import closing

import pytest

import coach
from coach.catalog import find_preset, shipped_presets
from coach.console.console import Console
from coach.demonstrations import Autopilot, record
from coach.regression.selection import select
from coach.regression.suite import as_test
from coach.training.builder import Builder
from coach.training.evaluation import Evaluator
from coach.visualization import learning_curve
from coach.workers.seeds import FINAL_EVALUATION, SeedStream

QUICK, TESTED = select([], "quick"), select([], "all")


@pytest.mark.parametrize("name", TESTED)
def test_an_untrained_policy_fails_its_threshold(name):
    test = as_test(TESTED[name], workers=1)
    if name not in QUICK:
        test.evaluation_episodes = 4
    builder = Builder(test, Console())
    with closing(Evaluator(builder)) as evaluator:
        agent = builder.agent(evaluator.open(SeedStream(FINAL_EVALUATION)).env_spec, envs=1)
        evaluation = evaluator.evaluate(agent, FINAL_EVALUATION)
    assert evaluation.mean < test.test_min_return_threshold


@pytest.mark.parametrize("name", [name for name in shipped_presets() if name not in QUICK])
def test_a_preset_builds_and_steps(name, in_tmp, monkeypatch):
    monkeypatch.setattr(learning_curve, "draw_curve", lambda *_, **__: None)
    preset = find_preset(name)
    agent = preset.agent
    preset.env.envs_per_worker, preset.batch_size, preset.evaluation_episodes = 1, 2, 0
    if agent.num_transitions_in_experience_replay or agent._has_replay:
        agent.num_transitions_in_experience_replay = 200
    if agent.num_consecutive_playing_steps > 16:
        agent.num_consecutive_playing_steps = 16
    if agent.load_memory_from_file_path:
        player = Autopilot() if preset.env.type == "Carla" else lambda _: 0
        agent.load_memory_from_file_path = "few"
        record(preset, "few", player, steps=8)
    summary = coach.train(preset, steps=2, seed=0).summary
    assert (summary["env_steps"] or summary["updates"], summary["stop_reason"]) == (2, "steps")
