"""From rows of a replay to batches: n-step returns, and sequences with burn-in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from coach.env_spec import FIRST, Array, Arrays
from coach.memories.replay import Replay

NEXT = "next/"
Value = TypeVar("Value")


def following(batch: dict[str, Value]) -> dict[str, Value]:
    """The network's inputs where each transition of a batch ends."""
    return {key.removeprefix(NEXT): value for key, value in batch.items() if key.startswith(NEXT)}


@dataclass(frozen=True)
class Batch:
    """Sequences laid end to end. Without an LSTM, each is one transition."""

    steps: Arrays
    """[S, ...] the inputs and `'action'`; and with a horizon, the `'reward'` summed over it, the
    `'discount'` for what lies beyond it, and the `following` inputs."""
    ids: Array
    """[S] their rows in the replay."""
    bounds: Array
    """[sequences + 1] where each sequence starts, and where the last one ends."""


@dataclass(frozen=True)
class Batcher:
    horizon: int
    """Steps until a target bootstraps; 0 if none does."""
    length: int = 1
    burn_in: int = 0
    unroll: Callable[[Arrays], Arrays] | None = None
    """For an LSTM: from sequences of inputs to the states before each of their steps."""

    def __call__(self, replay: Replay, starts: Array) -> Batch:
        ring, horizon, length = replay.ring, self.horizon, self.length
        if length == horizon == 1 and not self.unroll:
            return _transitions(replay, starts)
        path = replay.walk(starts, length + max(horizon - 1, 0))
        moved = path[:, 1:] != path[:, :-1]
        real = moved[:, :length]
        ids = path[:, :length][real]
        steps = replay.inputs(ids) | {"action": ring.read("action", ids)}
        if horizon:
            rewards = np.where(moved, ring.read("reward", path[:, :-1]), 0)
            discounts = np.where(moved, ring.read("discount", path[:, :-1]), 1)
            total, discount = rewards[:, :length], discounts[:, :length]
            for ahead in range(1, horizon):
                total = total + discount * rewards[:, ahead : ahead + length]
                discount = discount * discounts[:, ahead : ahead + length]
            steps |= {"reward": total[real], "discount": discount[real]}
            for key, values in replay.inputs(path[:, horizon:][real]).items():
                steps[NEXT + key] = values
        if self.unroll:
            steps |= self._fresh_states(replay, path, real)
        return Batch(steps, ids, np.concatenate([[0], real.sum(axis=1).cumsum()]))

    def _fresh_states(self, replay: Replay, path: Array, real: Array) -> Arrays:
        """Stored states are stale. Run on from them, from `burn_in` steps earlier (R2D2)."""
        assert self.unroll
        earlier = replay.walk(path[:, 0], self.burn_in, "previous")[:, :0:-1]
        window = np.concatenate([earlier, path], axis=1)
        distinct = np.diff(window, prepend=-1) != 0
        rows = (distinct.cumsum().reshape(window.shape) - 1)[:, self.burn_in :]
        firsts = np.nonzero(distinct)[1] == 0
        fresh = {FIRST: np.nonzero(real)[1] == 0}
        for key, states in self.unroll(replay.inputs(window[distinct]) | {FIRST: firsts}).items():
            fresh[key] = states[rows[:, : self.length][real]]
            if self.horizon:
                fresh[NEXT + key] = states[rows[:, self.horizon :][real]]
        return fresh


def _transitions(replay: Replay, ids: Array) -> Batch:
    """The usual case, in a third of the time: a row that is drawn always has a next one."""
    steps = replay.inputs(ids) | replay.ring.read_all(("action", "reward", "discount", "next"), ids)
    for key, values in replay.inputs(steps.pop("next")).items():
        steps[NEXT + key] = values
    return Batch(steps, ids, np.arange(len(ids) + 1))
