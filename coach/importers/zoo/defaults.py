"""What Stable-Baselines3 2.9 and the Zoo assume for keys that an entry leaves out."""

from typing import Any

from coach.importers.keys import REQUIRED

EVALUATION_PERIOD = 25_000

COMMON: dict[str, Any] = {
    "n_timesteps": REQUIRED,
    "policy": "MlpPolicy",
    "n_envs": 1,
    "gamma": 0.99,
    "normalize": False,
    "normalize.norm_obs": True,
    "normalize.norm_reward": True,
    "normalize.clip_reward": 10,
    "use_sde": False,
    "sde_sample_freq": -1,
    "policy_kwargs.use_expln": False,
    "policy_kwargs.activation_fn": "relu",
    "policy_kwargs.normalize_images": True,
    "policy_kwargs.optimizer_class": "Adam",
    "policy_kwargs.optimizer_kwargs.eps": 1e-8,
    "policy_kwargs.optimizer_kwargs.betas": (0.9, 0.999),
    "policy_kwargs.optimizer_kwargs.alpha": 0.99,
    "policy_kwargs.optimizer_kwargs.weight_decay": 0,
    "policy_kwargs.features_extractor_kwargs.features_dim": 512,
}
_ON_POLICY = {
    "policy_kwargs.net_arch": [64, 64],
    "policy_kwargs.activation_fn": "tanh",
    "policy_kwargs.ortho_init": True,
    "policy_kwargs.log_std_init": 0.0,
    "policy_kwargs.share_features_extractor": True,
    "policy_kwargs.optimizer_kwargs.eps": 1e-5,
}
_JOINT_LOSS = _ON_POLICY | {"ent_coef": 0.0, "vf_coef": 0.5, "max_grad_norm": 0.5}
_PPO = _JOINT_LOSS | {
    "learning_rate": 3e-4,
    "n_steps": 2048,
    "batch_size": 64,
    "n_epochs": 10,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "normalize_advantage": True,
}
_OFF_POLICY = {
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "batch_size": 256,
    "tau": 0.005,
    "train_freq": 1,
    "gradient_steps": 1,
    "n_steps": 1,
    "replay_buffer_kwargs.n_sampled_goal": 4,
    "replay_buffer_kwargs.goal_selection_strategy": "future",
    "policy_kwargs.share_features_extractor": False,
}
_DQN = _OFF_POLICY | {
    "learning_rate": 1e-4,
    "batch_size": 32,
    "tau": 1.0,
    "train_freq": 4,
    "target_update_interval": 10_000,
    "exploration_fraction": 0.1,
    "exploration_initial_eps": 1.0,
    "exploration_final_eps": 0.05,
    "max_grad_norm": 10,
    "policy_kwargs.net_arch": [64, 64],
}
_WITH_CRITICS = _OFF_POLICY | {"policy_kwargs.dropout_rate": 0, "policy_kwargs.layer_norm": False}
_DDPG = _WITH_CRITICS | {
    "learning_rate": 1e-3,
    "noise_std": REQUIRED,
    "policy_kwargs.net_arch": [400, 300],
    "policy_kwargs.n_critics": 1,
}
_SAC = _WITH_CRITICS | {
    "learning_rate": 3e-4,
    "ent_coef": "auto",
    "target_entropy": "auto",
    "target_update_interval": 1,
    "policy_delay": 1,
    "use_sde_at_warmup": False,
    "policy_kwargs.net_arch": [256, 256],
    "policy_kwargs.n_critics": 2,
    "policy_kwargs.log_std_init": -3,
}

BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "ppo": _PPO,
    "ppo_lstm": _PPO | {
        "n_steps": 128,
        "batch_size": 128,
        "policy_kwargs.lstm_hidden_size": 256,
        "policy_kwargs.n_lstm_layers": 1,
        "policy_kwargs.shared_lstm": False,
        "policy_kwargs.enable_critic_lstm": True,
    },
    "trpo": _ON_POLICY | {
        "learning_rate": 1e-3,
        "n_steps": 2048,
        "batch_size": 128,
        "gae_lambda": 0.95,
        "normalize_advantage": True,
        "target_kl": 0.01,
        "cg_max_steps": 15,
        "cg_damping": 0.1,
        "line_search_max_iter": 10,
        "line_search_shrinking_factor": 0.8,
        "n_critic_updates": 10,
        "sub_sampling_factor": 1,
    },
    "a2c": _JOINT_LOSS | {
        "learning_rate": 7e-4,
        "n_steps": 5,
        "gae_lambda": 1.0,
        "normalize_advantage": False,
        "use_rms_prop": True,
        "rms_prop_eps": 1e-5,
    },
    "dqn": _DQN,
    "qrdqn": _DQN | {
        "learning_rate": 5e-5,
        "exploration_fraction": 0.005,
        "exploration_final_eps": 0.01,
        "max_grad_norm": None,
        "policy_kwargs.n_quantiles": 200,
    },
    "ddpg": _DDPG,
    "td3": _DDPG | {
        "policy_delay": 2,
        "target_policy_noise": 0.2,
        "target_noise_clip": 0.5,
        "policy_kwargs.n_critics": 2,
    },
    "sac": _SAC,
    "tqc": _SAC | {"top_quantiles_to_drop_per_net": 2, "policy_kwargs.n_quantiles": 25},
    "crossq": _SAC | {
        "learning_rate": 1e-3,
        "policy_delay": 3,
        "policy_kwargs.net_arch.qf": [1024, 1024],
        "policy_kwargs.batch_norm": True,
        "policy_kwargs.batch_norm_momentum": 0.01,
        "policy_kwargs.batch_norm_eps": 0.001,
        "policy_kwargs.renorm_warmup_steps": 100_000,
    },
}  # fmt: skip

HARMLESS = {
    "Coach keeps its own logs": "verbose tensorboard_log stats_window_size monitor_kwargs",
    "Coach picks the device": "device",
    "Coach always stores a frame once": "optimize_memory_usage",
}
UNSUPPORTED = {
    "Coach runs no code from the file": "callback policy_kwargs.features_extractor_class",
    "Coach has its own replay": "replay_buffer_class replay_buffer_kwargs",
}
