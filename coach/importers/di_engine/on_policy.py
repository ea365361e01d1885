"""DI-engine's policy-gradient algorithms."""

import math
from typing import Annotated

from coach import parameters
from coach.importers.common_settings import (
    PLAIN_PPO,
    TORCH_WEIGHTS,
    textbook_actor_critic,
    use_rms_prop,
)
from coach.importers.di_engine import networks
from coach.importers.di_engine.learner import COLLECT, LEARN, read_learner
from coach.importers.di_engine.own_model import OwnModel
from coach.importers.levels import has_images
from coach.importers.translation import Translation
from coach.parameters import OutputTypes
from coach.parameters.kinds import Count, Fraction, NonNegative, OneOf

_GAE = {
    COLLECT + "discount_factor": "agent.discount",
    COLLECT + "gae_lambda": "agent.gae_lambda",
}
_CLIPPED = {LEARN + "clip_ratio": "agent.clip_likelihood_ratio_using_epsilon"}
_ONE_PLAIN_EPOCH = {
    "agent.optimization_epochs": 1,
    "agent.clip_likelihood_ratio_using_epsilon": None,
}
_AS_PPO = (
    "To learn in minibatches, this is one epoch of PPO without a clip. Its likelihood ratio is 1 "
    "in the first minibatch, and near 1 in the others."
)


def ppo(t: Translation, own: OwnModel | None) -> None:
    _in_minibatches(t, parameters.ClippedPPO)
    networks.actor_and_critic(t, own)
    _by_steps(t)
    _ppo_epochs(t)
    t.copy(_GAE)
    _normalization(t)
    t.copy({"policy.recompute_adv": "agent.recompute_advantages"})
    t.copy({LEARN + "clip_ratio": "agent.value_clip_range"})
    _value_weight(t, share=0.5)
    t.only("policy.nstep_return", False, "Coach uses GAE")
    if _initialize(t) and networks.is_continuous(t):
        gain = round(math.sqrt(2), 4)
        t.fix({"agent.hidden_gain": None, "agent.value_output_gain": gain})
        t.set("agent.policy_output_gain", round(gain / 100, 6))
        t.depart("Only the actor's last layer starts a hundred times smaller, not all of them.")
    if t.under(key := LEARN + "lr_scheduler") and key not in t:
        rounds, share = t.get(f"{key}.epoch_num", Count), t.get(f"{key}.min_lr_lambda", Fraction)
        t.set("final_learning_rate", t.fields["learning_rate"] * share, f"{key}.min_lr_lambda")
        t.set("schedule_steps", rounds * t.get(COLLECT + "n_sample", Count), f"{key}.epoch_num")
    read_learner(t)


def ppo_pg(t: Translation, own: OwnModel | None) -> None:
    _in_minibatches(t, parameters.ClippedPPO)
    networks.actor(t, own)
    _by_episodes(t)
    _ppo_epochs(t)
    if _initialize(t) and networks.is_continuous(t):
        t.fix({"agent.hidden_gain": 0.01, "agent.policy_output_gain": 0.01})


def pg(t: Translation, own: OwnModel | None) -> None:
    _in_minibatches(t, parameters.ClippedPPO)
    networks.actor(t, own)
    _by_episodes(t)
    t.fix(_ONE_PLAIN_EPOCH | TORCH_WEIGHTS)
    t.depart(_AS_PPO)
    t.copy({LEARN + "grad_norm": "clip_gradients"})
    greedy = t.get(key := "policy.deterministic_eval", bool)
    t.set("exploration.evaluation_policy", "Greedy" if greedy else "Categorical", key)


