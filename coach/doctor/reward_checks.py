"""Judging what an environment paid."""

import math
from collections.abc import Iterator

import numpy as np

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.random_play import PlayResult
from coach.env_spec import Array
from coach.parameters import CategoricalDQN, Preset

LARGE = 100.0
"""The root mean square of the rewards that are not 0, as the agent gets them."""
TINY = 1e-3
"""The largest of them."""


def judge_rewards(preset: Preset, trial: PlayResult, *, learned_from: bool) -> Iterator[Remark]:
    raw = np.array(trial.rewards)
    if (bad := np.flatnonzero(~np.isfinite(raw))).size:
        yield Fault(
            "not-finite",
            f"The reward was {raw[bad[0]]} at step {bad[0] + 1:,}, which would end a run.",
            "env.level",
            "Mend the reward of the environment that env.level names.",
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
    low, high = env.reward_clipping_min, env.reward_clipping_max
    scaled = raw / env.reward_scaling
    scaled = scaled if low is None and high is None else scaled.clip(low, high)
    if not preset.agent.standardize_rewards:
        if finding := _scale(preset, scaled):
            yield finding
        elif isinstance(preset.agent, CategoricalDQN):
            yield from _support(preset, scaled, trial.lengths)


def _scale(preset: Preset, rewards: Array) -> Fault | None:
    paid = np.abs(rewards[rewards != 0])
    size = math.hypot(*paid) / math.sqrt(paid.size) if paid.size else 0.0
    if not size or (size <= LARGE and paid.max() >= TINY):
        return None
    effect = "Its gradients will be huge" if size > LARGE else "A fresh network's noise is larger"
    return Fault(
        "reward-scale",
        f"The agent would learn from rewards of about {number(size)}. {effect}.",
        "env.reward_scaling",
        f"Set env.reward_scaling = {float(f'{size * preset.env.reward_scaling:.0e}'):g}, which "
        "divides them; or set agent.standardize_rewards = True.",
    )


def _support(preset: Preset, rewards: Array, lengths: list[int]) -> Iterator[Fault]:
    """C51 cannot tell returns apart that lie beyond its atoms."""
    agent, returns = preset.agent, rewards.copy()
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
