"""DI-engine's algorithms that learn from a replay or a dataset."""

import math
from typing import Annotated

from coach import parameters
from coach.importers import common_settings
from coach.importers.di_engine import networks
from coach.importers.di_engine.learner import COLLECT, LEARN, read_learner
from coach.importers.di_engine.own_model import OwnModel
from coach.importers.levels import has_images
from coach.importers.translation import Translation
from coach.parameters.kinds import Count, Fraction, Natural, NonNegative, OneOf, Positive

_BUFFER, _EPSILON, _MODEL = "policy.other.replay_buffer.", "policy.other.eps.", "policy.model."
_SUPPORT = {
    _MODEL + "v_min": "agent.v_min",
    _MODEL + "v_max": "agent.v_max",
    _MODEL + "n_atom": "agent.atoms",
}


def dqn(t: Translation, own: OwnModel | None) -> None:
    t.agent = parameters.DQN
    networks.q_network(t, own, dueling=t.get(_MODEL + "dueling", bool))
    _q_learning(t)


def c51(t: Translation, own: OwnModel | None) -> None:
    t.agent = parameters.CategoricalDQN
    networks.q_network(t, own, dueling=False)
    t.copy(_SUPPORT)
    _q_learning(t, corrects_priorities=False)


def qrdqn(t: Translation, own: OwnModel | None) -> None:
    t.agent = parameters.QuantileRegressionDQN
    networks.q_network(t, own, dueling=False)
    t.copy({_MODEL + "num_quantiles": "agent.atoms"})
    _q_learning(t, corrects_priorities=False)


def iqn(t: Translation, own: OwnModel | None) -> None:
    t.agent = parameters.IQN
    networks.implicit_quantile_network(t, own)
    t.only(LEARN + "kappa", 1, "the Huber loss turns linear at 1")
    t.depart("It acts by evenly spaced levels, not random ones, and their cosines start at i = 0.")
    _q_learning(t, corrects_priorities=False)


def mdqn(t: Translation, own: OwnModel | None) -> None:
    dqn(t, own)
    t.fix({
        "agent.munchausen_targets": True,
        "agent.double_targets": False,
        "agent.adam_epsilon": 0.0003125,
    })  # fmt: skip
    t.copy({
        "policy.entropy_tau": "agent.munchausen_temperature",
        "policy.m_alpha": "agent.munchausen_weight",
    })  # fmt: skip


def rainbow(t: Translation, own: OwnModel | None) -> None:
    t.agent = parameters.Rainbow
    networks.q_network(t, own, dueling=True)
    t.copy(_SUPPORT)
    _q_learning(t)


def _q_learning(t: Translation, corrects_priorities: bool = True) -> None:
    t.exploration = parameters.EGreedyExploration
    t.fix({"agent.double_targets": True, "agent.weight_initializer": "uniform"})
    _replay(t, corrects_priorities)
    t.copy({"policy.discount_factor": "agent.discount", LEARN + "learning_rate": "learning_rate"})
    common_settings.set_n_step(t, "policy.nstep")
    key = LEARN + "target_update_freq"
    common_settings.set_target_update(t, t.get(key, Count), 1.0, key)

    keys = [_EPSILON + name for name in ("start", "end", "decay", "type")]
    first, last, steps = t.get(keys[0], Fraction), t.get(keys[1], Fraction), t.get(keys[2], Count)
    if t.get(keys[3], Annotated[str, OneOf("exp", "linear")]) == "linear":
        common_settings.decay_epsilon(t, first, last, steps, *keys)
        return
    left = math.exp(-t.fields["num_heatup_steps"] / steps)  # Coach's decay starts after that
    t.set("exploration.initial_epsilon", round(last + (first - last) * left, 6), keys[0])
    t.set("exploration.final_epsilon", last, keys[1])
    t.set("exploration.epsilon_decay_steps", steps, keys[2])
    t.set("exploration.epsilon_decays_exponentially", True, keys[3])


