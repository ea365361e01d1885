"""A replay buffer whose batches have equally many steps of each command."""

import numpy as np

from coach.env_spec import Array, input_key
from coach.memories.base import MemoryContext
from coach.memories.replay_buffer import ReplayBuffer
from coach.memories.ring import VALID


class BalancedReplay(ReplayBuffer):
    """Samples each value of one Discrete input equally often, of the values that it holds.

    Args:
        selector: the name of that input.
        horizon, imitates: as in `ReplayBuffer`.
    """

    def __init__(
        self,
        context: MemoryContext,
        selector: str,
        *,
        horizon: int | None = None,
        imitates: bool = False,
    ) -> None:
        super().__init__(context, horizon=horizon, imitates=imitates)
        context.env_spec.discrete_input(selector, "agent.balance_batches_by")
        self._key = input_key(selector)
        self._groups: list[Array] = []
        self._grouped_at: tuple[int, int, int] | None = None

    def sample_ids(self, count: int, random: np.random.Generator) -> Array:
        """The values take turns, so that each minibatch of the sample is balanced too."""
        groups = self._ids_by_value()
        if not groups:
            return np.zeros(0, np.int64)
        ids = np.empty(count, np.int64)
        for turn, index in enumerate(random.permutation(len(groups))):
            own = ids[turn :: len(groups)]
            own[:] = random.choice(groups[index], len(own))
        return ids

    def _ids_by_value(self) -> list[Array]:
        """For each value that occurs, the rows that may be sampled. Found anew after a write."""
        ring = self.storage.ring
        if self._grouped_at != (ring.oldest, ring.end, ring.num_valid):
            self._grouped_at = (ring.oldest, ring.end, ring.num_valid)
            ids = np.arange(ring.oldest, ring.end)
            ids = ids[ring.read(VALID, ids)]
            if ring.oldest:
                ids = ids[self.storage.is_intact(ids, self.reader.burn_in)]
            one_hot = ring.read(self._key, ids).astype(bool)
            self._groups = [ids[has_value] for has_value in one_hot.T if has_value.any()]
        return self._groups
