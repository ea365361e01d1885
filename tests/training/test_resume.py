"""A resumed run ends as an unbroken one does."""

import itertools

import gymnasium
import numpy as np
import pytest

import coach
import coach.agents
from coach.backend import keras
from coach.catalog import find_preset
from coach.learning import learner
from coach.workers import action_log
from tests import combinations
from tests.combinations import AGENTS, CONTINUOUS, OFFLINE, ON_POLICY, Combination, Cue
from tests.toys import Counter, Lottery, small_preset
from tests.training.resuming import outcome, resume, unbroken_and_resumed

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]
RECURRENT = ("ActorCritic", "DDQN")
SAME_STATE = {
    "A2C": "ActorCritic",  # and its rollouts are resumed in a native batch below
    "QuantileRegressionDQN": "CategoricalDQN",
    "PAL": "MMC",
    "TD3": "TD3BC",
    "CQL": "TQC",  # with the replay of IQL
}
"""Agents that keep no state beyond another's, and are left to that one's case."""
OWN_FIELDS = {
    "PolicyGradient": {"agent__policy_gradient_rescaler": "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP"},
    "ActorCritic": {"agent__standardize_rewards": True, "final_learning_rate": 0.001},
    "ClippedPPO": {"agent__normalize_values": True, "agent__final_clip_epsilon": 0.01},
    "PPG": {"agent__rollouts_per_auxiliary_phase": 4, "agent__auxiliary_epochs": 1},
    "DQN": {"prefetch_batches": True, "agent__prioritized_replay": True},
    "TQC": {"agent__critic_dropout": 0.1, "agent__state_dependent_noise": True},
    "CrossQ": {"agent__renormalization_warmup": 20},
    "DuelingDQN": {"agent__num_transitions_in_experience_replay": 50},
    "CategoricalDQN": {"heatup_using_network_decisions": True, "num_heatup_steps": 66},
    "IQN": {"agent__munchausen_targets": True},
    "BC": {"agent__num_transitions_in_experience_replay": 24},  # so that its dataset streams
    "IQL": {"agent__num_transitions_in_experience_replay": 24},
    "TD3BC": {"agent__collect_new_data": True, "agent__num_transitions_in_experience_replay": 24},
}


class LongCue(Cue):
    """With episodes of any length, so that a run is broken off in the middle of them."""

    def step(self, action):
        observation, reward, _, _, info = super().step(action)
        return observation, reward, self.np_random.random() < 0.1, self.time == 9, info


@pytest.mark.parametrize("name", [name for name in AGENTS if name not in SAME_STATE])
def test_every_agent_resumes_exactly(name, in_tmp):
    is_box = name in (*CONTINUOUS, "TD3BC", "CQL") and name != "SAC"  # TQC has SAC's boxes
    action = "box" if is_box else "discrete"
    combination = Combination(name, "vector", action, name in RECURRENT, action == "discrete")
    preset = combinations.make_preset(combination)
    agent, env = preset.agent, preset.env
    preset.stop_at_return, preset.evaluation_episodes, preset.evaluate_every_x_steps = None, 0, 0
    env.level, env.envs_per_worker = LongCue, 3
    env.observation_stack_size, env.normalize_observation = 2, True
    preset.batch_size, preset.num_heatup_steps = 8, 12
    agent.apply_gradients_every_x_episodes = 2
    agent.num_consecutive_playing_steps = 18 if name in (*ON_POLICY, "PQN") else 4
    agent.num_consecutive_training_steps = 1
    agent.num_steps_between_copying_online_weights_to_target = 7
    for field, value in OWN_FIELDS.get(name, {}).items():
        setattr(agent if "__" in field else preset, field.rpartition("__")[2], value)
    if name in ("BC", *OFFLINE):
        combinations.give_dataset(preset, in_tmp)
    whole, resumed = unbroken_and_resumed(preset, 150, 57)
    assert resumed == whole


def test_it_holds_on_workers_and_across_several_breaks():
    preset = small_preset("CartPole-v1", num_threads=2, env__envs_per_worker=2)
    whole, resumed = unbroken_and_resumed(preset, 400, 0, 132, 136)
    assert resumed == whole
    assert len(whole[1]) > 5


