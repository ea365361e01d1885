"""The RL Zoo's entries mean what they mean to Stable-Baselines3."""

import math

import gymnasium
import pytest

from coach.errors import InputError
from coach.importers import levels
from tests.importers.helpers import FILES, check, imported, write, zoo


def test_ppo_counts_steps_for_each_environment_and_anneals():
    expected = {
        "agent.num_consecutive_playing_steps": 8 * 32,
        "env.envs_per_worker": 8,
        "num_env_steps": 100_000,
        "learning_rate": 0.001,
        "final_learning_rate": 0,
        "agent.clip_likelihood_ratio_using_epsilon": 0.2,
        "agent.final_clip_epsilon": 0,
    }
    check(FILES / "ppo.yml", expected, level="CartPole-v1")


def test_ppo_has_the_defaults_of_its_toolkit_and_not_coachs():
    expected = {
        "agent.beta_entropy": 0,
        "agent.l2_regularization": 0,
        "agent.head_layers": [64, 64],
        "agent.embedder_layers": [],
        "agent.middleware_layers": [],
        "agent.use_separate_networks_per_head": True,
        "agent.num_consecutive_playing_steps": 2048,
        "agent.standardize_minibatch_advantages": True,
        "agent.standardize_advantages": False,
        "learning_rate": 3e-4,
        "clip_gradients": 0.5,
    }
    check(zoo("ppo"), expected)


def test_epsilon_falls_from_the_first_step_through_the_heat_up():
    # From 1 to 0.04 over 0.16 × 50,000 = 8,000 steps, of which the heat-up is an eighth.
    expected = {"exploration.initial_epsilon": 0.88, "exploration.epsilon_decay_steps": 7000}
    check(FILES / "dqn.yml", expected | {"agent.replace_mse_with_huber_loss": True})


def test_train_freq_counts_vector_steps_and_minus_one_is_an_update_for_each():
    rounds = {"agent.num_consecutive_playing_steps": 12, "agent.num_consecutive_training_steps": 12}
    check(zoo("dqn", n_envs=3, train_freq=4, gradient_steps=-1), rounds)


def test_a_target_that_moves_with_updates_moves_as_far_in_steps():
    # Two updates a step, each by a half, leave a quarter.
    expected = {
        "agent.num_steps_between_copying_online_weights_to_target": 1,
        "agent.rate_for_copying_weights_to_target": 0.75,
    }
    check(zoo("sac", "Pendulum-v1", gradient_steps=2, tau=0.5), expected)


@pytest.mark.parametrize(
    ("algorithm", "entry", "expected"),
    [
        ("sac", {"ent_coef": "auto_0.1"}, {"agent.initial_entropy_temperature": 0.1}),
        ("sac", {"ent_coef": 0.2}, {"agent.learn_temperature": False}),
        (
            "td3",
            {"noise_type": "normal", "noise_std": 0.1},  # of the half-range
            {
                "exploration.initial_noise_variance_percentage": 0.05,
                "agent.num_steps_between_copying_online_weights_to_target": 2,
                "agent.middleware_layers": [400, 300],
            },
        ),
        (
            "ddpg",
            {"noise_type": "ornstein-uhlenbeck", "noise_std": 0.5},  # a torque reaches 2
            {"exploration.sigma": 1.0, "agent.num_critics": 1},
        ),
        ("a2c", {}, {"agent.rmsprop_decay": 0.99, "agent.rmsprop_epsilon": 1e-10}),
        (
            "a2c",
            {"policy_kwargs": "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs={'eps': 0.1})"},
            {"agent.optimizer_type": "RMSProp", "agent.rmsprop_epsilon": 0.1},
        ),
        ("ddpg", {}, {"exploration.policy": "Greedy"}),
        (
            "ppo",
            {"policy_kwargs": "dict(log_std_init=-2, ortho_init=False,\n activation_fn=nn.ReLU)"},
            {
                "agent.initial_policy_std": math.exp(-2),
                "agent.weight_initializer": "uniform",
                "agent.hidden_layers_activation_function": "relu",
            },
        ),
        (
            "ppo",
            {"policy_kwargs": "dict(net_arch=[128, dict(pi=[32], vf=[32])])"},
            {
                "agent.middleware_layers": [128],
                "agent.head_layers": [32],
                "agent.use_separate_networks_per_head": False,
            },
        ),
        (
            "ppo_lstm",
            {"policy": "MlpLstmPolicy", "policy_kwargs": {"lstm_hidden_size": 8}},
            {"agent.middleware_type": "LSTM", "agent.lstm_units": 8, "batch_size": 128},
        ),
        (
            "qrdqn",
            {},
            {"agent.atoms": 200, "agent.adam_epsilon": 0.01 / 32, "clip_gradients": None},
        ),
    ],
)
def test_the_meaning_of(algorithm, entry, expected):
    check(zoo(algorithm, "Pendulum-v1", **entry), expected)


