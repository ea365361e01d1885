"""RLlib's algorithms that learn from a replay or a dataset."""

from typing import Annotated

from coach import parameters
from coach.importers import common_settings
from coach.importers.common_settings import LayerSizes
from coach.importers.levels import half_range, has_images, is_discrete
from coach.importers.rllib import learner
from coach.importers.translation import Translation
from coach.parameters import OutputTypes
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive

_NOISE = "exploration_config."
_FOR_PLAYING = (
    *("buffer_size", "learning_starts", "rollout_fragment_length", "training_intensity"),
    *("prioritized_replay", "replay_buffer_config"),
)
_Noise = Annotated[str, OneOf("GaussianNoise", "OrnsteinUhlenbeckNoise")]


def simple_q(t: Translation) -> None:
    t.agent, t.exploration = parameters.DQN, parameters.EGreedyExploration
    learner.read_model(t)
    learner.scheduled(t, "lr", "learning_rate", "final_learning_rate")
    _plays(t)
    _replay(t)
    t.copy({"adam_epsilon": "agent.adam_epsilon"})
    huber = t.get("td_error_loss_fn", Annotated[str, OneOf("huber", "mse")]) == "huber"
    t.set("agent.replace_mse_with_huber_loss", huber, "td_error_loss_fn")
    _epsilon(t)


def dqn(t: Translation) -> None:
    simple_q(t)
    t.copy({"double_q": "agent.double_targets", "noisy": "agent.noisy_layers"})
    t.copy({"dueling": "agent.dueling"})
    hidden = t.get("hiddens", LayerSizes)
    if t.fields["agent.dueling"] and hidden:
        t.set("agent.dueling_units", hidden.pop(), "hiddens")
        if hidden:
            t.unsupported("hiddens", "the two towers share all layers but their last")
    elif t.fields["agent.dueling"]:
        t.unsupported("hiddens", "each of Coach's two towers has a hidden layer")
    t.set("agent.head_layers", hidden, "hiddens")
    if t.fields["agent.hidden_layers_activation_function"] != "relu":
        t.depart("The head's hidden layers have the model's activation, not ReLU.")
    if t.fields["agent.noisy_layers"]:
        t.only("sigma0", 0.5, "Coach's noise starts at 0.5")
    if t.get("num_atoms", Count) > 1:
        t.agent = parameters.CategoricalDQN
        t.fields.pop("agent.replace_mse_with_huber_loss")
        t.copy({"num_atoms": "agent.atoms", "v_min": "agent.v_min", "v_max": "agent.v_max"})
    t.mapped("num_atoms", f"the agent is {t.agent.__name__}")


def _epsilon(t: Translation) -> None:
    t.only(_NOISE + "type", "EpsilonGreedy", "Coach explores ε-greedily here")
    if points := t.get("epsilon", learner.SchedulePoints | None):
        common_settings.decay_epsilon(t, points[0][1], points[-1][1], points[-1][0], "epsilon")
        if len(points) > 2 or points[0][0]:
            t.unsupported("epsilon", "ε moves in a straight line from the first value to the last")
        return
    keys = [_NOISE + "initial_epsilon", _NOISE + "final_epsilon"]
    first, last = (t.get(key, Fraction) for key in keys)
    steps, more = _steps(t, _NOISE + "epsilon_timesteps", "exploration_fraction")
    common_settings.decay_epsilon(t, first, last, steps, *keys, *more)


def _steps(t: Translation, key: str, share: str) -> tuple[int, list[str]]:
    """A number of steps, which early RLlib gave as a share of `schedule_max_timesteps`."""
    if key in t or not (share in t or "schedule_max_timesteps" in t):
        return t.get(key, Natural), [key]
    steps = t.get(share, Fraction) * t.get("schedule_max_timesteps", Natural)
    return round(steps), [share, "schedule_max_timesteps"]


def ddpg(t: Translation) -> None:
    t.agent = parameters.DDPG
    _plays(t)
    _continuous(t, "{}_hiddens", "{}_hidden_activation", actor="actor", critic="critic")
    t.copy({
        "policy_delay": "agent.policy_delay",
        "use_huber": "agent.replace_mse_with_huber_loss",
        "l2_reg": "agent.l2_regularization",
    })  # fmt: skip
    if t.fields["agent.replace_mse_with_huber_loss"]:
        t.only("huber_threshold", 1, "Coach's is 1")
    t.set("agent.target_policy_noise", 0)
    if t.get("smooth_target_policy", bool):
        t.copy({"target_noise": "agent.target_policy_noise"})
        t.copy({"target_noise_clip": "agent.target_policy_noise_clip"})
    t.mapped("smooth_target_policy", "agent.target_policy_noise")
    _action_noise(t)


