"""The toolkits' settings for TRPO, TQC, CrossQ, IQN, gSDE, hindsight and other newer parts."""

import pytest

import coach
from coach.catalog import find_preset
from tests.importers.helpers import check, di_engine, rllib, zoo

HINDSIGHT = {"policy": "MultiInputPolicy", "replay_buffer_class": "HerReplayBuffer"}
TIMED = {
    "env_wrapper": "sb3_contrib.common.wrappers.TimeFeatureWrapper",
    "env_kwargs": {"max_episode_steps": 10},
}
DROQ = {"policy_delay": 20, "policy_kwargs": "dict(dropout_rate=0.01, layer_norm=True)"}


@pytest.mark.parametrize(
    ("algorithm", "entry", "expected"),
    [
        (
            "trpo",
            {"n_envs": 2, "n_steps": 512, "target_kl": 0.04, "cg_damping": 0.001},
            {
                "agent.type": "TRPOAgent",
                "agent.num_consecutive_playing_steps": 1024,
                "agent.target_kl_divergence": 0.04,
                "agent.conjugate_gradient_damping": 0.001,
                "agent.optimization_epochs": 10,
                "learning_rate": 0.001,
                "clip_gradients": None,
            },
        ),
        (
            "tqc",
            {"top_quantiles_to_drop_per_net": 5, "policy_kwargs": "dict(n_critics=1)"},
            {"agent.dropped_quantiles": 5, "agent.atoms": 25, "agent.num_critics": 1},
        ),
        (
            "crossq",
            {},
            {"agent.critic_layers": [1024, 1024], "agent.adam_beta1": 0.5, "agent.policy_delay": 3},
        ),
        (
            "crossq",  # a list is for both, and any optimizer_kwargs replace CrossQ's own
            {"policy_kwargs": "dict(net_arch=[64], optimizer_kwargs=dict(eps=0.1))"},
            {"agent.middleware_layers": [64], "agent.critic_layers": [64], "agent.adam_beta1": 0.9},
        ),
        (
            "td3",
            {"policy_kwargs": "dict(net_arch=dict(pi=[8], qf=[9]))", "qf_learning_rate": 0.01},
            {
                "agent.middleware_layers": [8],
                "agent.critic_layers": [9],
                "agent.actor_learning_rate": 0.001,
                "learning_rate": 0.01,
            },
        ),
        (
            "ppo",
            {"policy_kwargs": "dict(net_arch=dict(pi=[8], vf=[9]))"},
            {"agent.middleware_layers": [8], "agent.head_layers": [], "agent.critic_layers": [9]},
        ),
        (
            "ppo",
            {"policy_kwargs": "dict(net_arch=[7, dict(pi=[8], vf=[9])])"},
            {"agent.middleware_layers": [7], "agent.head_layers": [8], "agent.critic_layers": [9]},
        ),
        (
            "sac",
            DROQ,
            {
                "agent.critic_dropout": 0.01,
                "agent.critic_normalization": "layer",
                "agent.policy_delay": 20,
            },
        ),
        ("tqc", {"policy": "SimbaPolicy"}, {"agent.simba_blocks": True}),
        (
            "sac",
            {"use_sde": True, "use_sde_at_warmup": True},
            {"agent.state_dependent_heatup": True},
        ),
        ("dqn", HINDSIGHT, {"agent.hindsight_goals": 4, "agent.hindsight_strategy": "future"}),
        (
            "sac_her",
            HINDSIGHT | {"replay_buffer_kwargs": "dict(goal_selection_strategy='final')"},
            {"agent.type": "SACAgent", "agent.hindsight_strategy": "final"},
        ),
        (
            "her",
            {"model_class": "tqc", "n_sampled_goal": 2, "online_sampling": True},
            {"agent.type": "TQCAgent", "agent.hindsight_goals": 2},
        ),
    ],
)
def test_the_meaning_of_a_zoo_entry(algorithm, entry, expected):
    check(zoo(algorithm, "Pendulum-v1", **entry), expected)


@pytest.mark.parametrize(
    ("algorithm", "entry", "log_std", "steps"),
    [
        ("ppo", {"sde_sample_freq": 4}, 0, 4),
        ("a2c", {"sde_sample_freq": 9, "policy_kwargs": "dict(log_std_init=-2)"}, -2, 5),
        ("sac", {"train_freq": 32, "policy_kwargs": "dict(use_expln=True)"}, -3, 32),
        ("tqc", {"train_freq": [1, "episode"], "gradient_steps": -1}, -3, None),
    ],
)
def test_gsde_draws_new_noise_for_each_rollout_at_the_latest(algorithm, entry, log_std, steps):
    expected = {
        "agent.state_dependent_noise": True,
        "agent.initial_noise_log_std": log_std,
        "exploration.noise_resampling_steps": steps,
    }
    check(zoo(algorithm, "Pendulum-v1", use_sde=True, **entry), expected)


