"""The PPG of Dipamc77's entry in the 2020 Procgen competition, an agent built on RLlib 0.8."""

from coach import parameters
from coach.importers.common_settings import TIME_LIMITS
from coach.importers.report import KeyFate
from coach.importers.rllib import learner
from coach.importers.translation import Translation
from coach.parameters.kinds import Count, NonNegative, Positive

NAME = "CustomTorchPPGAgent"

_SCHEDULE_STEPS = 8_000_000
_MODEL = "model.custom_model_config."
_ALWAYS = {
    "agent.adam_epsilon": 1e-8,
    "restore_best_weights": True,
}
_DEAD = {
    "this agent does not apply it": """vf_clip_param grad_clip model.vf_share_layers
        train_batch_size sgd_minibatch_size kl_coeff kl_target""",
    "there is a single optimizer": "aux_lr value_lr same_lr_everywhere",
    "its switch is off": "final_lr final_entropy_coeff augment_randint_num reset_returns",
}


def ppg(t: Translation) -> None:
    t.agent = parameters.PPG
    t.fix(_ALWAYS)
    learner.plays(t)
    _model(t)
    _policy_phase(t)
    _rewards(t)
    _auxiliary_phase(t)
    if "max_time" in t:
        t.copy({"max_time": "max_seconds"})
    for key in ("aux_phase_mixed_precision", "pi_phase_mixed_precision"):
        t.mapped(key, "precision = 'auto'")
    t.depart("Mixed precision is bfloat16 in both phases, where the hardware has it.")
    t.depart(TIME_LIMITS)
    t.explain(KeyFate.DEAD, _DEAD)


def _model(t: Translation) -> None:
    t.only("model.custom_model", "impala_torch_ppg", "impala_torch_ppg takes its place")
    t.copy({
        _MODEL + "depths": "agent.residual_stages",
        _MODEL + "diff_framestack": "agent.frame_differences",
    })  # fmt: skip
    width = t.get(_MODEL + "nlatents", Count)
    t.set("agent.middleware_layers", None if width == 512 else [width], _MODEL + "nlatents")
    t.only(_MODEL + "use_layernorm", False, "Coach's layers are not normalised")
    t.only(_MODEL + "init_normed", True, "the weights start with a set length")
    t.fix({"agent.weight_initializer": "normalized", "agent.hidden_gain": 1.4})
    t.fix({"agent.policy_output_gain": 0.1, "agent.value_output_gain": 0.1})


def _policy_phase(t: Translation) -> None:
    steps = t.get("rollout_fragment_length", Count) * t.fields["env.envs_per_worker"]
    t.set("agent.num_consecutive_playing_steps", steps, "rollout_fragment_length")
    t.set("batch_size", -(-steps // t.get("updates_per_batch", Count)), "updates_per_batch")
    t.copy({
        "lr": "learning_rate",
        "lambda": "agent.gae_lambda",
        "num_sgd_iter": "agent.optimization_epochs",
        "entropy_coeff": "agent.beta_entropy",
        "clip_param": "agent.clip_likelihood_ratio_using_epsilon",
    })  # fmt: skip
    t.set(
        "agent.loss_weights", [t.get("vf_loss_coeff", NonNegative) / 2, 1.0, 0.5], "vf_loss_coeff"
    )
    if t.raw("lr_schedule") in (None, "None"):
        t.mapped("lr_schedule", "the rate stays as it is")
    else:
        t.only("lr_schedule", "linear", "the rate falls linearly")
        _anneal(t, "final_learning_rate", "final_lr")
    if t.get("entropy_schedule", bool):
        _anneal(t, "agent.final_beta_entropy", "final_entropy_coeff")
    t.mapped("entropy_schedule", "agent.final_beta_entropy")
    t.only("adaptive_gamma", False, "Coach keeps its discount")
    t.only("batch_mode", "truncate_episodes", "a rollout has a fixed length")
    t.only("exploration_config.type", "StochasticSampling", "this agent samples from its policy")


def _anneal(t: Translation, final: str, key: str) -> None:
    learner.move_to(t, final, t.get(key, NonNegative), _SCHEDULE_STEPS, key)


def _rewards(t: Translation) -> None:
    t.copy({"standardize_rewards": "agent.standardize_rewards"})
    if not t.fields["agent.standardize_rewards"]:
        t.set("env.reward_scaling", 1 / t.get("scale_reward", Positive), "scale_reward")
        t.dead("env_config.return_max", "rewards are not standardised")
        return
    t.set("agent.reward_std_discount", 0.99)
    t.set("agent.reward_std_spans_episodes", not t.get("reset_returns", bool), "reset_returns")
    t.only("scale_reward", 1, "Coach does not scale standardised rewards")
    t.only("env_config.return_max", 10, "Coach clips standardised rewards at 10")


def _auxiliary_phase(t: Translation) -> None:
    t.copy({
        "n_pi": "agent.rollouts_per_auxiliary_phase",
        "num_retunes": "agent.max_auxiliary_phases",
        "retune_epochs": "agent.auxiliary_epochs",
        "augment_buffer": "agent.augment_auxiliary_images",
    })  # fmt: skip
    one_pass = t.get("aux_mbsize", Count) * t.get("rollout_fragment_length", Count)
    passes = t.get("aux_num_accumulates", Count)
    t.set("agent.auxiliary_batch_size", one_pass * passes, "aux_mbsize", "aux_num_accumulates")
    largest = max(one_pass, t.get("max_minibatch_size", Count))
    t.set("agent.max_pass_size", largest, "max_minibatch_size")
    t.only("skips", 0, "Coach stores every rollout")
    t.only("flattened_buffer", True, "Coach shuffles single steps")
    t.only("single_optimizer", True, "Coach has one optimizer")
    if t.fields["agent.augment_auxiliary_images"]:
        t.only("augment_randint_num", 3, "Coach leaves a third of the images as they are")
