"""RLlib's policy-gradient algorithms."""

from typing import Annotated

from coach import parameters
from coach.importers.common_settings import (
    PLAIN_PPO,
    set_heads,
    textbook_actor_critic,
    use_rms_prop,
)
from coach.importers.levels import is_discrete
from coach.importers.rllib import learner
from coach.importers.translation import Translation
from coach.parameters import MiddlewareTypes, OutputTypes
from coach.parameters.kinds import Count, Fraction, NonNegative, OneOf

_BatchMode = Annotated[str, OneOf("truncate_episodes", "complete_episodes")]
_MEANS = "The loss is the mean over a batch, not its sum, so the gradient's clip acts less often."


def ppo(t: Translation) -> None:
    t.agent = parameters.ClippedPPO
    t.fix(PLAIN_PPO | {"agent.adam_epsilon": 1e-8})
    _actor_and_critic(t, value_share=1.0)
    _advantages(t)
    whole = t.get("batch_mode", _BatchMode) == "complete_episodes"
    t.set("agent.step_until_collecting_full_episodes", whole, "batch_mode")
    steps = _whole_rounds(t) * t.fields["env.envs_per_worker"]
    t.set(
        "agent.num_consecutive_playing_steps", steps, "train_batch_size", "rollout_fragment_length"
    )
    t.copy({
        "sgd_minibatch_size": "batch_size",
        "num_sgd_iter": "agent.optimization_epochs",
        "clip_param": "agent.clip_likelihood_ratio_using_epsilon",
    })  # fmt: skip
    if t.fields["agent.middleware_type"] is MiddlewareTypes.LSTM:
        t.copy({"model.max_seq_len": "agent.sequence_length"})
    if t.raw("vf_clip_param") == float("inf"):
        t.set("agent.value_clip_range", None, "vf_clip_param")
    else:
        t.copy({"vf_clip_param": "agent.value_clip_range"})
        t.depart("vf_clip_param limits a value's change, as in early RLlib, not its squared error.")
    penalizes = t.get("use_kl_loss", bool) and t.get("kl_coeff", NonNegative) > 0
    t.set("agent.use_kl_regularization", penalizes, "use_kl_loss", "kl_coeff")
    if penalizes:
        t.copy(
            {"kl_coeff": "agent.initial_kl_coefficient", "kl_target": "agent.target_kl_divergence"}
        )
        t.set("agent.high_kl_penalty_coefficient", 0)
        t.depart("The KL's weight moves when the KL is 30% off its aim, not twice or half of it.")


def a2c(t: Translation) -> None:
    _textbook(t, parameters.A2C)
    _advantages(t)
    keys = "train_batch_size", "rollout_fragment_length"
    t.set("agent.num_steps_between_gradient_updates", _whole_rounds(t), *keys)


def a3c(t: Translation) -> None:
    _textbook(t, parameters.ActorCritic)
    _advantages(t)
    t.copy({
        "rollout_fragment_length": "agent.num_steps_between_gradient_updates",
        "num_envs_per_worker": "agent.apply_gradients_every_x_episodes",
    })  # fmt: skip
    t.dead("train_batch_size", "A3C learns from each worker's fragment")