def td3(t: Translation) -> None:
    ddpg(t)
    t.agent = parameters.TD3


def _action_noise(t: Translation) -> None:
    random = t.get(_NOISE + "random_timesteps", Natural)
    t.set(
        "num_heatup_steps", max(random, t.fields["num_heatup_steps"]), _NOISE + "random_timesteps"
    )
    scales = [_NOISE + "initial_scale", _NOISE + "final_scale"]
    first, last = (t.get(key, NonNegative) for key in scales)
    steps = t.get(period := _NOISE + "scale_timesteps", Natural)
    if t.get(_NOISE + "type", _Noise) == "GaussianNoise":
        t.exploration = parameters.AdditiveNoiseExploration
        std = t.get(_NOISE + "stddev", NonNegative)
        common_settings.add_noise(t, std * first, _NOISE + "type", _NOISE + "stddev", scales[0])
        t.set("exploration.final_noise_variance_percentage", std * last / 2, scales[1])
        t.set("exploration.noise_variance_decay_steps", steps, period)
        return
    t.exploration = parameters.OUExploration
    t.copy({_NOISE + "ou_theta": "exploration.theta"})
    t.set("exploration.dt", 1.0, _NOISE + "type")
    keys = [_NOISE + "ou_sigma", _NOISE + "ou_base_scale"]
    sigma = t.get(keys[0], NonNegative) * t.get(keys[1], NonNegative) * 2 * half_range(t)
    t.set("exploration.sigma", float(f"{sigma * first:.6g}"), *keys, *scales, period)
    if first != last:
        t.set("exploration.final_sigma", float(f"{sigma * last:.6g}"), scales[1])
        t.set("exploration.sigma_decay_steps", steps, period)


def sac(t: Translation) -> None:
    _plays(t)
    _soft_actor_critic(t)


def _soft_actor_critic(t: Translation) -> None:
    t.agent, t.exploration = parameters.SAC, parameters.EntropyExploration
    layers, activation = "{}_model_config.fcnet_hiddens", "{}_model_config.fcnet_activation"
    _continuous(t, layers, activation, actor="policy", critic="q")
    t.fix({"agent.weight_initializer": "normalized", "agent.policy_output_gain": 0.01})
    t.set("agent.value_output_gain", 0.01)
    t.copy({"initial_alpha": "agent.initial_entropy_temperature"})
    aim = None if t.raw("target_entropy") == "auto" else t.get("target_entropy", float | None)
    t.set("agent.target_entropy", aim, "target_entropy")
    if aim is None and is_discrete(t):
        t.set("agent.target_entropy_share", 0.98, "target_entropy")
    if has_images(t):
        t.unsupported("policy_model_config.conv_filters", "the images go into the dense layers")
    common_settings.set_temperature_rate(t, "alpha_lr")
    t.only(_NOISE + "type", "StochasticSampling", "this agent samples from its policy")
    t.set("agent.replace_mse_with_huber_loss", True)


def _continuous(t: Translation, layers: str, activation: str, actor: str, critic: str) -> None:
    """`layers` and `activation` are keys with a blank for the name of the actor or the critic."""
    _replay(t)
    t.fix(common_settings.ONE_STACK | {"agent.policy_output_gain": 1.0})
    keys = layers.format(actor), layers.format(critic)
    common_settings.set_own_layers(t, t.get(keys[0], LayerSizes), t.get(keys[1], LayerSizes), *keys)
    common_settings.set_activation(t, key := activation.format(actor))
    t.only(activation.format(critic), t.raw(key), "the critic gets the actor's")
    t.set("agent.num_critics", 1 + t.get("twin_q", bool), "twin_q")
    common_settings.set_rates(t, "critic_lr", "actor_lr")
    t.only("use_state_preprocessor", False, "the actor and the critics see the observation itself")


def _plays(t: Translation) -> None:
    learner.plays(t)
    t.depart("Until learning starts, all actions are random.")


