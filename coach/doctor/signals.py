"""Judging an agent's signals. Each check passes over an agent that lacks its signal."""

import math
from collections.abc import Iterator

import numpy as np

from coach.console.console import number
from coach.doctor.course import Course, lately
from coach.doctor.findings import Finding, Note, Remark

LEAST_ENTROPY_SHARE = 0.05
"""Of a discrete choice's most."""
LEAST_STD = 0.02
"""Of a continuous action, whose bounds are at ±1."""
MOST_KL = 1.0
VALUE_MARGIN = 5.0
LEAST_WILD_VALUE = 10.0
MOST_SATURATION = 0.5
"""Noise moves half of the actions of a policy that is pinned to a bound back inside."""
MOST_SATURATION_IN_REPLAY = 0.4
"""A replay also holds the heat-up, and all that the policy did before."""
LEAST_EXPLAINED = 0.1
STEPS_FOR_A_CRITIC = 10_000
"""A healthy one may explain nothing for this long, and for twice that while the policy changes."""


def _harmful_if(is_harmful: bool, finding: Finding) -> Remark:
    if is_harmful:
        return finding
    return Note(f"{finding.symptom} The run has learned, so this may be as it should be.")


def _lower_the_rate(course: Course, field: str = "learning_rate") -> str:
    rate = course.setting(field)
    return f"Lower {field} from {rate:g} to about {rate / 10:g}"


def judge_entropy(course: Course) -> Iterator[Remark]:
    if not (entropy := course.signal("entropy", "actor/entropy")).size:
        return
    choices, values = course.actions.choices, len(course.actions.bounded)
    least = LEAST_ENTROPY_SHARE * float(np.log(choices).sum())
    least += values * math.log(LEAST_STD * math.sqrt(2 * math.pi * math.e))
    if (now := lately(entropy)) >= least or (not values and max(choices) == 1):
        return
    if not course.signal("entropy").size:
        learns = course.setting("agent.learn_temperature")
        field = "agent.target_entropy" if learns else "agent.initial_entropy_temperature"
        fix = f"Raise {field}."
    elif values and course.setting("agent.initial_policy_std") < 2 * LEAST_STD:
        field = "agent.initial_policy_std"
        fix = f"Raise {field} to about 0.5."
    else:
        field = "agent.beta_entropy"
        beta = course.setting(field)
        floor = ", or give the std a floor with agent.policy_std_bounds" * bool(values)
        fix = (
            f"Raise {field} from {beta:g} to about {max(3 * beta, 0.01):g}{floor}. "
            f"{_lower_the_rate(course)} if it fell within a few updates."
        )
    symptom = (
        f"The policy's entropy is {now:.2g} nats, and under {least:.2g} it hardly tries anything "
        "new."
    )
    yield _harmful_if(course.is_stuck, Finding("entropy-collapse", symptom, field, fix))


def judge_kl(course: Course) -> Iterator[Remark]:
    if not (kl := course.signal("kl")).size or kl.max() <= MOST_KL:
        return
    fix = f"{_lower_the_rate(course)}."
    if course.setting("agent.optimization_epochs") > 1:
        fix += " Fewer agent.optimization_epochs also help."
    if course.setting("agent.max_policy_kl") is None:
        fix += " agent.max_policy_kl = 0.02 lowers the rate as needed."
    symptom = (
        f"Learning moved the policy by a KL of up to {number(kl.max())} nats from the one that "
        "acted. Healthy runs stay under about 0.1."
    )
    finding = Finding("exploding-kl", symptom, "learning_rate", fix)
    yield _harmful_if(not course.has_succeeded, finding)


def judge_values(course: Course) -> Iterator[Remark]:
    values = course.signal("mean_q", "mean_value")
    if not values.size or not course.returns.size:
        return
    ceiling = _largest_value(course)
    # An explosion that kills the network's units leaves calm values behind.
    suspects = values if course.is_stuck else values[-1:]
    has_precedent = np.where(suspects > 0, course.returns.max() > 0, course.returns.min() < 0)
    limits = np.maximum(np.where(has_precedent, VALUE_MARGIN, 1) * ceiling, LEAST_WILD_VALUE)
    if not (wild := suspects[np.abs(suspects) > limits]).size:
        return
    if course.setting("agent.discount") == 1:
        field = "agent.discount"
        fix = f"Set {field} below 1: a time limit is no end, so values add up for ever."
    else:
        field, fix = "learning_rate", f"{_lower_the_rate(course)}."
        if course.signal("mean_q").size:
            fix += (
                " A slower target network also helps: raise "
                "agent.num_steps_between_copying_online_weights_to_target."
            )
    symptom = (
        f"The mean value reached {number(max(wild, key=abs))}, and the run's rewards explain at "
        f"most ±{number(ceiling)}."
    )
    yield Finding("exploding-values", symptom, field, fix)


