"""Judging an agent's signals. Each check passes over an agent that lacks its signal."""

import math
from collections.abc import Iterator

import numpy as np

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.run_history import RunHistory, lately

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


def _harmful_if(is_harmful: bool, finding: Fault) -> Remark:
    if is_harmful:
        return finding
    return Note(f"{finding.symptom} The run has learned, so this may be as it should be.")


def _lower_the_rate(history: RunHistory, field: str = "learning_rate") -> str:
    rate = history.setting(field)
    return f"Lower {field} from {rate:g} to about {rate / 10:g}"


def judge_entropy(history: RunHistory) -> Iterator[Remark]:
    if not (entropy := history.signal("entropy", "actor/entropy")).size:
        return
    choices, values = history.actions.choices, len(history.actions.bounded)
    least = LEAST_ENTROPY_SHARE * float(np.log(choices).sum())
    least += values * math.log(LEAST_STD * math.sqrt(2 * math.pi * math.e))
    if (now := lately(entropy)) >= least or (not values and max(choices) == 1):
        return
    if not history.signal("entropy").size:
        learns = history.setting("agent.learn_temperature")
        field = "agent.target_entropy" if learns else "agent.initial_entropy_temperature"
        fix = f"Raise {field}."
    elif values and history.setting("agent.initial_policy_std") < 2 * LEAST_STD:
        field = "agent.initial_policy_std"
        fix = f"Raise {field} to about 0.5."
    else:
        field = "agent.beta_entropy"
        beta = history.setting(field)
        floor = ", or give the std a floor with agent.policy_std_bounds" * bool(values)
        fix = (
            f"Raise {field} from {beta:g} to about {max(3 * beta, 0.01):g}{floor}. "
            f"{_lower_the_rate(history)} if it fell within a few updates."
        )
    symptom = (
        f"The policy's entropy is {now:.2g} nats, and under {least:.2g} it hardly tries anything "
        "new."
    )
    yield _harmful_if(history.is_stuck, Fault("entropy-collapse", symptom, field, fix))


def judge_kl(history: RunHistory) -> Iterator[Remark]:
    if not (kl := history.signal("kl")).size or kl.max() <= MOST_KL:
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
    finding = Fault("exploding-kl", symptom, "learning_rate", fix)
    yield _harmful_if(not history.has_succeeded, finding)


def judge_values(history: RunHistory) -> Iterator[Remark]:
    values = history.signal("mean_q", "mean_value")
    if not values.size or not history.returns.size:
        return
    ceiling = _largest_value(history)
    # An explosion that kills the network's units leaves calm values behind.
    suspects = values if history.is_stuck else values[-1:]
    has_precedent = np.where(suspects > 0, history.returns.max() > 0, history.returns.min() < 0)
    limits = np.maximum(np.where(has_precedent, VALUE_MARGIN, 1) * ceiling, LEAST_WILD_VALUE)
    if not (wild := suspects[np.abs(suspects) > limits]).size:
        return
    if history.setting("agent.discount") == 1:
        field = "agent.discount"
        fix = f"Set {field} below 1: a time limit is no end, so values add up for ever."
    else:
        field, fix = "learning_rate", f"{_lower_the_rate(history)}."
        if history.signal("mean_q").size:
            fix += (
                " A slower target network also helps: raise "
                "agent.num_steps_between_copying_online_weights_to_target."
            )
    symptom = (
        f"The mean value reached {number(max(wild, key=abs))}, and the run's rewards explain at "
        f"most ±{number(ceiling)}."
    )
    yield Fault("exploding-values", symptom, field, fix)


def _largest_value(history: RunHistory) -> float:
    """In scaled rewards: an episode's whole return at once, or its mean reward for ever."""
    discount = history.setting("agent.discount")
    horizon = 1 / (1 - discount) if discount < 1 else float(history.lengths.max())
    if history.setting("agent.standardize_rewards") or history.setting("agent.normalize_values"):
        return 2 * horizon  # a standardised reward is about 1
    sizes = np.abs(history.returns) * np.maximum(1, horizon / history.lengths)
    largest = float(sizes.max() / history.setting("env.reward_scaling"))
    bounds = [history.setting(f"env.reward_clipping_{side}") for side in ("min", "max")]
    if None not in bounds:  # clipped rewards need not add up to anything like the raw return
        largest = horizon * max(map(abs, bounds))
    entropies, temperatures = history.signal("actor/entropy"), history.signal("actor/temperature")
    if entropies.size and temperatures.size:  # SAC counts entropy as reward
        largest += horizon * float(np.abs(entropies).max() * temperatures.max())
    if "CategoricalQ" in history.setting("agent.output_types"):  # it starts amid its atoms
        largest = max(largest, *(abs(history.setting(f"agent.v_{end}")) for end in ("min", "max")))
    return largest


def judge_saturation(history: RunHistory) -> Iterator[Remark]:
    if not (shares := history.signal("action_saturation")).size:
        return
    replays = history.signal("mean_q").size
    share = shares[-1] if replays else lately(shares)
    if share <= (MOST_SATURATION_IN_REPLAY if replays else MOST_SATURATION):
        return
    noise = "exploration.final_noise_variance_percentage"
    policy, dimensions = history.setting("exploration.policy"), len(history.actions.bounded)
    entropy = history.signal("entropy")
    if policy == "AdditiveNoise" and history.setting(noise) > 1:
        field = noise
        fix = f"Lower {field} and its initial_ twin: they are shares of the range, such as 0.1."
    elif entropy.size and lately(entropy) > 3 * dimensions:  # a std of 5 has about 3 nats
        field = "agent.policy_std_bounds"
        fix = f"The policy's std is far wider than the bounds. Set {field} = (0.1, 1.0)."
    elif history.signal("actor/entropy").size or not (
        entropy.size or history.signal("actor/loss").size
    ):
        field, fix = "learning_rate", f"{_lower_the_rate(history)}."  # SAC and NAF have no penalty
    else:
        field = "agent.action_bounds_penalty"
        fix = (
            f"Set agent.squash_policy_mean = False and {field} = "
            f"{max(3 * history.setting(field), 1):g}, which pulls actions back. "
            f"{_lower_the_rate(history)} if it happened within a few updates."
        )
    symptom = f"{share:.0%} of the continuous actions lie at a bound, where little can be learned."
    yield _harmful_if(history.is_stuck, Fault("saturated-actions", symptom, field, fix))


def judge_critic(history: RunHistory) -> Iterator[Remark]:
    explained = history.signal("explained_variance")
    if explained.size < 4 or (best := explained[explained.size // 2 :].max()) >= LEAST_EXPLAINED:
        return
    # Once all episodes go equally well, there is no variance left to explain.
    if history.has_improved and explained.max() >= 2 * LEAST_EXPLAINED:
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
    yield _harmful_if(not history.has_succeeded, Fault("useless-critic", symptom, field, fix))