@pytest.mark.parametrize(
    "normalize",
    ["{'norm_obs': False}", "dict(norm_obs=False, norm_reward=True)", {"norm_obs": False}],
)
def test_each_form_of_normalize(normalize):
    expected = {"env.normalize_observation": False, "agent.standardize_rewards": True}
    check(zoo("ppo", normalize=normalize), expected)


@pytest.mark.parametrize(
    ("entry", "lacking"),
    [
        ({"use_sde": True, "policy_kwargs": "dict(full_std=False)"}, ["policy_kwargs.full_std"]),
        ({"use_sde": True, "policy_kwargs": "dict(use_expln=True)"}, ["policy_kwargs.use_expln"]),
        ({"use_sde": False, "sde_sample_freq": 4}, []),
        ({"target_kl": 0.01}, ["target_kl"]),
        ({"env_wrapper": "mine.FlattenObservation"}, ["env_wrapper"]),
        ({"policy": "SimbaPolicy"}, ["policy"]),
        ({"replay_buffer_class": "HerReplayBuffer"}, ["replay_buffer_class"]),
        ({"policy_kwargs": "my_kwargs()"}, ["policy_kwargs"]),
        ({"n_step": 5}, ["n_step"]),
    ],
)
def test_what_coach_lacks(entry, lacking):
    check(zoo("ppo", "Pendulum-v1", **entry), {}, lacking)


@pytest.mark.parametrize(
    ("level", "envs"),
    [
        ("LunarLander-v3", 16),
        ("LunarLanderContinuous-v3", 16),  # by its anchor
        ("CartPole-v0", 8),
        ("mine:CartPole-v1", 8),
        ("ALE/Pong-v5", 8),
        ("space_invaders", 8),
        ("Acrobot-v1", 1),
    ],
)
def test_the_level_picks_the_entry(level, envs):
    check(FILES / "ppo.yml", {"env.envs_per_worker": envs, "env.level": level}, level=level)


def test_atari_gets_its_wrapper_and_the_nature_network():
    expected = {
        "env.fire_after_reset": True,
        "env.observation_stack_size": 4,
        "env.reward_clipping_max": 1,
        "agent.embedder_layers": [[32, 8, 4], [64, 4, 2], [64, 3, 1], 512],
        "agent.head_layers": [],
        "agent.use_separate_networks_per_head": False,
        "agent.hidden_layers_activation_function": "relu",
    }
    check(FILES / "ppo.yml", expected, level="PongNoFrameskip-v4")


def test_the_config_that_the_zoo_saves_with_a_run():
    text = "!!python/object/apply:collections.OrderedDict\n- - - n_timesteps\n    - 5000.0\n"
    file = write("logs/dqn/LunarLander-v2_1/LunarLander-v2/config.yml", text)
    check(file, {"agent.type": "DQNAgent", "env.level": "LunarLander-v3", "num_env_steps": 5000})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ars", "no algorithm 'ars'. The nearest is 'ppo'"),
        ("tuned", "only the name of an RL Zoo file says"),
        ("ppo_or_sac", "says both"),
    ],
)
def test_the_files_name_must_say_the_algorithm(name, message):
    with pytest.raises(InputError, match=message):
        imported(zoo(name))


@pytest.mark.parametrize(
    "name", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1", "MountainCarContinuous-v0"]
)
def test_what_is_assumed_of_an_action_space_is_so(name):
    space, family = gymnasium.make(name).action_space, levels.family(name)
    assert isinstance(space, gymnasium.spaces.Discrete) == (family in levels.DISCRETE)
    assert family in levels.DISCRETE or space.high[0] == levels.HALF_RANGES.get(family, 1)
