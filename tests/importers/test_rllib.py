"""Tune's experiments mean what they mean to RLlib, by old names and new."""

import pytest

from coach.errors import InputError
from tests.importers.helpers import check, fields, imported, rllib, write


def test_old_and_new_names_give_one_preset():
    old = rllib(
        "PPO",
        stop={"timesteps_total": 9000, "episode_reward_mean": 150},
        **{"num_workers": 3, "num_envs_per_worker": 2, "sample_batch_size": 100, "lambda": 0.9},
        **{"train_batch_size": 1200, "sgd_minibatch_size": 60, "num_sgd_iter": 4},
        vf_share_layers=True,
    )
    expected = {
        "env.envs_per_worker": 6,
        "agent.num_consecutive_playing_steps": 1200,
        "agent.use_separate_networks_per_head": False,
        "num_env_steps": 9000,
        "stop_at_return": 150,
    }
    by_old_names = check(old, expected)
    new = rllib(
        "PPO",
        stop={"num_env_steps_sampled_lifetime": 9000, "env_runners/episode_return_mean": 150},
        **{"num_env_runners": 3, "num_envs_per_env_runner": 2, "lambda_": 0.9, "num_epochs": 4},
        **{"train_batch_size_per_learner": 1200, "minibatch_size": 60},
        model={"vf_share_layers": True},
    )
    assert fields(imported(new).preset) == fields(by_old_names.preset)


@pytest.mark.parametrize(
    ("run", "config", "expected"),
    [
        (
            "PPO",
            {},
            {
                "env.envs_per_worker": 2,
                "learning_rate": 5e-5,
                "agent.optimization_epochs": 30,
                "agent.gae_lambda": 1,
                "agent.clip_likelihood_ratio_using_epsilon": 0.3,
                "agent.use_kl_regularization": True,
                "agent.initial_kl_coefficient": 0.2,
                "agent.high_kl_penalty_coefficient": 0,
                "agent.middleware_layers": [256, 256],
            },
        ),
        (
            "PPO",
            {"lr": 1, "lr_schedule": [[0, 0.0005], [20_000, 1e-12]], "horizon": 50},
            {
                "learning_rate": 0.0005,
                "final_learning_rate": 1e-12,
                "schedule_steps": 20_000,
                "env.arguments": {"max_episode_steps": 50},
            },
        ),
        # 200 steps take four rounds of 3 × 20.
        ("A2C", {"num_workers": 3}, {"agent.num_steps_between_gradient_updates": 80}),
        ("A3C", {}, {"agent.loss_weights": [0.25, 1], "agent.policy_lag_clip": None}),
        ("IMPALA", {}, {"agent.use_vtrace": True, "agent.apply_gradients_every_x_episodes": 10}),
        ("PG", {}, {"agent.policy_gradient_rescaler": "FUTURE_RETURN", "learning_rate": 4e-4}),
        ("SimpleQ", {}, {"agent.dueling": False, "agent.prioritized_replay": False}),
        (
            "DQN",
            {"train_batch_size": 64},
            {
                "batch_size": 64,
                "agent.num_consecutive_playing_steps": 4,
                "agent.double_targets": True,
                "agent.dueling": True,
                "agent.prioritized_replay": True,
            },
        ),
        (
            "DQN",
            {"schedule_max_timesteps": 50_000, "exploration_fraction": 0.1, "learning_starts": 0},
            {"exploration.epsilon_decay_steps": 5000},
        ),
        (
            "DQN",
            {"num_atoms": 11, "replay_buffer_config": {"type": "ReplayBuffer", "capacity": 99}},
            {
                "agent.type": "CategoricalDQNAgent",
                "agent.prioritized_replay": False,
                "agent.num_transitions_in_experience_replay": 99,
            },
        ),
        # 16 steps replayed for each of 4 played are two minibatches of 32.
        ("DQN", {"training_intensity": 16}, {"agent.num_consecutive_training_steps": 2}),
    ],
)
def test_the_meaning_of(run, config, expected):
    check(rllib(run, **config), expected)


