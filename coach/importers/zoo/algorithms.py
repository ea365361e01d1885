"""The algorithms of Stable-Baselines3 and its contrib package, with SBX's further keys."""

from collections.abc import Callable
from typing import Annotated

from coach import parameters
from coach.importers import common_settings
from coach.importers.levels import half_range, is_discrete
from coach.importers.translation import Translation
from coach.importers.yaml_reader import parse_scalar
from coach.importers.zoo import networks
from coach.importers.zoo.replay import read_replay
from coach.importers.zoo.sde import read_sde
from coach.parameters import Atari, OutputTypes
from coach.parameters.kinds import Count, Fraction, NonNegative, OneOf, Positive, Range


def ppo(t: Translation) -> None:
    t.agent = parameters.ClippedPPO
    t.fix(common_settings.PLAIN_PPO | {"agent.standardize_advantages": False})
    _on_policy(t)
    _joint_loss(t)
    networks.optimizer(t)
    _rollout(t)
    t.copy({
        "n_epochs": "agent.optimization_epochs",
        "normalize_advantage": "agent.standardize_minibatch_advantages",
    })  # fmt: skip
    _schedule(
        t, "clip_range", "agent.clip_likelihood_ratio_using_epsilon", "agent.final_clip_epsilon"
    )
    if (clip := t.raw("clip_range_vf")) is None or (isinstance(clip, int | float) and clip < 0):
        t.mapped("clip_range_vf", "the value is not clipped")
    elif isinstance(clip, str):
        t.unsupported("clip_range_vf", "Coach's value clip has no schedule")
    else:
        t.copy({"clip_range_vf": "agent.value_clip_range"})
        t.depart("A value that moves away from its target is pulled back, even beyond the clip.")
    t.only("target_kl", None, "Coach runs every epoch, whatever the KL")


def ppo_lstm(t: Translation) -> None:
    ppo(t)
    networks.add_lstm(t)


def trpo(t: Translation) -> None:
    t.agent = parameters.TRPO
    _on_policy(t)
    networks.optimizer(t)
    _rollout(t)
    t.copy({
        "target_kl": "agent.target_kl_divergence",
        "cg_max_steps": "agent.conjugate_gradient_steps",
        "cg_damping": "agent.conjugate_gradient_damping",
        "line_search_max_iter": "agent.line_search_steps",
        "line_search_shrinking_factor": "agent.line_search_factor",
        "n_critic_updates": "agent.optimization_epochs",
        "normalize_advantage": "agent.standardize_advantages",
    })  # fmt: skip
    t.only("sub_sampling_factor", 1, "the policy's step uses the whole rollout")


def a2c(t: Translation) -> None:
    t.agent = parameters.A2C
    normalizes = t.fields["agent.standardize_rewards"]
    common_settings.textbook_actor_critic(t)
    t.fix({
        "agent.standardize_rewards": normalizes,
        "agent.policy_gradient_rescaler": "GAE",
        "agent.estimate_value_using_gae": True,
    })  # fmt: skip
    common_settings.set_heads(t, OutputTypes.V, OutputTypes.PPO)
    _on_policy(t)
    _joint_loss(t)
    networks.optimizer(t, rms_prop=t.get("use_rms_prop", bool))
    t.mapped("use_rms_prop", "it chooses the optimizer")
    t.dead("rms_prop_eps", "another optimizer is chosen")
    t.copy({
        "n_steps": "agent.num_steps_between_gradient_updates",
        "normalize_advantage": "agent.standardize_advantages",
    })  # fmt: skip
    if t.fields["agent.standardize_advantages"]:
        t.set("agent.min_advantage_std", 0)


def _on_policy(t: Translation) -> None:
    if not is_discrete(t):
        t.exploration = parameters.EntropyExploration
    if t.env is Atari:  # as the Zoo evaluates there
        t.set("exploration.evaluation_policy", "Categorical")
    _schedule(t, "learning_rate", "learning_rate", "final_learning_rate")
    t.copy({"gae_lambda": "agent.gae_lambda"})
    networks.actor_and_critic(t)
    if not read_sde(t, "n_steps", t.get("n_steps", Count)):
        networks.initial_std(t)


