"""Checks of an agent's logged metrics. Each is skipped if the agent does not log its metric."""

import math
from collections.abc import Iterator

import numpy as np

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.run_history import RunHistory, recent_median

MIN_ENTROPY_SHARE = 0.05
"""The lowest healthy entropy of a discrete action, as a share of the uniform policy's."""
MIN_STD = 0.02
"""The lowest healthy standard deviation of a continuous action, whose bounds are at ±1."""
MAX_KL = 1.0
VALUE_MARGIN = 5.0
"""A value has exploded if it is this many times the largest that the rewards explain."""
MIN_EXPLODED_VALUE = 10.0
MAX_SATURATION = 0.5
"""Noise moves half of the actions of a policy that is pinned to a bound back inside."""
MAX_SATURATION_IN_REPLAY = 0.4
"""It is lower, because a replay also holds the heat-up and the actions of older policies."""
MIN_EXPLAINED_VARIANCE = 0.1
STEPS_FOR_A_CRITIC = 10_000
"""A healthy critic may explain nothing for this long, or twice that while the policy improves."""


def _fault_or_note(history: RunHistory, fault: Fault, *, is_harmful: bool) -> Remark:
    """The fault if it has done harm, and otherwise only a note of its symptom."""
    if is_harmful:
        return fault
    if history.has_succeeded:
        return Note(f"{fault.symptom} The run has reached its goal, so this does no harm.")
    if not history.returns_show_progress:
        return Note(f"{fault.symptom} This may be harmless. If it plays badly: {fault.fix}")
    return Note(
        f"{fault.symptom} The return has risen, so this may be harmless. If the return is still "
        f"too low: {fault.fix}"
    )


def _lower_the_rate(history: RunHistory, field: str = "learning_rate") -> str:
    rate = history.setting(field)
    return f"Lower {field} from {rate:g} to about {rate / 10:g}"


def check_returns(history: RunHistory) -> Iterator[Remark]:
    """Report a run that has lost what it had learned, or that earns exactly nothing."""
    if history.has_succeeded or not history.has_updated or not history.returns_show_progress:
        return
    if collapse := history.collapse:
        yield Fault(
            "return-collapse",
            f"The mean return had reached {number(collapse.peak)}, and ends at "
            f"{number(collapse.end)}.",
            "learning_rate",
            f"{_lower_the_rate(history)}. `--checkpoint best` has the best evaluation's weights.",
        )
    if history.earns_nothing:
        yield Fault(
            "zero-return",
            "The policy earns exactly 0. It has found no reward, or has settled for doing nothing.",
            "env.level",
            "Mend any other fault first. Then let the environment that env.level names pay for "
            "something that exploration can find. If 0 is the best return, set stop_at_return = 0.",
        )


def check_entropy(history: RunHistory) -> Iterator[Remark]:
    """Report a policy that has become almost deterministic without having learned."""
    entropy = history.metric("entropy", "actor/entropy")
    if not entropy.size:
        return
    discrete_sizes = history.actions.choices
    dimensions = len(history.actions.bounded)
    if not dimensions and max(discrete_sizes) == 1:  # there is only one possible action
        return
    threshold = MIN_ENTROPY_SHARE * float(np.log(discrete_sizes).sum())
    threshold += dimensions * math.log(MIN_STD * math.sqrt(2 * math.pi * math.e))  # a Gaussian's
    recent = recent_median(entropy)
    if recent >= threshold:
        return
    if not history.metric("entropy").size:  # SAC, which logs it as actor/entropy
        learns = history.setting("agent.learn_temperature")
        field = "agent.target_entropy" if learns else "agent.initial_entropy_temperature"
        fix = f"Raise {field}."
    elif dimensions and history.setting("agent.initial_policy_std") < 2 * MIN_STD:
        field = "agent.initial_policy_std"
        fix = f"Raise {field} to about 0.5."
    else:
        field = "agent.beta_entropy"
        beta = history.setting(field)
        floor = ", or give the std a floor with agent.policy_std_bounds" if dimensions else ""
        fix = (
            f"Raise {field} from {beta:g} to about {max(3 * beta, 0.01):g}{floor}. "
            f"{_lower_the_rate(history)} if it fell within a few updates."
        )
    symptom = (
        f"The policy's entropy is {recent:.2g} nats, and under {threshold:.2g} it hardly tries "
        "anything new."
    )
    fault = Fault("entropy-collapse", symptom, field, fix)
    yield _fault_or_note(history, fault, is_harmful=history.is_stuck)