def test_it_holds_in_a_native_batch_and_through_xla(monkeypatch):
    monkeypatch.setattr(learner, "FIRST_XLA_UPDATE", 4)
    preset = small_preset("CartPole-v1", coach.A2C, env__envs_per_worker=8)
    whole, resumed = unbroken_and_resumed(preset, 800, 424)
    assert resumed == whole


def test_the_search_for_the_best_weights_goes_on():
    class Stop(coach.Callback):
        def on_update(self, progress, signals):
            if progress.env_steps >= 400:
                raise KeyboardInterrupt

    preset = small_preset(Lottery, restore_best_weights=True, env__envs_per_worker=10)
    preset.num_env_steps, preset.agent.apply_gradients_every_x_episodes = 1000, 10
    with pytest.raises(KeyboardInterrupt):
        coach.train(preset, experiment_path="run", callbacks=Stop())
    assert outcome(resume("run")) == outcome(coach.train(preset))


def test_an_agent_and_a_layer_of_the_users_own_resume_exactly():
    class Dropping(keras.layers.Dropout):
        def __init__(self):
            super().__init__(0.5)

    class Slowing(coach.agents.ActorCriticAgent):
        kept, rounds = ("rounds",), 0

        def anneal(self):
            self.rounds += 1
            self.learner.rate_factor = 1 / self.rounds

    preset = small_preset(Lottery, agent__type=Slowing, agent__middleware_type=Dropping)
    whole, resumed = unbroken_and_resumed(preset, 60, 33)
    assert resumed == whole


class Unrepeatable(gymnasium.ObservationWrapper):
    shown = itertools.count()

    def __init__(self):
        super().__init__(Counter())

    def observation(self, observation):
        return np.float32([next(self.shown) % 1000 / 1000])


@pytest.mark.parametrize(
    ("level", "most", "reason"),
    [(Unrepeatable, 100, "led to another observation"), (Counter, 2, "or over")],
)
def test_an_episode_that_cannot_be_played_again_is_cut(level, most, reason, capsys, monkeypatch):
    monkeypatch.setattr(action_log, "MOST_ACTIONS", most)
    run = resume(coach.train(small_preset(level), 8).path, num_env_steps=18)
    assert reason in capsys.readouterr().out
    assert [(row["env_steps"], row["length"]) for row in outcome(run)[1]] == [
        ("5", "5"),
        ("13", "5"),
        ("18", "5"),
    ]


def test_procgens_batch_says_that_it_begins_anew_and_how_not_to(capsys):
    pytest.importorskip("envpool")
    preset = find_preset("Miner_A3C")
    preset.agent.embedder_layers, preset.agent.middleware_layers = [(4, 8, 8)], []
    preset.env.envs_per_worker, preset.evaluation_episodes = 2, 0
    resume(coach.train(preset, 4, workers=1).path, num_env_steps=8)
    output = capsys.readouterr().out
    assert "2 of 2 environments begin new episodes" in output
    assert "env.use_native_batch = False" in output


@pytest.mark.parametrize("agent", [coach.ClippedPPO, coach.MMC])
def test_a_run_resumes_with_other_environments_and_a_smaller_replay(agent, capsys):
    preset = small_preset(Lottery, agent, env__envs_per_worker=2, num_heatup_steps=10)
    preset.agent.num_consecutive_playing_steps = 12
    first = coach.train(preset, 70)
    preset.env.envs_per_worker, preset.agent.num_transitions_in_experience_replay = 3, 40
    run = resume(first.path, preset, num_env_steps=160)
    assert "had 2 environments, so these begin new episodes" in capsys.readouterr().out
    assert run.summary["updates"] > first.summary["updates"]


def test_without_its_replay_a_run_heats_up_again(capsys):
    preset = small_preset(Lottery, coach.DQN, checkpoint_replay=False, num_heatup_steps=40)
    run = resume(coach.train(preset, 50).path, num_env_steps=100)
    assert "replay starts empty" in capsys.readouterr().out
    assert run.summary["updates"] == 20


def test_another_agent_is_refused():
    run = coach.train(small_preset(Lottery), 20)
    with pytest.raises(coach.InputError, match="another agent or optimizer"):
        resume(run.path, small_preset(Lottery, agent__optimizer_type="RMSProp"))