def _joint_loss(t: Translation) -> None:
    """One optimizer trains the policy and the critic."""
    t.copy({"ent_coef": "agent.beta_entropy", "max_grad_norm": "clip_gradients"})
    t.set("agent.loss_weights", [t.get("vf_coef", NonNegative), 1.0], "vf_coef")


def _rollout(t: Translation) -> None:
    rollout = t.get("n_steps", Count) * t.get("n_envs", Count)
    t.set("agent.num_consecutive_playing_steps", rollout, "n_steps", "n_envs")
    t.copy({"batch_size": "batch_size"})


def dqn(t: Translation) -> None:
    t.agent = parameters.DQN
    t.set("agent.replace_mse_with_huber_loss", True)
    _q_learning(t)


def qrdqn(t: Translation) -> None:
    t.agent = parameters.QuantileRegressionDQN
    t.copy({"policy_kwargs.n_quantiles": "agent.atoms"})
    if "policy_kwargs.optimizer_class" not in t:
        t.defaults["policy_kwargs.optimizer_kwargs.eps"] = 0.01 / t.get("batch_size", Count)
    _q_learning(t)


def _q_learning(t: Translation) -> None:
    t.exploration = parameters.EGreedyExploration
    _off_policy(t)
    networks.q_network(t)
    t.copy({
        "target_update_interval": "agent.num_steps_between_copying_online_weights_to_target",
        "tau": "agent.rate_for_copying_weights_to_target",
        "max_grad_norm": "clip_gradients",
    })  # fmt: skip
    keys = "exploration_initial_eps", "exploration_final_eps", "exploration_fraction"
    first, last = (t.get(key, Fraction) for key in keys[:2])
    steps = t.get(keys[2], Annotated[float, Range(0, 1000)]) * t.fields["num_env_steps"]
    common_settings.decay_epsilon(t, first, last, steps, *keys)
    if t.env is Atari:
        t.fix({"exploration.evaluation_policy": "EGreedy", "exploration.evaluation_epsilon": last})


def ddpg(t: Translation) -> None:
    t.agent = parameters.DDPG
    _deterministic(t, delay=1)


def td3(t: Translation) -> None:
    t.agent = parameters.TD3
    t.copy({
        "policy_delay": "agent.policy_delay",
        "target_policy_noise": "agent.target_policy_noise",
        "target_noise_clip": "agent.target_policy_noise_clip",
    })  # fmt: skip
    _deterministic(t, delay=t.fields["agent.policy_delay"])


def _deterministic(t: Translation, delay: int) -> None:
    _actor_and_critics(t)
    t.only("use_sde", False, "this algorithm has no gSDE")
    common_settings.set_target_update(t, delay, t.get("tau", Fraction), "tau")
    noise = t.get("noise_type", Annotated[str, OneOf("normal", "ornstein-uhlenbeck")] | None)
    if noise is None:
        t.exploration = parameters.ExplorationParameters
        t.set("exploration.policy", "Greedy", "noise_type")
        t.dead("noise_std", "there is no noise_type")
    elif noise == "normal":
        t.exploration = parameters.AdditiveNoiseExploration
        common_settings.add_noise(t, t.get("noise_std", NonNegative), "noise_type", "noise_std")
    else:
        t.exploration = parameters.OUExploration
        sigma = t.get("noise_std", NonNegative) * half_range(t)
        t.set("exploration.sigma", sigma, "noise_type", "noise_std")


def sac(t: Translation) -> None:
    t.agent = parameters.SAC
    _soft_actor_critic(t)
    interval = t.get("target_update_interval", Count)
    common_settings.set_target_update(
        t, interval, t.get("tau", Fraction), "target_update_interval", "tau"
    )


def tqc(t: Translation) -> None:
    sac(t)
    t.agent = parameters.TQC
    t.copy({
        "policy_kwargs.n_quantiles": "agent.atoms",
        "top_quantiles_to_drop_per_net": "agent.dropped_quantiles",
    })  # fmt: skip


