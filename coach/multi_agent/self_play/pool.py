"""The pool of a learner's earlier copies: which there are, and their Elo ratings."""

from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.state import Stateful

ELO_STEP = 4.0
"""Elo's K: the most that one episode moves a rating. It is small, since episodes are many."""


class CopyPool(Stateful):
    """The steps and ratings of the newest `size` copies. Their weights are in `CopiesPlayer`.

    The copies take turns in `size + 1` slots. So the one that has just left the pool can still
    finish its episodes.
    """

    checkpoint_fields = {"made": "num_made", "steps": "steps", "ratings": "ratings", "elo": "elo"}

    def __init__(self, size: int) -> None:
        self.size = size
        self.num_slots = size + 1
        self.num_made = 1
        """The copies so far. The first is of the initial weights, in slot 0."""
        self.steps = np.zeros(self.num_slots, int)
        """[slots] the step at which each copy was made."""
        self.ratings = np.zeros(self.num_slots)
        """[slots] the learner's rating at that step."""
        self.elo = 0.0
        """The learner's rating."""

    def slots(self) -> Array:
        """The slots of the copies in the pool, oldest first."""
        return np.arange(max(self.num_made - self.size, 0), self.num_made) % self.num_slots

    @property
    def newest_step(self) -> int:
        return int(self.steps[(self.num_made - 1) % self.num_slots])

    def add(self, step: int) -> int:
        """Enter a copy of the learner as it is now, and return the slot for its weights."""
        slot = self.num_made % self.num_slots
        self.steps[slot], self.ratings[slot] = step, self.elo
        self.num_made += 1
        return slot

    def rate(self, slot: int, score: float) -> None:
        """Update the learner's rating by an episode's score, from 0 for a loss to 1 for a win."""
        expected = 1 / (1 + 10 ** ((float(self.ratings[slot]) - self.elo) / 400))
        self.elo += ELO_STEP * (score - expected)

    def summary(self) -> dict[str, Any]:
        copies = [
            {"env_steps": int(self.steps[slot]), "elo": float(self.ratings[slot])}
            for slot in self.slots()
        ]
        return {"elo": self.elo, "copies": copies}