def ddpg(t: Translation, own: OwnModel | None) -> None:
    t.agent, t.exploration = parameters.DDPG, parameters.AdditiveNoiseExploration
    _continuous(t, own, critic="critic", actor="actor")
    t.copy({LEARN + "actor_update_freq": "agent.policy_delay"})
    common_settings.add_noise(
        t, t.get(COLLECT + "noise_sigma", NonNegative), COLLECT + "noise_sigma"
    )
    t.only("policy.reward_batch_norm", False, "Coach does not standardise a minibatch's rewards")
    if t.get(LEARN + "noise", bool):
        t.copy({LEARN + "noise_sigma": "agent.target_policy_noise"})
        t.copy({LEARN + "noise_range.max": "agent.target_policy_noise_clip"})
        limit = t.fields["agent.target_policy_noise_clip"]
        t.only(LEARN + "noise_range.min", -limit, "Coach clips the noise equally on both sides")
        t.mapped(LEARN + "noise", "the target's action gets noise")
    else:
        t.set("agent.target_policy_noise", 0, LEARN + "noise")
        for name in ("noise_sigma", "noise_range"):
            t.dead(LEARN + name, "noise is off")


def td3(t: Translation, own: OwnModel | None) -> None:
    ddpg(t, own)
    t.agent = parameters.TD3


def sac(t: Translation, own: OwnModel | None) -> None:
    _soft_actor_critic(t, own)
    fan_in = t.fields["agent.middleware_layers"][-1]
    gain = t.get(LEARN + "init_w", Positive) * math.sqrt(fan_in)
    t.set("agent.policy_output_gain", float(f"{gain:.4g}"), LEARN + "init_w")


def discrete_sac(t: Translation, own: OwnModel | None) -> None:
    if actions := t.get(_MODEL + "action_shape", Count | None):
        t.defaults[LEARN + "target_entropy"] = -actions
    _soft_actor_critic(t, own)
    if (t.fields.get("agent.target_entropy") or 0) < 0:  # as by default; Coach refuses that
        t.set("agent.target_entropy", 0, LEARN + "target_entropy")
        t.depart("The target entropy is 0, not negative. With either, the temperature only falls.")
    t.dead(LEARN + "init_w", "this algorithm does not read it")
    for key in (_EPSILON + "start", _EPSILON + "end"):
        if t.raw(key):
            t.unsupported(key, "Coach samples from the policy, and takes no random actions too")
    if has_images(t):
        t.unsupported(_MODEL + "encoder_hidden_size_list", "the images go into the dense layers")


def _soft_actor_critic(t: Translation, own: OwnModel | None) -> None:
    t.agent, t.exploration = parameters.SAC, parameters.EntropyExploration
    _continuous(t, own, critic="q", actor="policy")
    t.copy({
        LEARN + "alpha": "agent.initial_entropy_temperature",
        LEARN + "auto_alpha": "agent.learn_temperature",
    })  # fmt: skip
    if t.fields["agent.learn_temperature"]:
        t.copy({LEARN + "target_entropy": "agent.target_entropy"})
        t.only(LEARN + "log_space", True, "Coach learns the temperature's logarithm")
        common_settings.set_temperature_rate(t, LEARN + "learning_rate_alpha")
    for name in ("target_entropy", "log_space", "learning_rate_alpha"):
        t.dead(LEARN + name, "auto_alpha is off")


def _continuous(t: Translation, own: OwnModel | None, critic: str, actor: str) -> None:
    networks.actor_and_q_networks(t, own)
    t.fix(common_settings.TORCH_WEIGHTS)
    _replay(t, corrects_priorities=True)
    t.copy({LEARN + "discount_factor": "agent.discount"})
    common_settings.set_rates(t, f"{LEARN}learning_rate_{critic}", f"{LEARN}learning_rate_{actor}")
    common_settings.set_target_update(
        t, 1, t.get(LEARN + "target_theta", Fraction), LEARN + "target_theta"
    )