def _largest_value(course: Course) -> float:
    """In scaled rewards: an episode's whole return at once, or its mean reward for ever."""
    discount = course.setting("agent.discount")
    horizon = 1 / (1 - discount) if discount < 1 else float(course.lengths.max())
    if course.setting("agent.standardize_rewards") or course.setting("agent.normalize_values"):
        return 2 * horizon  # a standardised reward is about 1
    sizes = np.abs(course.returns) * np.maximum(1, horizon / course.lengths)
    largest = float(sizes.max() / course.setting("env.reward_scaling"))
    bounds = [course.setting(f"env.reward_clipping_{side}") for side in ("min", "max")]
    if None not in bounds:  # clipped rewards need not add up to anything like the raw return
        largest = horizon * max(map(abs, bounds))
    entropies, temperatures = course.signal("actor/entropy"), course.signal("actor/temperature")
    if entropies.size and temperatures.size:  # SAC counts entropy as reward
        largest += horizon * float(np.abs(entropies).max() * temperatures.max())
    if "CategoricalQ" in course.setting("agent.output_types"):  # it starts amid its atoms
        largest = max(largest, *(abs(course.setting(f"agent.v_{end}")) for end in ("min", "max")))
    return largest


def judge_saturation(course: Course) -> Iterator[Remark]:
    if not (shares := course.signal("action_saturation")).size:
        return
    replays = course.signal("mean_q").size
    share = shares[-1] if replays else lately(shares)
    if share <= (MOST_SATURATION_IN_REPLAY if replays else MOST_SATURATION):
        return
    noise = "exploration.final_noise_variance_percentage"
    policy, dimensions = course.setting("exploration.policy"), len(course.actions.bounded)
    entropy = course.signal("entropy")
    if policy == "AdditiveNoise" and course.setting(noise) > 1:
        field = noise
        fix = f"Lower {field} and its initial_ twin: they are shares of the range, such as 0.1."
    elif entropy.size and lately(entropy) > 3 * dimensions:  # a std of 5 has about 3 nats
        field = "agent.policy_std_bounds"
        fix = f"The policy's std is far wider than the bounds. Set {field} = (0.1, 1.0)."
    elif course.signal("actor/entropy").size or not (
        entropy.size or course.signal("actor/loss").size
    ):
        field, fix = "learning_rate", f"{_lower_the_rate(course)}."  # SAC and NAF have no penalty
    else:
        field = "agent.action_bounds_penalty"
        fix = (
            f"Set agent.squash_policy_mean = False and {field} = "
            f"{max(3 * course.setting(field), 1):g}, which pulls actions back. "
            f"{_lower_the_rate(course)} if it happened within a few updates."
        )
    symptom = f"{share:.0%} of the continuous actions lie at a bound, where little can be learned."
    yield _harmful_if(course.is_stuck, Finding("saturated-actions", symptom, field, fix))


def judge_critic(course: Course) -> Iterator[Remark]:
    explained = course.signal("explained_variance")
    if explained.size < 4 or (best := explained[explained.size // 2 :].max()) >= LEAST_EXPLAINED:
        return
    # Once all episodes go equally well, there is no variance left to explain.
    if course.has_improved and explained.max() >= 2 * LEAST_EXPLAINED:
        return
    if course.steps < STEPS_FOR_A_CRITIC * (2 if course.has_improved else 1):
        return
    heads = zip(
        course.setting("agent.output_types"), course.setting("agent.loss_weights"), strict=False
    )
    if any(head in ("V", "PPO_V") and weight < 0.05 for head, weight in heads):
        field = "agent.loss_weights"
        fix = f"Raise the V head's entry in {field} to about 0.5."
    elif not course.setting("agent.standardize_rewards"):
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
    yield _harmful_if(not course.has_succeeded, Finding("useless-critic", symptom, field, fix))
