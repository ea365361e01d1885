"""Every shipped preset makes an update, and no untrained policy passes a preset's test.

Those of quick_tier.py train to their thresholds in test_presets_learn.py.
"""

import math
import re
from pathlib import Path

import pytest

import coach
from coach.catalog import find_preset, shipped_presets
from coach.demonstrations import Autopilot, record
from coach.regression.selection import select
from coach.regression.suite import as_test
from coach.runs.metric import EvaluationMetric
from tests.quick_tier import LEARNING

ROOT = Path(__file__).parents[1]
TESTED = select([], "all")


def test_every_threshold_is_above_the_best_of_ten_untrained_policies():
    page = (ROOT / "docs/scores.md").read_text()
    table = page.split("<!-- untrained -->")[1].replace(",", "")
    rows = re.findall(r"^\| `(\w+)` \| \S+ \| (\S+) \|", table, re.MULTILINE)
    best = {name: float(score) for name, score in rows}
    assert best.keys() == TESTED.keys(), "run benchmarks/untrained.py for the missing presets"
    for name, test in TESTED.items():
        metric = EvaluationMetric.parse(test.evaluation_metric)
        assert not metric.reaches(best[name], test.test_min_return_threshold), name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Pendulum_SAC", "Doom_Basic_A3C"])
def test_the_script_behind_that_table_scores_an_untrained_policy(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from untrained import untrained_return

    test = as_test(TESTED[name], workers=1)
    test.evaluation_episodes = 4
    assert untrained_return(test, seed=0) < test.test_min_return_threshold


def shrink(preset):
    """Make the first update come within a few steps, and be small. Returns those steps."""
    agent = preset.agent
    preset.env.envs_per_worker = 1
    preset.evaluation_episodes = 0
    preset.stop_at_return = None
    preset.batch_size = 2
    preset.num_heatup_steps = 0
    agent.num_transitions_in_experience_replay = 200
    agent.num_consecutive_playing_steps = 4
    agent.num_consecutive_training_steps = 1
    agent.optimization_epochs = 1
    agent.num_steps_between_gradient_updates = 4
    agent.apply_gradients_every_x_episodes = 1
    if agent.episodes_per_rollout:
        agent.episodes_per_rollout = 1
        preset.env.arguments = {"max_episode_steps": 4}
    if agent.load_memory_from_file_path:
        player = Autopilot() if preset.env.type == "Carla" else lambda _: 0
        agent.load_memory_from_file_path = "few"
        record(preset, "few", player, steps=8)
        return 1
    if isinstance(agent, coach.DFP):
        return 40  # it predicts 32 steps ahead
    if agent.hindsight_goals:
        return 24  # it learns from finished episodes
    if preset.self_play_copies:
        return 24  # a copy may take every other turn
    return 8


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in shipped_presets() if name not in LEARNING])
def test_a_preset_makes_an_update_with_finite_losses(name, in_tmp):
    losses = []

    class KeepLosses(coach.Callback):
        def on_update(self, progress, signals):
            losses.extend(value for key, value in signals.items() if "loss" in key)

    preset = find_preset(name)
    preset.eager = name.endswith("_Zoo")  # the quick tier traces the same agents on such tasks
    summary = coach.train(preset, steps=shrink(preset), seed=0, callbacks=KeepLosses()).summary
    assert summary["stop_reason"] == "steps"
    assert summary["updates"] >= 1
    assert losses and all(map(math.isfinite, losses))
