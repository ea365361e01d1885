"""Noticing that a game is zero-sum, and telling the user how to see progress in it."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import Array
from coach.multi_agent.plans import PolicyPlan
from coach.parameters import VDN, Preset
from coach.runs.episode_info import POLICY_RETURN
from coach.runs.metric import EvaluationMetric

ENOUGH_EPISODES = 20
"""So many episodes with a winner, and none whose returns add up to more or less than 0."""


class ZeroSumCheck:
    """Looks at a game's first episodes, until it is known whether the game is zero-sum."""

    def __init__(self) -> None:
        self._num_with_winner = 0
        self._has_other_sum = False

    @property
    def is_zero_sum(self) -> bool:
        return self._num_with_winner >= ENOUGH_EPISODES

    def add_episodes(self, returns: Array) -> None:
        """Take the [episodes, seats] returns of episodes that have ended."""
        if self.is_zero_sum or self._has_other_sum:
            return
        stakes = np.abs(returns).sum(axis=1)
        if (np.abs(returns.sum(axis=1)) > 1e-6 * stakes).any():
            self._has_other_sum = True
        else:
            self._num_with_winner += int(np.count_nonzero(stakes))


def zero_sum_advice(preset: Preset, plans: Sequence[PolicyPlan]) -> str | None:
    """What to change in a zero-sum game, or None if the preset already measures progress."""
    general = vars(preset)  # so that no field counts as read
    first = next(plan for plan in plans if plan.learns)
    if len(plans) == 1 and first.preset and isinstance(first.preset.agent, VDN):
        return (
            "The game is zero-sum and all its agents are one team, whose rewards add up to 0. So "
            "it has nothing to learn from. Give each side an entry in `policies`."
        )
    has_opponents = general["self_play_copies"] or general["evaluation_opponents"]
    if has_opponents or not EvaluationMetric.parse(general["evaluation_metric"]).is_return:
        return None
    problem = "The game is zero-sum, so its return is always 0, and cannot show progress."
    if all(plan.learns for plan in plans):
        return (
            f'{problem} With -cp "self_play_copies=5", a new run trains against its earlier '
            "copies, and is evaluated against random play."
        )
    return f"{problem} Judge it by --metric {POLICY_RETURN}{first.name}."