def check_kl(history: RunHistory) -> Iterator[Remark]:
    """Report updates that moved the policy far from the one that collected the rollout."""
    kl = history.metric("kl")
    if not kl.size or kl.max() <= MAX_KL:
        return
    fix = f"{_lower_the_rate(history)}."
    if history.setting("agent.optimization_epochs") > 1:
        fix += " Fewer agent.optimization_epochs also help."
    if history.setting("agent.max_policy_kl") is None:
        fix += " agent.max_policy_kl = 0.02 lowers the rate as needed."
    symptom = (
        f"Learning moved the policy by a KL of up to {number(kl.max())} nats from the one that "
        "acted. Healthy runs stay under about 0.1."
    )
    fault = Fault("exploding-kl", symptom, "learning_rate", fix)
    yield _fault_or_note(history, fault, is_harmful=not history.has_succeeded)


def check_values(history: RunHistory) -> Iterator[Remark]:
    """Report value estimates that are far larger than the rewards can explain."""
    values = history.metric("mean_q", "mean_value")
    if not values.size or not history.returns.size:
        return
    if not history.returns_show_progress and not history.returns.any():
        return  # its agents' rewards cancel, so their size is unknown
    ceiling = _largest_value(history)
    # An explosion that kills the network's units leaves calm values behind.
    suspects = values if history.is_stuck else values[-1:]
    matches_a_return_sign = np.where(
        suspects > 0, history.returns.max() > 0, history.returns.min() < 0
    )
    limits = np.maximum(
        np.where(matches_a_return_sign, VALUE_MARGIN, 1) * ceiling, MIN_EXPLODED_VALUE
    )
    exploded = suspects[np.abs(suspects) > limits]
    if not exploded.size:
        return
    if history.setting("agent.discount") == 1:
        field = "agent.discount"
        fix = f"Set {field} below 1: a time limit is no end, so values add up for ever."
    else:
        field = "learning_rate"
        fix = f"{_lower_the_rate(history)}."
        if history.metric("mean_q").size:
            fix += (
                " A slower target network also helps: raise "
                "agent.num_steps_between_copying_online_weights_to_target."
            )
    symptom = (
        f"The mean value reached {number(max(exploded, key=abs))}, and the run's rewards explain "
        f"at most ±{number(ceiling)}."
    )
    yield Fault("exploding-values", symptom, field, fix)


def _largest_value(history: RunHistory) -> float:
    """The largest value that the run's scaled rewards can explain.

    That is an episode's whole return at once, or its mean reward for ever.
    """
    discount = history.setting("agent.discount")
    horizon = 1 / (1 - discount) if discount < 1 else float(history.lengths.max())
    if history.setting("agent.standardize_rewards") or history.setting("agent.normalize_values"):
        return 2 * horizon  # a standardised reward is about 1
    sizes = np.abs(history.returns) * np.maximum(1, horizon / history.lengths)
    largest = float(sizes.max() / history.setting("env.reward_scaling"))
    bounds = [history.setting(f"env.reward_clipping_{side}") for side in ("min", "max")]
    if None not in bounds:  # clipped rewards need not add up to anything like the raw return
        largest = horizon * max(map(abs, bounds))
    entropies = history.metric("actor/entropy")
    temperatures = history.metric("actor/temperature")
    if entropies.size and temperatures.size:  # SAC counts entropy as reward
        largest += horizon * float(np.abs(entropies).max() * temperatures.max())
    if "CategoricalQ" in history.setting("agent.output_types"):  # it may start at any atom
        largest = max(largest, *(abs(history.setting(f"agent.v_{end}")) for end in ("min", "max")))
    return largest