def impala(t: Translation) -> None:
    _textbook(t, parameters.ActorCritic)
    t.set("agent.use_vtrace", True)
    size = t.get("train_batch_size", Count)
    t.copy({"rollout_fragment_length": "agent.num_steps_between_gradient_updates"})
    fragments = -(-size // t.fields["agent.num_steps_between_gradient_updates"])
    t.set("agent.apply_gradients_every_x_episodes", fragments, "train_batch_size")
    t.only("vtrace", True, "Coach corrects with V-trace")
    for key in ("vtrace_clip_rho_threshold", "vtrace_clip_pg_rho_threshold"):
        t.only(key, 1, "Coach's V-trace clips at 1")
    for key, usual in (("num_sgd_iter", 1), ("minibatch_buffer_size", 1), ("replay_proportion", 0)):
        t.only(key, usual, "Coach learns from each fragment once")
    t.dead("replay_buffer_num_slots", "it applies only with replay_proportion")
    if t.get("opt_type", Annotated[str, OneOf("adam", "rmsprop")]) == "rmsprop":
        values = t.get("decay", Fraction), t.get("epsilon", Fraction)
        use_rms_prop(t, *values, "decay", "epsilon", under_the_root=t.raw("framework") != "torch")
        t.only("momentum", 0, "Coach's RMSProp has no momentum")
    t.mapped("opt_type", "agent.optimizer_type")


def pg(t: Translation) -> None:
    t.agent = parameters.PolicyGradient
    textbook_actor_critic(t)
    _actor(t)
    set_heads(t, learner.policy_head(t))
    t.set("agent.policy_gradient_rescaler", "FUTURE_RETURN")
    envs = t.fields["env.envs_per_worker"]
    t.set("agent.apply_gradients_every_x_episodes", envs)
    t.depart("An update takes one whole episode for each environment, not so many steps.")
    t.mapped("batch_mode", "whole episodes")
    for key in ("train_batch_size", "rollout_fragment_length"):
        if key in t:
            t.unsupported(key, "an update takes one whole episode for each environment")


def _textbook(t: Translation, agent: type[parameters.ActorCritic]) -> None:
    t.agent = agent
    textbook_actor_critic(t)
    _actor_and_critic(t, value_share=0.5)
    t.only("batch_mode", "truncate_episodes", "this agent learns from fragments")
    t.depart(_MEANS)


def _actor(t: Translation) -> None:
    if not is_discrete(t):
        t.exploration = parameters.EntropyExploration
    learner.plays(t)
    learner.read_model(t)
    learner.clip_gradients(t)
    learner.scheduled(t, "lr", "learning_rate", "final_learning_rate")
    t.only("exploration_config.type", "StochasticSampling", "this agent samples from its policy")


def _actor_and_critic(t: Translation, value_share: float) -> None:
    """`value_share` is the part of the squared error that the algorithm calls the value loss."""
    _actor(t)
    set_heads(t, OutputTypes.V, learner.policy_head(t))
    shares = t.get("model.vf_share_layers", bool)
    t.set("agent.use_separate_networks_per_head", not shares, "model.vf_share_layers")
    t.set("agent.value_output_gain", 0.01)
    weight = value_share * t.get("vf_loss_coeff", NonNegative)
    t.set("agent.loss_weights", [weight, 1.0], "vf_loss_coeff")
    if isinstance(bonus := t.raw("entropy_coeff"), float) and bonus < 0:  # as early RLlib wrote it
        t.set("agent.beta_entropy", -bonus, "entropy_coeff")
    else:
        learner.scheduled(t, "entropy_coeff", "agent.beta_entropy", "agent.final_beta_entropy")


def _advantages(t: Translation) -> None:
    t.only("use_critic", True, "this agent has a critic")
    uses_gae = t.get("use_gae", bool)
    t.set("agent.policy_gradient_rescaler", "GAE" if uses_gae else "A_VALUE", "use_gae")
    if uses_gae:
        t.copy({"lambda": "agent.gae_lambda"})
        t.set("agent.estimate_value_using_gae", True)
    t.dead("lambda", "use_gae is off")


def _whole_rounds(t: Translation) -> int:
    """The steps of each environment in a batch, which RLlib fills with whole fragments."""
    envs, size = t.fields["env.envs_per_worker"], t.get("train_batch_size", Count)
    fragment = t.get("rollout_fragment_length", Count | Annotated[str, OneOf("auto")])
    if fragment == "auto" or t.agent is parameters.ClippedPPO:
        fragment = 1  # PPO fits its fragments to the batch
    return int(fragment * -(-size // (fragment * envs)))


ALGORITHMS = {"PPO": ppo, "A2C": a2c, "A3C": a3c, "IMPALA": impala, "PG": pg}
