"""Checks of the rewards seen in random play."""

import math
from collections.abc import Iterator

import numpy as np

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.random_play import PlayResult
from coach.env_spec import Array
from coach.parameters import CategoricalDQN, Preset

LARGE = 100.0
"""Rewards are too large if the root mean square of the scaled non-zero ones exceeds this."""
TINY = 1e-3
"""They are too small if all lie under this."""


def check_rewards(preset: Preset, played: PlayResult, *, learned_from: bool) -> Iterator[Remark]:
    """Check that rewards are finite and, if the agent learns from them, well scaled."""
    raw = np.array(played.rewards)
    bad = np.flatnonzero(~np.isfinite(raw))
    if bad.size:
        yield Fault(
            "not-finite",
            f"The reward was {raw[bad[0]]} at step {bad[0] + 1:,}, which would end a run.",
            "env.level",
            "Fix the reward of the environment that env.level names.",
        )
    elif raw.size and not raw.any():
        yield Note("Every reward was 0. An agent learns nothing until it chances on another.")
    elif raw.size and raw.min() == raw.max():
        yield Note(f"Every reward was {number(raw[0])}.")
    elif raw.size:
        yield Note(f"Rewards ran from {number(raw.min())} to {number(raw.max())}.")
    if bad.size or not learned_from or not raw.any():
        return
    env = preset.env
    low = env.reward_clipping_min
    high = env.reward_clipping_max
    scaled = raw / env.reward_scaling
    if low is not None or high is not None:
        scaled = scaled.clip(low, high)
    if not preset.agent.standardize_rewards:
        if fault := _check_scale(preset, scaled):
            yield fault
        elif isinstance(preset.agent, CategoricalDQN):
            yield from _check_support(preset, scaled, played.lengths)


def _check_scale(preset: Preset, rewards: Array) -> Fault | None:
    nonzero = np.abs(rewards[rewards != 0])
    size = math.hypot(*nonzero) / math.sqrt(nonzero.size) if nonzero.size else 0.0
    if not size or (size <= LARGE and nonzero.max() >= TINY):
        return None
    effect = "Its gradients will be huge" if size > LARGE else "A fresh network's noise is larger"
    return Fault(
        "reward-scale",
        f"The agent would learn from rewards of about {number(size)}. {effect}.",
        "env.reward_scaling",
        f"Set env.reward_scaling = {float(f'{size * preset.env.reward_scaling:.0e}'):g}, which "
        "divides them; or set agent.standardize_rewards = True.",
    )


def _check_support(preset: Preset, rewards: Array, lengths: list[int]) -> Iterator[Fault]:
    """Check that returns lie within the support of C51, which clips them to it."""
    agent = preset.agent
    returns = rewards.copy()  # each episode below is a view, which is summed in place
    for episode in np.split(returns, np.cumsum(lengths, dtype=int)):
        for time in reversed(range(len(episode) - 1)):
            episode[time] += agent.discount * episode[time + 1]
    share = np.mean((returns < agent.v_min) | (returns > agent.v_max))
    if share > 0.5:
        field = "agent.v_max" if np.median(returns) > agent.v_max else "agent.v_min"
        yield Fault(
            "reward-scale",
            f"Discounted returns ran from {number(returns.min())} to {number(returns.max())}, and "
            f"{share:.0%} lay outside the {agent.v_min:g} to {agent.v_max:g} that the agent can "
            "predict.",
            field,
            "Set agent.v_min and agent.v_max to cover the returns of bad and of good play.",
        )