def check_saturation(history: RunHistory) -> Iterator[Remark]:
    """Report continuous actions that are stuck at their bounds."""
    shares = history.metric("action_saturation")
    if not shares.size:
        return
    has_replay = history.metric("mean_q").size > 0
    share = shares[-1] if has_replay else recent_median(shares)
    if share <= (MAX_SATURATION_IN_REPLAY if has_replay else MAX_SATURATION):
        return
    noise = "exploration.final_noise_variance_percentage"
    policy = history.setting("exploration.policy")
    dimensions = len(history.actions.bounded)
    entropy = history.metric("entropy")
    is_sac = history.metric("actor/entropy").size > 0
    has_actor = entropy.size > 0 or history.metric("actor/loss").size > 0
    if policy == "AdditiveNoise" and history.setting(noise) > 1:
        field = noise
        fix = f"Lower {field} and its initial_ twin: they are shares of the range, such as 0.1."
    elif entropy.size and recent_median(entropy) > 3 * dimensions:  # a std of 5 has about 3 nats
        field = "agent.policy_std_bounds"
        fix = f"The policy's std is far wider than the bounds. Set {field} = (0.1, 1.0)."
    elif is_sac or not has_actor:  # SAC and NAF have no penalty for the bounds
        field = "learning_rate"
        fix = f"{_lower_the_rate(history)}."
    else:
        field = "agent.action_bounds_penalty"
        fix = (
            f"Set agent.squash_policy_mean = False and {field} = "
            f"{max(3 * history.setting(field), 1):g}, which pulls actions back. "
            f"{_lower_the_rate(history)} if it happened within a few updates."
        )
    symptom = f"{share:.0%} of the continuous actions lie at a bound, where little can be learned."
    fault = Fault("saturated-actions", symptom, field, fix)
    yield _fault_or_note(history, fault, is_harmful=history.is_stuck)


def check_critic(history: RunHistory) -> Iterator[Remark]:
    """Report a critic that explains almost none of the variance of the returns."""
    explained = history.metric("explained_variance")
    if explained.size < 4:
        return
    best = explained[explained.size // 2 :].max()
    if best >= MIN_EXPLAINED_VARIANCE:
        return
    # Once all episodes go equally well, there is no variance left to explain.
    if history.has_improved and explained.max() >= 2 * MIN_EXPLAINED_VARIANCE:
        return
    if history.steps < STEPS_FOR_A_CRITIC * (2 if history.has_improved else 1):
        return
    heads = zip(
        history.setting("agent.output_types"), history.setting("agent.loss_weights"), strict=False
    )
    if any(head in ("V", "PPO_V") and weight < 0.05 for head, weight in heads):
        field = "agent.loss_weights"
        fix = f"Raise the V head's entry in {field} to about 0.5."
    elif not history.setting("agent.standardize_rewards"):
        field = "agent.standardize_rewards"
        fix = f"Set {field} = True, so that returns are of a size that the critic can reach."
    else:
        field = "env.observation_stack_size"
        fix = (
            f"The observation may hide what the return depends on: raise {field}, or use an LSTM. "
            "A lower agent.discount also makes returns easier to predict."
        )
    symptom = (
        f"In the second half of the run the critic explained at most {max(best, 0):.0%} of the "
        "returns' variance, so advantages are mostly noise."
    )
    fault = Fault("useless-critic", symptom, field, fix)
    # Between evenly matched players, the outcome is hard to foresee.
    is_harmful = history.returns_show_progress and not history.has_succeeded
    yield _fault_or_note(history, fault, is_harmful=is_harmful)