def _replay(t: Translation, corrects_priorities: bool) -> None:
    read_learner(t)
    t.copy({
        LEARN + "batch_size": "batch_size",
        LEARN + "update_per_collect": "agent.num_consecutive_training_steps",
        COLLECT + "n_sample": "agent.num_consecutive_playing_steps",
        "policy.random_collect_size": "num_heatup_steps",
        _BUFFER + "replay_buffer_size": "agent.num_transitions_in_experience_replay",
    })  # fmt: skip
    for name in ("max_use", "max_staleness"):
        if _BUFFER + name in t:
            t.only(_BUFFER + name, math.inf, "Coach drops only the oldest transitions")
    kind = t.raw(key := "create_config.replay_buffer.type")
    if kind not in (None, "naive", "advanced", "deque"):
        t.unsupported(key, "Coach has one kind of replay")
    t.mapped(key, "Coach's replay")
    if kind == "naive":
        t.set("agent.prioritized_replay", False)
        t.dead("policy.priority", "a naive buffer draws evenly")
        return
    t.copy({"policy.priority": "agent.prioritized_replay"})
    if t.fields["agent.prioritized_replay"]:
        _priorities(t, corrects_priorities)


def _priorities(t: Translation, corrects: bool) -> None:
    t.copy({_BUFFER + "alpha": "agent.priority_exponent"})
    if not (corrects and t.get("policy.priority_IS_weight", bool)):
        t.set("agent.importance_exponent", 0, *["policy.priority_IS_weight"] * corrects)
        return
    t.copy({_BUFFER + "beta": "agent.importance_exponent"})
    t.mapped("policy.priority_IS_weight", "the loss makes up for the priorities")
    updates = t.get(key := _BUFFER + "anneal_step", Natural)
    t.set("agent.final_importance_exponent", 1.0 if updates else None, key)
    if updates:
        steps, each = (
            t.get(k, Count) for k in (COLLECT + "n_sample", LEARN + "update_per_collect")
        )
        t.set(
            "schedule_steps", t.fields["num_heatup_steps"] + math.ceil(updates * steps / each), key
        )


def bc(t: Translation, own: OwnModel | None) -> None:
    t.agent, t.exploration = parameters.BC, parameters.ExplorationParameters
    if t.get("policy.continuous", bool):
        networks.regressor(t, own)
        t.only("policy.loss_type", "mse_loss", "Coach minimises the squared error")
    else:
        networks.q_network(t, own, dueling=False)
        t.mapped(_MODEL + "dueling", "a softmax ignores the state's value")
        t.only(LEARN + "ce_label_smooth", False, "Coach smooths no labels")
    t.mapped("policy.continuous", "the environment's own")
    t.fix(common_settings.TORCH_WEIGHTS)
    common_settings.leave_pixels_uncentered(t)
    t.copy({LEARN + "batch_size": "batch_size", LEARN + "learning_rate": "learning_rate"})
    t.only(LEARN + "optimizer", "Adam", "Adam takes its place")
    t.only(LEARN + "momentum", None, "it belongs to SGD")
    t.only(LEARN + "lr_decay", False, "the rate stays as it is")
    if t.raw(LEARN + "weight_decay"):
        t.unsupported(LEARN + "weight_decay", "the weights do not decay")
    t.mapped(LEARN + "weight_decay", "the weights do not decay")
    if LEARN + "train_epoch" in t:
        t.unsupported(LEARN + "train_epoch", "Coach counts updates: give --steps")
    common_settings.use_dataset(t, "__main__.data_path", COLLECT + "data_path")
    read_learner(t)
    t.fields.pop("env.envs_per_worker")


ALGORITHMS = {
    each.__name__: each
    for each in (dqn, mdqn, c51, qrdqn, iqn, rainbow, ddpg, td3, sac, discrete_sac, bc)
}