@pytest.mark.parametrize(
    ("run", "config", "expected"),
    [
        ("TD3", {}, {"agent.policy_delay": 2, "num_heatup_steps": 10_000, "batch_size": 100}),
        (
            "SAC",
            {"optimization": {"critic_learning_rate": 0.01}, "no_done_at_end": True},
            {"learning_rate": 0.01, "agent.actor_learning_rate": 3e-4},
        ),
        # σ 0.2 × base 0.1 × the whole range of 4.
        ("DDPG", {"exploration_config": {"final_scale": 1}}, {"exploration.sigma": 0.08}),
    ],
)
def test_the_meaning_with_continuous_actions(run, config, expected):
    check(rllib(run, "Pendulum-v0", **config), expected | {"env.level": "Pendulum-v1"})


def test_an_iteration_is_at_least_so_many_steps():
    file = rllib("DQN", stop={"training_iteration": 3}, evaluation_interval=2)
    check(file, {"num_env_steps": 3000, "evaluate_every_x_steps": 2000})


def test_atari_gets_deepminds_wrappers_and_its_arguments():
    arguments = {"frameskip": 1, "repeat_action_probability": 0.0}
    expected = {
        "env.arguments": arguments,
        "env.reward_clipping_max": 1,
        "env.desired_observation_width": 42,
        "agent.embedder_layers": [[16, 4, 2], [32, 4, 2], 256],
    }
    check(rllib("PPO", "ALE/Pong-v5", env_config=arguments, model={"dim": 42}), expected)


@pytest.mark.parametrize(
    ("config", "lacking"),
    [
        ({"lr_schedule": [[0, 0.1], [5, 0.2], [9, 0.0]]}, "lr_schedule"),
        ({"model": {"custom_model": "mine"}}, "model.custom_model"),
        ({"model": {"fcnet_weights_initializer": "zeros"}}, "model.fcnet_weights_initializer"),
        ({"multiagent": {"policies": ["a", "b"]}}, "multiagent.policies"),
        ({"no_done_at_end": True}, "no_done_at_end"),
        ({"clip_rewards": True}, "clip_rewards"),
    ],
)
def test_what_coach_lacks(config, lacking):
    check(rllib("PPO", **config), {}, [lacking])


def test_cloning_needs_a_dataset_of_coachs():
    file = rllib("BC", stop={"timesteps_total": 20_000}, input="expert.json")
    expected = {"agent.load_memory_from_file_path": "datasets/cartpole", "num_env_steps": 10}
    check(file, expected, ["input"])


GRID = """\
first:
  run: PPO
  env: {grid_search: [CartPole-v1, Acrobot-v1]}
  config:
    lr: {grid_search: [0.1, 0.2]}
second: {run: DQN, env: MountainCar-v0}
"""


def test_a_grid_is_listed():
    with pytest.raises(InputError, match="has 5 experiments") as error:
        imported(write("grid.yaml", GRID))
    assert "\n   4  first: env='Acrobot-v1', lr=0.2\n   5  second" in str(error.value)


def test_a_name_a_number_or_a_level_chooses():
    write("grid.yaml", GRID)
    check("grid.yaml:second", {"agent.type": "DQNAgent"})
    check("grid.yaml:4", {"env.level": "Acrobot-v1", "learning_rate": 0.2})
    with pytest.raises(InputError, match=r"has 2 experiments(.|\n)*   3  first"):
        imported("grid.yaml", "Acrobot-v1")
    with pytest.raises(InputError, match="Did you mean 'second'"):
        imported("grid.yaml:secnod")


def test_a_trials_own_file_takes_the_algorithm_from_its_folder():
    file = write("04_TD3_Ant-v2_2020/config.yaml", "env: Ant-v2\nlearning_starts: 20000\n")
    check(file, {"agent.type": "TD3Agent", "env.level": "Ant-v4", "num_heatup_steps": 20_000})


@pytest.mark.parametrize(("run", "near"), [("APEX", "DQN"), ("IQL", "CQL"), ("APPO", "PPO")])
def test_another_algorithm_is_refused_with_the_nearest(run, near):
    with pytest.raises(
        InputError, match=f"line 4: .* no algorithm '{run}'. The nearest is '{near}'"
    ):
        imported(rllib(run))
