"""From rows of a replay to transitions: n-step returns, and an LSTM's sequences with burn-in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coach.env_spec import FIRST, Array, Arrays
from coach.memories.batches import NEXT, Transitions
from coach.memories.replay_storage import ReplayStorage


@dataclass
class ReplaySample:
    """Sequences from a replay, laid end to end. Without an LSTM, each is one transition."""

    steps: Transitions
    """[S, ...] the transitions, as NumPy arrays."""
    ids: Array
    """[S] their rows in `storage`."""
    bounds: Array
    """[sequences + 1] where each sequence starts, and where the last one ends."""
    storage: ReplayStorage
    ends_round: bool = True
    """Whether it has the last of the updates that are now due. Many take several samples."""


@dataclass(frozen=True)
class SequenceReader:
    """Reads the sequences that start at some rows."""

    horizon: int
    """The steps until a target bootstraps; 0 if none does, and there are no rewards to read."""
    length: int = 1
    """The most transitions in a sequence."""
    burn_in: int = 0
    unroll: Callable[[Arrays], Arrays] | None = None
    """For an LSTM: from sequences of inputs to the states before each of their steps."""
    standardize: Callable[[Array], Array] = np.asarray
    """From the stored rewards to those to learn from."""
    fields: tuple[str, ...] = ("action",)
    """What to read of each transition's first step, beside the network's inputs."""

    def read(self, storage: ReplayStorage, starts: Array) -> ReplaySample:
        if self.length == self.horizon == 1 and not self.unroll:
            return self._read_single_steps(storage, starts)
        path = storage.walk(starts, self.length + max(self.horizon - 1, 0))
        is_step = path[:, 1:] != path[:, :-1]  # a path repeats its last row at an episode's end
        is_real = is_step[:, : self.length]
        ids = path[:, : self.length][is_real]
        steps = Transitions(storage.inputs(ids) | storage.ring.read_all(self.fields, ids))
        if self.horizon:
            rewards, discounts = self._n_step_sums(storage, path, is_step)
            steps.update(reward=rewards[is_real], discount=discounts[is_real])
            for key, values in storage.inputs(path[:, self.horizon :][is_real]).items():
                steps[NEXT + key] = values
        if self.unroll:
            steps.update(self._fresh_states(storage, path, is_real))
        bounds = np.concatenate([[0], is_real.sum(axis=1).cumsum()])
        return ReplaySample(steps, ids, bounds, storage)

    def _read_single_steps(self, storage: ReplayStorage, ids: Array) -> ReplaySample:
        """The usual case, in a third of the time: a row that is sampled always has a next one."""
        steps = Transitions(storage.inputs(ids))
        steps.update(storage.ring.read_all((*self.fields, "reward", "discount", "next"), ids))
        steps["reward"] = self.standardize(steps["reward"])
        for key, values in storage.inputs(steps.pop("next")).items():
            steps[NEXT + key] = values
        return ReplaySample(steps, ids, np.arange(len(ids) + 1), storage)

    def _n_step_sums(
        self, storage: ReplayStorage, path: Array, is_step: Array
    ) -> tuple[Array, Array]:
        """[N, length] the discounted sum of `horizon` rewards, and the discount beyond them."""
        rewards = np.where(is_step, self.standardize(storage.ring.read("reward", path[:, :-1])), 0)
        discounts = np.where(is_step, storage.ring.read("discount", path[:, :-1]), 1)
        return n_step_sums(rewards, discounts, self.horizon)

    def _fresh_states(self, storage: ReplayStorage, path: Array, is_real: Array) -> Arrays:
        """Recompute the stale recurrent states, from those `burn_in` steps earlier (R2D2)."""
        assert self.unroll
        earlier = storage.walk(path[:, 0], self.burn_in, "previous")[:, :0:-1]
        window = np.concatenate([earlier, path], axis=1)
        is_distinct = np.diff(window, prepend=-1) != 0
        rows = (is_distinct.cumsum().reshape(window.shape) - 1)[:, self.burn_in :]
        inputs = storage.inputs(window[is_distinct]) | {FIRST: np.nonzero(is_distinct)[1] == 0}

        fresh = {FIRST: np.nonzero(is_real)[1] == 0}
        for key, states in self.unroll(inputs).items():
            fresh[key] = states[rows[:, : self.length][is_real]]
            if self.horizon:
                fresh[NEXT + key] = states[rows[:, self.horizon :][is_real]]
        return fresh


def n_step_sums(rewards: Array, discounts: Array, steps: int) -> tuple[Array, Array]:
    """The discounted sum of each `steps` rewards in a row, and the discount beyond them.

    The arguments are [N, L + steps - 1], with 0 and 1 past an episode's end. The results are
    [N, L].
    """
    length = rewards.shape[1] - steps + 1
    total, discount = rewards[:, :length], discounts[:, :length]
    for ahead in range(1, steps):
        total = total + discount * rewards[:, ahead : ahead + length]
        discount = discount * discounts[:, ahead : ahead + length]
    return total, discount
