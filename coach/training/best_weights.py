"""`restore_best_weights`: remembering the weights under which training episodes went best."""

import math
from collections import deque
from statistics import fmean
from typing import TYPE_CHECKING

from coach.state import Stateful

if TYPE_CHECKING:
    from coach.networks.network import BaseNetwork

EPISODES = 100


class BestWeights(Stateful):
    """Scores the weights between two updates by their own episodes, or else by the last 100."""

    checkpoint_fields = {
        "playing": "_playing",
        "best": "_best",
        "best_score": "_best_score",
        "own": "_own",
        "latest": "_latest",
    }

    def __init__(self, network: "BaseNetwork") -> None:
        self._network = network
        self._playing = self._best = network.get_weights()
        self._best_score = -math.inf
        self._own: list[float] = []
        self._latest: deque[float] = deque(maxlen=EPISODES)

    def add_episode(self, total_reward: float) -> None:
        self._own.append(total_reward)
        self._latest.append(total_reward)

    def note_update(self) -> None:
        """The episodes so far belong to the weights before this update."""
        if len(self._latest) == EPISODES:
            score = fmean(self._own if len(self._own) > EPISODES else self._latest)
            if score >= self._best_score:
                self._best, self._best_score = self._playing, score
        self._playing = self._network.get_weights()
        self._own.clear()

    def bring_back(self) -> None:
        """With fewer than 100 episodes nothing has been scored, and the last weights stay."""
        if self._best_score > -math.inf:
            self._network.set_weights(self._best)
