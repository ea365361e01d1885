"""What DI-engine 0.5 assumes for keys that a config leaves out, and the keys that do nothing."""

from typing import Any

from coach.importers.keys import REQUIRED

NEVER = 10**9
"""From here up, a budget or an aim stands for none."""


def _at(prefix: str, **values: Any) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def _learn(**values: Any) -> dict[str, Any]:
    return _at("policy.learn", **values)


def _collect(**values: Any) -> dict[str, Any]:
    return _at("policy.collect", **values)


def _model(**values: Any) -> dict[str, Any]:
    return _at("policy.model", **values)


COMMON: dict[str, Any] = {
    "create_config.policy.type": REQUIRED,
    **_at("__main__", seed=0, max_env_step=10**10, max_train_iter=10**10),
    **_at("env", collector_env_num=1, n_evaluator_episode=4, stop_value=10**10, frame_stack=4),
    **_at("env", act_scale=True, rew_clip=False, control_level=True, start_level=0, num_levels=0),
    **_at("env", delay_reward_step=0),
    **_at("policy", action_space="discrete", priority=False, priority_IS_weight=False),
    **_at("policy", random_collect_size=0, multi_agent=False),
    **_at("policy.eval.evaluator", eval_freq=1000),
    **_learn(batch_size=64, learning_rate=1e-3, ignore_done=False),
    **_collect(n_sample=REQUIRED, n_episode=REQUIRED, unroll_len=1),
    **_model(encoder_hidden_size_list=[128, 128, 64], activation="relu", head_layer_num=1),
    **_model(actor_head_hidden_size=64, actor_head_layer_num=1),
    **_model(critic_head_hidden_size=64, critic_head_layer_num=1),
    **_model(share_encoder=True, sigma_type="independent", impala_cnn_encoder=False),
    **_at("reward_model", intrinsic_reward_type="add", intrinsic_reward_weight=0.01),
    **_at("reward_model", learning_rate=1e-3, hidden_size_list=[64, 64, 128]),
    **_at("policy.other.her", her_strategy="future", her_replay_k=1),
}

_REPLAY = _at("policy.other.replay_buffer", alpha=0.6, beta=0.4, anneal_step=100_000)
_DQN = {
    **_REPLAY,
    **_at("policy", discount_factor=0.97, nstep=1),
    **_learn(update_per_collect=3, target_update_freq=100),
    **_collect(n_sample=8),
    **_at("policy.other.eps", type="exp", start=0.95, end=0.1, decay=10_000),
    **_at("policy.other.replay_buffer", replay_buffer_size=10_000),
}
_C51 = _DQN | _model(v_min=-10, v_max=10, n_atom=51)
_PPO = {
    **_learn(epoch_per_collect=10, learning_rate=3e-4, entropy_weight=0.0, clip_ratio=0.2),
    **_learn(ppo_param_init=True, grad_clip_type="clip_norm", grad_clip_value=0.5),
    **_collect(discount_factor=0.99),
}
_CONTINUOUS = {
    **_REPLAY,
    **_learn(update_per_collect=1, batch_size=256, target_theta=0.005, discount_factor=0.99),
}
_DDPG = {
    **_CONTINUOUS,
    **_at("policy", random_collect_size=25_000, reward_batch_norm=False, action_space="continuous"),
    **_learn(learning_rate_actor=1e-3, learning_rate_critic=1e-3, actor_update_freq=1),
    **_learn(noise=False, noise_sigma=0.2),
    **_at("policy.learn.noise_range", min=-0.5, max=0.5),
    **_collect(noise_sigma=0.1),
    **_model(twin_critic=False, action_space="regression"),
    **_at("policy.other.replay_buffer", replay_buffer_size=100_000),
}

_SAC = {
    **_CONTINUOUS,
    **_at("policy", random_collect_size=10_000),
    **_learn(learning_rate_q=3e-4, learning_rate_policy=3e-4, learning_rate_alpha=3e-4),
    **_learn(alpha=0.2, auto_alpha=True, log_space=True, init_w=3e-3),
    **_collect(n_sample=1),
    **_model(twin_critic=True),
    **_at("policy.other.replay_buffer", replay_buffer_size=1_000_000),
}

BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "dqn": _DQN | _model(dueling=True),
    "mdqn": {
        **_DQN,
        **_at("policy", entropy_tau=0.03, m_alpha=0.9),
        **_collect(n_sample=4),
        **_model(dueling=True),
    },
    "iqn": _DQN | _learn(kappa=1.0) | _model(num_quantiles=32, quantile_embedding_size=128),
    "c51": _C51,
    "qrdqn": _DQN | _model(num_quantiles=32),
    "rainbow": {
        **_C51,
        **_at("policy", priority=True, priority_IS_weight=True, discount_factor=0.99, nstep=3),
        **_learn(update_per_collect=1, batch_size=32),
        **_at("policy.other.eps", start=0.05, end=0.05, decay=100_000),
        **_at("policy.other.replay_buffer", replay_buffer_size=100_000),
    },
    "a2c": {
        **_learn(betas=(0.9, 0.999), eps=1e-8, grad_norm=0.5),
        **_learn(value_weight=0.5, entropy_weight=0.01, adv_norm=False),
        **_collect(discount_factor=0.9, gae_lambda=0.95),
    },
    "impala": {
        **_at("policy", unroll_len=32),
        **_learn(update_per_collect=4, batch_size=16, learning_rate=5e-4, optim="adam"),
        **_learn(value_weight=0.5, entropy_weight=1e-4, discount_factor=0.99, lambda_=0.95),
        **_learn(rho_clip_ratio=1.0, c_clip_ratio=1.0, rho_pg_clip_ratio=1.0, clip_value=0.5),
    },
    "pg": {
        **_at("policy", deterministic_eval=True),
        **_learn(entropy_weight=0.01, grad_norm=5),
        **_collect(discount_factor=0.99),
    },
    "ppo": {
        **_PPO,
        **_at("policy", recompute_adv=True, nstep_return=False),
        **_learn(value_weight=0.5, adv_norm=True, value_norm=True),
        **_collect(gae_lambda=0.95),
    },
    "ppo_pg": _PPO,
    "ppg": {
        **_learn(actor_epoch_per_collect=1, critic_epoch_per_collect=1),
        **_learn(value_weight=0.5, entropy_weight=0.01, clip_ratio=0.2),
        **_learn(value_norm=False, adv_norm=False, aux_freq=8, aux_train_epoch=6, aux_bc_weight=1),
        **_collect(discount_factor=0.99, gae_lambda=0.95),
        **_model(actor_head_layer_num=2),
    },
    "ddpg": _DDPG,
    "td3": _DDPG | _learn(actor_update_freq=2, noise=True) | _model(twin_critic=True),
    "sac": {
        **_SAC,
        **_at("policy", action_space="continuous"),
        **_model(action_space="reparameterization"),
    },
    "discrete_sac": _SAC | _model(action_space=None),
    "bc": {
        **_at("policy", continuous=False),
        **_learn(batch_size=32, learning_rate=1e-5, optimizer="SGD", weight_decay=1e-4),
        **_learn(lr_decay=False, ce_label_smooth=False),
        **_model(dueling=True),
    },
}
BY_ALGORITHM |= {
    "cql": {
        **BY_ALGORITHM["sac"],
        **_learn(min_q_weight=1.0, num_actions=10, with_lagrange=False, with_q_entropy=False),
    },
    "iql": {
        **BY_ALGORITHM["sac"],
        **_learn(tau=0.7, auto_alpha=False),
        **_model(actor_head_hidden_size=256, critic_head_hidden_size=256),
    },
    "td3_bc": BY_ALGORITHM["td3"] | _learn(alpha=2.5) | _collect(n_sample=1),
}

DEAD = {
    "this algorithm does not read it": """
        policy.discount_factor policy.learn.discount_factor policy.collect.discount_factor
        policy.collect.gae_lambda policy.nstep policy.priority policy.priority_IS_weight
        policy.random_collect_size policy.recompute_adv policy.continuous policy.action_space
        policy.learn.update_per_collect policy.learn.epoch_per_collect policy.learn.adv_norm
        policy.learn.value_norm policy.learn.value_weight policy.learn.alpha
        policy.learn.target_theta policy.learn.grad_clip_type policy.learn.grad_clip_value
        policy.collect.env_num policy.eval.env_num policy.other.eps policy.other.replay_buffer
        create_config.replay_buffer""",
    "DI-engine 0.5 does not read it": """
        policy.learn.reparameterization policy.learn.value_network policy.learn.kappa
        policy.learn.iqn policy.collect.collector_env_num env.exp_name env.is_train""",
    "create_config and the pipeline decide that": "policy.type policy.on_policy env.type",
    "only other pipelines read it": """
        policy.load_path policy.collect.model_path policy.collect.save_path policy.collect.data_type
        policy.collect.state_dict_path policy.collect.collect_count policy.collect.collector_logit
        policy.collect.expert_data_path policy.learn.learner.load_path""",
    "it only names a class": "*.cfg_type *.import_names",
    "the pipeline's seed replaces it": "seed",
}
HARMLESS = {
    "-e and -ep name the run's folder": "exp_name",
    "Coach uses a GPU where there is one": "policy.cuda policy*.multi_gpu policy.bp_update_sync",
    "-n starts worker processes": "env.manager create_config.env_manager",
    "Coach keeps its own logs, films and checkpoints": """
        env.replay_path* env.save_replay* wandb_logger policy.eval.evaluator
        policy.learn.learner.hook.log_* policy.learn.learner.hook.save_*
        policy.learn.learner.log_policy policy.learn.learner.dataloader
        policy.learn.learner.train_iterations policy.collect.collector.collect_print_freq""",
    "--resume goes on with a run": "policy.learn.resume_training",
    "Coach has its own way to pass data": """
        policy.transition_with_policy_data policy.traj_len_inf policy.other.commander
        policy.collect.collector.deepcopy_obs policy.collect.collector.transform_obs
        policy.collect.collector.type""",
    "Coach seeds each episode anew": "__main__.dynamic_seed",
}
UNSUPPORTED = {
    "Coach's only reward model is RND, which has no such setting": """
        reward_model create_config.reward_model""",
    "Coach draws levels evenly": "level_replay",
}
