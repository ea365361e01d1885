"""`restore_best_weights`: remembering the weights under which training episodes went best."""

import math
from collections import deque
from statistics import fmean

from coach.runs.checkpoints import Weights
from coach.state import Stateful

SCORED_EPISODES = 100


class BestWeights(Stateful):
    """Scores the weights between each two updates by training returns, and keeps the best.

    The score is the mean return of the episodes that those weights finished. If they finished
    under 100, it is the mean of the last 100.
    """

    checkpoint_fields = {
        "playing": "_current",
        "best": "_best",
        "best_score": "_best_score",
        "own": "_returns_since_update",
        "latest": "_recent_returns",
    }

    def __init__(self, network: Weights) -> None:
        self._network = network
        self._current = network.get_weights()
        self._best = self._current
        self._best_score = -math.inf
        self._returns_since_update: list[float] = []
        self._recent_returns: deque[float] = deque(maxlen=SCORED_EPISODES)

    def add_episode(self, episode_return: float) -> None:
        self._returns_since_update.append(episode_return)
        self._recent_returns.append(episode_return)

    def note_update(self) -> None:
        """Score the weights that an update has just replaced, and remember the new ones."""
        if len(self._recent_returns) == SCORED_EPISODES:
            if len(self._returns_since_update) > SCORED_EPISODES:
                score = fmean(self._returns_since_update)
            else:
                score = fmean(self._recent_returns)
            if score >= self._best_score:
                self._best = self._current
                self._best_score = score
        self._current = self._network.get_weights()
        self._returns_since_update.clear()

    def load_best(self) -> None:
        """Put the best weights into the network. Before 100 episodes, the last ones stay."""
        if self._best_score > -math.inf:
            self._network.set_weights(self._best)