def ppg(t: Translation, own: OwnModel | None) -> None:
    _in_minibatches(t, parameters.PPG)
    networks.actor_and_critic(t, own, heads_may_differ=True)
    _by_steps(t)
    t.set("agent.output_types", [*t.fields["agent.output_types"], OutputTypes.V])
    t.fix(TORCH_WEIGHTS | {"agent.use_separate_networks_per_head": False})
    t.only("policy.model.share_encoder", True, "the auxiliary phase trains a shared encoder")
    t.set("agent.standardize_rewards", False)
    t.copy(_GAE | _CLIPPED)
    _normalization(t)
    t.copy({
        LEARN + "clip_ratio": "agent.value_clip_range",
        LEARN + "actor_epoch_per_collect": "agent.optimization_epochs",
        LEARN + "aux_freq": "agent.rollouts_per_auxiliary_phase",
        LEARN + "aux_train_epoch": "agent.auxiliary_epochs",
        LEARN + "aux_bc_weight": "agent.policy_cloning_weight",
        LEARN + "batch_size": "agent.auxiliary_batch_size",
    })  # fmt: skip
    epochs = t.fields["agent.optimization_epochs"]
    t.only(LEARN + "critic_epoch_per_collect", epochs, "the critic learns in the actor's epochs")
    _value_weight(t, share=0.5)
    t.set("agent.loss_weights", [*t.fields["agent.loss_weights"], 0.5])
    t.depart(
        "The critic has no network of its own. It reads the shared features through a head like "
        "the actor's, and trains them only in the auxiliary phase."
    )
    read_learner(t, epochs * _minibatches(t))