@pytest.mark.parametrize(
    ("algorithm", "entry", "lacking"),
    [
        ("trpo", {"sub_sampling_factor": 2}, "sub_sampling_factor"),
        ("trpo", {"ent_coef": 0.1}, "ent_coef"),
        ("crossq", {"tau": 0.1}, "tau"),
        ("td3", {"use_sde": True}, "use_sde"),
        ("sac", {"learning_rate": "lin_0.1", "qf_learning_rate": 0.1}, "qf_learning_rate"),
        ("her", {"model_class": "sac", "online_sampling": False}, "online_sampling"),
    ],
)
def test_what_coach_lacks_of_a_zoo_entry(algorithm, entry, lacking):
    check(zoo(algorithm, "Pendulum-v1", **entry), {}, [lacking])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "level", "entry"),
    [
        ("trpo", "Pendulum-v1", {"n_steps": 50, "use_sde": True, "n_critic_updates": 1}),
        ("a2c", "Pendulum-v1", {"n_steps": 50, "use_sde": True}),
        ("her", "coach/Reach-v0", {"model_class": "tqc", "learning_starts": 58} | TIMED),
    ],
)
def test_an_entry_trains_and_each_of_its_fields_takes_effect(algorithm, level, entry, capfd):
    critic = "qf" if algorithm == "her" else "vf"
    layers = f"dict(net_arch=dict(pi=[4], {critic}=[5]))"
    batch = {} if algorithm == "a2c" else {"batch_size": 8}
    preset = find_preset(zoo(algorithm, level, policy_kwargs=layers, **batch, **entry))
    preset.evaluation_episodes, preset.eager = 0, True
    assert coach.train(preset, steps=60, seed=0).summary["updates"] > 0
    assert "Warning" not in "".join(capfd.readouterr())


def test_the_weight_decay_of_simba_is_reported_as_left_out():
    result = check(zoo("sac", "Pendulum-v1", policy="SimbaPolicy"), {})
    assert "AdamW" in " ".join(result.report.departures)


def test_rllibs_ornstein_uhlenbeck_noise_decays():
    # σ 0.2 × base 0.1 × the whole range of 4, times the scale.
    expected = {
        "exploration.sigma": 0.08,
        "exploration.final_sigma": 0.04,
        "exploration.sigma_decay_steps": 77,
    }
    noise = {"final_scale": 0.5, "scale_timesteps": 77}
    check(rllib("DDPG", "Pendulum-v1", exploration_config=noise), expected)


def test_rllibs_sac_takes_discrete_actions_and_layers_and_rates_of_each_part():
    expected = {
        "agent.target_entropy_share": 0.98,
        "agent.temperature_learning_rate": 0.01,
        "agent.critic_layers": [9],
        "agent.middleware_layers": [256, 256],
    }
    check(rllib("SAC", alpha_lr=0.01, q_model_config={"fcnet_hiddens": [9]}), expected)


@pytest.mark.parametrize(
    ("kind", "policy", "expected"),
    [
        (
            "iqn",
            {},
            {
                "agent.type": "IQNAgent",
                "agent.atoms": 32,
                "agent.quantile_cosines": 128,
                "agent.quantile_head_units": 64,
                "agent.head_layers": [],
            },
        ),
        (
            "mdqn",
            {"entropy_tau": 0.1},
            {
                "agent.munchausen_targets": True,
                "agent.munchausen_temperature": 0.1,
                "agent.double_targets": False,
            },
        ),
        (
            "discrete_sac",
            {
                "model": {"action_shape": 2, "critic_head_hidden_size": 9},
                "learn": {"learning_rate_alpha": 0.01},
            },
            {
                "agent.target_entropy": 0,  # its own -2 is out of reach
                "agent.critic_layers": [9, 9],
                "agent.temperature_learning_rate": 0.01,
            },
        ),
        (
            "ppo",
            {"model": {"critic_head_hidden_size": 9}, "collect": {"n_sample": 64}},
            {"agent.head_layers": [64], "agent.critic_layers": [9]},
        ),
        (
            "dqn",
            {"other": {"her": {"her_strategy": "final"}}},
            {"agent.hindsight_goals": 1, "agent.hindsight_strategy": "final"},
        ),
    ],
)
def test_the_meaning_of_a_di_engine_config(kind, policy, expected):
    check(di_engine(kind, **policy), expected)


def test_di_engines_discrete_sac_also_takes_random_actions():
    file = di_engine("discrete_sac", other={"eps": {"start": 0.9, "end": 0, "decay": 5}})
    check(file, {"agent.type": "SACAgent"}, ["policy.other.eps.start"])


def test_di_engines_rnd_has_another_scale():
    after = """
main_config['reward_model'] = dict(learning_rate=0.5, batch_size=3)
create_config['reward_model'] = dict(type='rnd')
serial_pipeline_reward_model_offpolicy((main_config, create_config), seed=3)
"""
    expected = {"agent.rnd_weight": 0.01, "agent.rnd_learning_rate": 0.5, "seed": 3}
    lacking = ["reward_model.intrinsic_reward_weight", "reward_model.batch_size"]
    check(di_engine("dqn", after=after), expected, lacking)
