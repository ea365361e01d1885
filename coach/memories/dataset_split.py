"""Which episodes of a dataset a run learns from, and which it holds out."""

import numpy as np

from coach.env_spec import Array
from coach.parameters import Preset
from coach.parameters.environments import has_environment


def split_episodes(preset: Preset, count: int) -> tuple[Array, Array]:
    """The indices of the training episodes and of the held-out ones, among `count`.

    They are the same for every seed, so that runs are judged on the same episodes. The imitation
    and offline agents hold some out, and so does any agent that has no environment.
    """
    if has_environment(preset.env) and not preset.agent._holds_out:
        return np.arange(count), np.arange(0)
    return split_by_share(count, preset.agent.held_out_share)


def split_by_share(count: int, share: float) -> tuple[Array, Array]:
    """The same for a given share. Any share above 0 holds one out, unless there is only one."""
    order = np.random.default_rng(0).permutation(count)
    held_out = min(max(round(share * count), 1), count - 1) if share else 0
    return order[held_out:], order[:held_out]
