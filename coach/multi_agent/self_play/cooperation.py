"""Noticing that the sides of a game in self-play cooperate."""

import numpy as np

from coach.env_spec import Array

ENOUGH_EPISODES = 40
"""How many it judges by. An episode with the same returns as the one before does not count."""
LEAST_CORRELATION = 0.7
"""It is 1 for a common reward, 0 for unrelated ones, and -1 in a zero-sum game."""
COOPERATION_WARNING = (
    "Self-play takes the game's sides for rivals, but their returns rise and fall together. If "
    "they cooperate, its copies and evaluation opponents replace the learner's partners, and wins "
    "and ratings mean nothing. Then start a new run with self_play_copies = 0, and without "
    "evaluation_opponents."
)


class CooperationCheck:
    """Looks at a game's first episodes, until it is known whether its sides gain together."""

    def __init__(self) -> None:
        self.is_cooperative = False
        self._episodes: list[Array] = []

    def add_episode(self, returns: Array) -> None:
        """Take the [sides] returns of an episode that has ended."""
        if len(self._episodes) == ENOUGH_EPISODES:
            return
        if self._episodes and np.array_equal(returns, self._episodes[-1]):
            return  # a long row of draws or time-outs shows nothing
        self._episodes.append(returns)
        if len(self._episodes) == ENOUGH_EPISODES:
            self.is_cooperative = _move_together(np.array(self._episodes))


def _move_together(returns: Array) -> bool:
    """Whether each side's column of [episodes, sides] returns correlates with the others' sum."""
    own = returns - returns.mean(axis=0)
    others = own.sum(axis=1, keepdims=True) - own
    covariances = (own * others).mean(axis=0)
    return bool((covariances > LEAST_CORRELATION * own.std(axis=0) * others.std(axis=0)).all())