def a2c(t: Translation, own: OwnModel | None) -> None:
    steps, envs = t.get(COLLECT + "n_sample", Count), t.fields["env.envs_per_worker"]
    if _minibatches(t) > 1 or steps % envs:
        _in_minibatches(t, parameters.ClippedPPO)
        _by_steps(t)
        t.fix(_ONE_PLAIN_EPOCH)
        t.depart(_AS_PPO)
        t.copy({LEARN + "adv_norm": "agent.standardize_minibatch_advantages"})
    else:
        _in_fragments(t, parameters.A2C)
        keys = COLLECT + "n_sample", LEARN + "batch_size"
        t.set("agent.num_steps_between_gradient_updates", steps // envs, *keys)
        t.copy({LEARN + "adv_norm": "agent.standardize_advantages"})
        if t.fields["agent.standardize_advantages"]:
            t.set("agent.min_advantage_std", 0)
    networks.actor_and_critic(t, own)
    t.fix(TORCH_WEIGHTS)
    t.copy(_GAE | {LEARN + "grad_norm": "clip_gradients", LEARN + "eps": "agent.adam_epsilon"})
    _value_weight(t, share=1.0)
    if t.get(key := LEARN + "betas", tuple[float, float]) != (0.9, 0.999):
        t.unsupported(key, "Coach's Adam has 0.9 and 0.999")
    t.mapped(key, "as Coach's Adam has")
    read_learner(t, _minibatches(t))


def impala(t: Translation, own: OwnModel | None) -> None:
    _in_fragments(t, parameters.ActorCritic)
    networks.actor_and_critic(t, own)
    t.fix(TORCH_WEIGHTS | {"agent.use_vtrace": True, "agent.estimate_value_using_gae": False})
    t.copy({
        "policy.unroll_len": "agent.num_steps_between_gradient_updates",
        LEARN + "batch_size": "agent.apply_gradients_every_x_episodes",
        LEARN + "discount_factor": "agent.discount",
        LEARN + "lambda_": "agent.gae_lambda",
    })  # fmt: skip
    _value_weight(t, share=1.0)
    if t.get(key := LEARN + "optim", Annotated[str, OneOf("adam", "rmsprop")]) == "rmsprop":
        use_rms_prop(t, 0.99, 1e-8, key)
        t.dead(LEARN + "clip_value", "only Adam clips")
    else:
        t.mapped(key, "agent.optimizer_type = 'Adam'")
        _clip_gradients(t, LEARN + "clip_value")
    for name in ("rho", "c", "rho_pg"):
        t.only(f"{LEARN}{name}_clip_ratio", 1, "Coach's V-trace clips at 1")
    keys = LEARN + "update_per_collect", LEARN + "batch_size", COLLECT + "n_sample"
    updates, size, collected = (t.get(key, Count) for key in keys)
    for key in keys:
        t.mapped(key, "each fragment is learned from once")
    if updates * size != collected:
        t.unsupported(keys[0], "Coach learns from each fragment once, and replays none")
    if t.under(key := "policy.other.replay_buffer"):
        t.unsupported(key, "Coach learns from fragments as they come")
    read_learner(t)


def _shared(t: Translation) -> None:
    t.copy(
        {LEARN + "learning_rate": "learning_rate", LEARN + "entropy_weight": "agent.beta_entropy"}
    )
    t.set("agent.adam_epsilon", 1e-8)


def _in_minibatches(t: Translation, agent: type[parameters.PPO]) -> None:
    t.agent = agent
    _shared(t)
    t.fix({"agent.l2_regularization": 0, "agent.standardize_advantages": False})
    t.copy({LEARN + "batch_size": "batch_size"})


def _in_fragments(t: Translation, agent: type[parameters.ActorCritic]) -> None:
    t.agent = agent
    _shared(t)
    textbook_actor_critic(t)
    t.fix({"agent.policy_gradient_rescaler": "GAE", "agent.estimate_value_using_gae": True})


def _by_steps(t: Translation) -> None:
    t.fix(PLAIN_PPO)
    t.copy({COLLECT + "n_sample": "agent.num_consecutive_playing_steps"})


def _by_episodes(t: Translation) -> None:
    t.set("agent.policy_gradient_rescaler", "FUTURE_RETURN")
    t.copy({
        COLLECT + "n_episode": "agent.episodes_per_rollout",
        COLLECT + "discount_factor": "agent.discount",
    })  # fmt: skip
    read_learner(t, episodic=True)


def _minibatches(t: Translation) -> int:
    return int(-(-t.get(COLLECT + "n_sample", Count) // t.get(LEARN + "batch_size", Count)))


def _normalization(t: Translation) -> None:
    t.copy({LEARN + "adv_norm": "agent.standardize_minibatch_advantages"})
    t.copy({LEARN + "value_norm": "agent.normalize_values"})
    if t.fields["agent.normalize_values"]:  # DI-engine leaves the head alone when the scale changes
        t.set("agent.rescale_value_head", False)


def _ppo_epochs(t: Translation) -> None:
    t.copy(_CLIPPED | {LEARN + "epoch_per_collect": "agent.optimization_epochs"})
    _clip_gradients(t, LEARN + "grad_clip_value")


def _clip_gradients(t: Translation, limit: str) -> None:
    if t.raw(key := LEARN + "grad_clip_type") is None:
        t.set("clip_gradients", None, key)
        t.dead(limit, "there is no grad_clip_type")
    else:
        t.only(key, "clip_norm", "Coach clips the global norm")
        t.copy({limit: "clip_gradients"})


def _value_weight(t: Translation, share: float) -> None:
    """`share` is the part of the squared error that DI-engine calls the value loss."""
    key = LEARN + "value_weight"
    t.set("agent.loss_weights", [share * t.get(key, NonNegative), 1.0], key)


def _initialize(t: Translation) -> bool:
    """Whether PPO makes its dense layers orthogonal."""
    t.mapped(key := LEARN + "ppo_param_init", "agent.weight_initializer")
    if not t.get(key, bool):
        t.fix(TORCH_WEIGHTS)
        return False
    t.fix({"agent.hidden_gain": 1.0, "agent.policy_output_gain": 1.0})
    if has_images(t):
        t.set("agent.convolution_initializer", "uniform")
    if networks.is_continuous(t) and OutputTypes.PPO in t.fields["agent.output_types"]:
        t.set("agent.initial_policy_std", round(math.exp(-0.5), 4))
    return True


ALGORITHMS = {each.__name__: each for each in (ppo, ppo_pg, ppg, a2c, impala, pg)}
