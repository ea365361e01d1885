"""Agents with other kinds of memory than PPO, A2C and DQN also learn as policies of a game."""

import pytest

import coach
from tests.multi_agent.games import GeneratedTurns
from tests.toys import small_preset

REPLAY = {
    "batch_size": 8,
    "num_heatup_steps": 54,
    "agent__num_transitions_in_experience_replay": 500,
    "agent__num_consecutive_playing_steps": 2,
}
FIELDS = {
    "PolicyGradient": {},
    "NStepQ": {},
    "MMC": REPLAY,
    "Rainbow": REPLAY,
    "DDPG": REPLAY,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FIELDS)
def test_an_agent_learns_beside_a_script(name, in_tmp):
    level, learner, other, arguments = GeneratedTurns, "red", "blue", {}
    if name == "DDPG":
        level, learner, other = "mpe/simple_speaker_listener-v4", "listener", "speaker"
        arguments = {"continuous_actions": True}
    preset = small_preset(level, getattr(coach, name), eager=True, **FIELDS[name])
    preset.env.arguments, preset.env.envs_per_worker = arguments, 2
    preset.policies = {other: {"script": "random"}}
    summary = coach.train(preset, steps=60, experiment_path="run").summary
    assert list(summary["policies"]) == [learner]
    assert summary["updates"] > 0
    assert coach.evaluate("run").info == summary["evaluation_info"]