def _replay(t: Translation) -> None:
    learner.clip_gradients(t)
    common_settings.set_n_step(t, "n_step")
    t.copy({
        "train_batch_size": "batch_size",
        "buffer_size": "agent.num_transitions_in_experience_replay",
        "learning_starts": "num_heatup_steps",
        "tau": "agent.rate_for_copying_weights_to_target",
    })  # fmt: skip
    t.only("batch_mode", "truncate_episodes", "Coach learns after so many steps, not episodes")
    steps = _rounds(t)
    period = max(t.get("target_network_update_freq", Natural), steps)
    t.set(
        "agent.num_steps_between_copying_online_weights_to_target",
        period,
        "target_network_update_freq",
    )
    _priorities(t)


def _rounds(t: Translation) -> int:
    """Set the steps and updates of a round, and return the steps."""
    fragment = t.get(key := "rollout_fragment_length", Count | Annotated[str, OneOf("auto")])
    steps = max(t.get("n_step", Count), 0 if fragment == "auto" else fragment)
    steps, updates = steps * t.fields["env.envs_per_worker"], 1
    if intensity := t.get("training_intensity", Positive | None):  # steps replayed for each played
        ratio = min(max(intensity * steps / t.fields["batch_size"], 1e-9), 1e9)
        steps, updates = (steps, round(ratio)) if ratio >= 1 else (steps * round(1 / ratio), 1)
    t.set("agent.num_consecutive_playing_steps", steps, key)
    t.set("agent.num_consecutive_training_steps", updates, "training_intensity")
    return int(steps)


def _priorities(t: Translation) -> None:
    kind = t.get(key := "replay_buffer_config.type", str | None)
    prioritized = t.get("prioritized_replay", bool)
    if kind and "prioritized_replay" not in t:
        prioritized = "Prioritized" in kind
    t.set("agent.prioritized_replay", prioritized, "prioritized_replay", key)
    if not prioritized:
        return
    t.copy({
        "prioritized_replay_alpha": "agent.priority_exponent",
        "prioritized_replay_beta": "agent.importance_exponent",
    })  # fmt: skip
    t.harmless("prioritized_replay_eps", "Coach's priorities have their own small floor")
    final = t.get(key := "final_prioritized_replay_beta", Fraction | None)
    steps, keys = _steps(
        t, "prioritized_replay_beta_annealing_timesteps", "beta_annealing_fraction"
    )
    if final not in (None, t.fields["agent.importance_exponent"]):
        learner.move_to(t, "agent.final_importance_exponent", final, steps, key)
        for each in keys:
            t.mapped(each, f"schedule_steps = {steps}")


def cql(t: Translation) -> None:
    for key in _FOR_PLAYING:
        t.drop(key, "an offline run collects nothing, and samples its dataset evenly")
    key = "target_network_update_freq"  # it counts the steps that are learned from
    updates = max(-(-t.get(key, Natural) // t.get("train_batch_size", Count)), 1)
    t.defaults["prioritized_replay"] = False
    _soft_actor_critic(t)
    t.agent = parameters.CQL
    t.copy({
        "min_q_weight": "agent.conservative_weight",
        "num_actions": "agent.conservative_samples",
    })  # fmt: skip
    t.only("bc_iters", 0, "Coach's actor does not begin by cloning")
    t.only("temperature", 1, "Coach's logsumexp has no temperature")
    t.only("lagrangian", False, "the penalty's weight stays as it is")
    t.dead("lagrangian_thresh", "Coach has no Lagrange variant")
    t.only("deterministic_backup", True, "Coach's targets have no entropy")
    t.set("agent.num_steps_between_copying_online_weights_to_target", updates, key)
    common_settings.learn_offline(t, "input", "input_config")


def bc(t: Translation) -> None:
    t.agent, t.exploration = parameters.BC, parameters.ExplorationParameters
    learner.read_model(t)
    learner.clip_gradients(t)
    head = learner.policy_head(t)
    common_settings.set_heads(t, OutputTypes.Pi if is_discrete(t) else head)
    if not is_discrete(t):
        t.fix({"agent.initial_policy_std": 1.0, "agent.squash_policy_mean": False})
    common_settings.leave_pixels_uncentered(t)
    t.copy({"lr": "learning_rate", "train_batch_size": "batch_size"})
    t.only("beta", 0, "Coach weighs all recorded steps equally")
    common_settings.use_dataset(t, "input", "input_config")
    t.fields.pop("env.envs_per_worker")


ALGORITHMS = {"DQN": dqn, "SimpleQ": simple_q, "DDPG": ddpg, "TD3": td3, "SAC": sac, "BC": bc}
ALGORITHMS["CQL"] = cql
