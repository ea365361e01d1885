"""Presets as Coach 0.9 wrote them run with only a new import."""

from pathlib import Path

import gymnasium
import pytest

import coach
from coach.workers.env_groups import find_simulator

OLD = """
from coach import *

class Swing(Preset):
    def __init__(self):
        Preset.__init__(self, DDDPG, GymVectorObservation, OUExploration)
        self.env.level = 'Pendulum-v0'
        self.agent.num_playing_steps_between_two_training_steps = 1
        self.num_heatup_steps = 40
"""


def simulator_of(level):
    env = coach.GymVectorObservation()
    env.level = level
    return find_simulator(env)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Pendulum-v0", "Pendulum-v1"),
        ("BipedalWalker-v2", "BipedalWalker-v3"),
        ("LunarLander-v2", "LunarLander-v3"),
        ("Pusher-v2", "Pusher-v5"),
        *(
            (f"{name}-v1", f"{name}-v4")
            for name in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "InvertedPendulum", "Walker2d")
        ),
    ],
)
def test_a_retired_id_is_upgraded_with_a_notice(old, new, in_tmp):  # MuJoCo writes a log there
    simulator = simulator_of(old)
    assert f"{old} is retired, so this is {new}." in simulator.notice
    with simulator.make(0) as env:
        assert env.unwrapped.spec.id == new


def test_an_old_id_that_gymnasium_still_has_stays():
    simulator = simulator_of("CartPole-v0")
    assert (simulator.notice, simulator.make(0).spec.max_episode_steps) == ("", 200)


def test_another_packages_id_is_not_upgraded(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Mine-v1", "tests.toys:Counter")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(coach.InputError, match="Use Mine-v1"):
        simulator_of("Mine-v0")


def test_dddpg_copies_its_target_network_whole():
    agent = coach.DDDPG()
    assert agent.type == "DDPGAgent"
    assert agent.num_steps_between_copying_online_weights_to_target == 10
    assert agent.rate_for_copying_weights_to_target == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "exploration"),
    [
        (coach.ClippedPPO, coach.ExplorationParameters),
        (coach.PolicyGradient, coach.AdditiveNoiseExploration),
    ],
)
def test_a_policy_gradient_agent_samples_under_the_old_classes(agent, exploration, in_tmp, capsys):
    def weights(exploration):
        preset = coach.Preset(agent, coach.GymVectorObservation, exploration)
        preset.env.level = "Pendulum-v0"
        preset.env.arguments = {"max_episode_steps": 4}
        preset.agent.embedder_layers = preset.agent.middleware_layers = []
        preset.agent.num_consecutive_playing_steps = preset.batch_size = 8
        preset.evaluation_episodes = 0
        preset.eager = True
        run = coach.train(preset, steps=20, seed=0)
        assert run.summary["updates"]
        return run.summary["weights_sha256"]

    assert weights(exploration) == weights(coach.EntropyExploration)
    assert capsys.readouterr().out.count("samples its own policy") == 1


@pytest.mark.slow
def test_an_old_preset_trains_and_says_what_has_changed(cli):
    Path("old.py").write_text(OLD)
    small = "use_xla=False; evaluation_episodes=0"
    result = cli("-p", "old.py", "--steps", 50, "-ep", "run", "-cp", small)
    assert result.returncode == 0
    assert "Pendulum-v0 is retired, so this is Pendulum-v1" in result.stdout
    assert "has no effect. Set agent.num_consecutive_playing_steps" in result.stderr