def crossq(t: Translation) -> None:
    t.agent = parameters.CrossQ
    if not t.under("policy_kwargs.optimizer_kwargs"):
        t.defaults["policy_kwargs.optimizer_kwargs.betas"] = (0.5, 0.999)
    _soft_actor_critic(t)
    networks.batch_renormalization(t)


def _soft_actor_critic(t: Translation) -> None:
    t.exploration = parameters.EntropyExploration
    _actor_and_critics(t)
    t.copy({"policy_delay": "agent.policy_delay"})
    count, unit = _train_frequency(t)
    if read_sde(t, "train_freq", count if unit == "step" else None):
        t.copy({"use_sde_at_warmup": "agent.state_dependent_heatup"})
    t.dead("policy_kwargs.log_std_init", "use_sde is off")
    _temperature(t)


def _temperature(t: Translation) -> None:
    weight = t.raw("ent_coef")
    learns = isinstance(weight, str) and weight.startswith("auto")
    t.set("agent.learn_temperature", learns, "ent_coef")
    if not learns:
        t.copy({"ent_coef": "agent.initial_entropy_temperature"})
        t.dead("target_entropy", "ent_coef is fixed")
        return
    t.set(
        "agent.initial_entropy_temperature",
        parse_scalar(weight.partition("_")[2] or "1"),
        "ent_coef",
    )
    aim = None if t.raw("target_entropy") == "auto" else t.get("target_entropy", float)
    t.set("agent.target_entropy", aim, "target_entropy")


def _actor_and_critics(t: Translation) -> None:
    _off_policy(t)
    networks.actor_and_q_networks(t)
    if critic_rate := t.get("qf_learning_rate", Positive | None):
        if "final_learning_rate" in t.fields:
            t.unsupported("qf_learning_rate", "the critics' rate falls as the actor's does")
        t.set("agent.actor_learning_rate", t.fields["learning_rate"], "learning_rate")
        t.set("learning_rate", critic_rate, "qf_learning_rate")


def _off_policy(t: Translation) -> None:
    _schedule(t, "learning_rate", "learning_rate", "final_learning_rate")
    networks.optimizer(t)
    t.copy({
        "batch_size": "batch_size",
        "buffer_size": "agent.num_transitions_in_experience_replay",
        "learning_starts": "num_heatup_steps",
    })  # fmt: skip
    common_settings.set_n_step(t, "n_steps")
    read_replay(t)

    count, unit = _train_frequency(t)
    updates = t.get("gradient_steps", Annotated[int, Range(-1)])
    if unit == "episode" and updates < 0:
        t.depart("Each step's update follows it at once, not at the end of the episode.")
    elif unit == "episode":
        t.unsupported("train_freq", "Coach counts steps: it makes one update for each")
    steps = t.fields["env.envs_per_worker"] * (count if unit == "step" else 1)
    updates = steps if updates < 0 or unit == "episode" else updates
    t.set("agent.num_consecutive_playing_steps", steps, "train_freq", "n_envs")
    t.set("agent.num_consecutive_training_steps", updates, "gradient_steps")


def _train_frequency(t: Translation) -> tuple[int, str]:
    """How many steps or episodes each environment plays between two rounds of updates."""
    period = t.get("train_freq", Count | tuple[Count, Annotated[str, OneOf("step", "episode")]])
    return period if isinstance(period, tuple) else (period, "step")


def _schedule(t: Translation, key: str, field: str, final: str) -> None:
    """A number, or `lin_0.001`, which falls to 0 over the run."""
    if isinstance(value := t.raw(key), str) and value.startswith("lin_"):
        t.set(field, parse_scalar(value.removeprefix("lin_")), key)
        t.set(final, 0, key)
    else:
        t.copy({key: field})


ALGORITHMS: dict[str, Callable[[Translation], None]] = {
    each.__name__: each
    for each in (ppo, ppo_lstm, trpo, a2c, dqn, qrdqn, ddpg, td3, sac, tqc, crossq)
}
