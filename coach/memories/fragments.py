"""On-policy experience, kept as fragments: consecutive steps of one episode."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coach.problem import FIRST, Array, Arrays


@dataclass(frozen=True)
class Rollout:
    """Fragments laid end to end."""

    steps: Arrays
    """[S, ...] what was recorded of each step."""
    final: Arrays
    """[F, ...] the inputs that each fragment's last step led to, to bootstrap from."""
    lengths: Array
    """[F] steps in each fragment."""

    def __len__(self) -> int:
        return int(self.lengths.sum())

    @property
    def last(self) -> Array:
        """[S] true on the last step of each fragment."""
        flags = np.zeros(len(self), bool)
        flags[np.cumsum(self.lengths) - 1] = True
        return flags

    @property
    def times(self) -> Array:
        """[S] each step's place in its fragment."""
        return np.concatenate([np.arange(length) for length in self.lengths])

    def marked_steps(self) -> Arrays:
        """The steps, with flags on the first and the last of each fragment."""
        last = self.last
        return self.steps | {"last": last, FIRST: np.roll(last, 1)}

    def with_steps(self, **fields: Array) -> Self:
        return replace(self, steps=self.steps | fields)

    def rows(self) -> list[Array]:
        """The rows of each fragment."""
        return np.split(np.arange(len(self)), np.cumsum(self.lengths)[:-1])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(dicts: list[Arrays]) -> Arrays:
            return {key: np.concatenate([each[key] for each in dicts]) for key in dicts[0]}

        return cls(
            joined([part.steps for part in parts]),
            joined([part.final for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )


class Fragments:
    """One open fragment for each environment, and the closed ones in the order they closed.

    Environments may step at different rates. A step is written in two halves: `begin` when the
    agent acts, and `complete` when the environment answers.
    """

    def __init__(self, envs: int) -> None:
        self.lengths = np.zeros(envs, np.int64)
        """Complete steps in each open fragment."""
        self.closed: list[Rollout] = []
        self._open: Arrays = {}

    def begin(self, envs: Array, fields: Arrays) -> None:
        times = self.lengths[envs]
        needed = int(times.max()) + 1
        for key, values in fields.items():
            if key not in self._open or self._open[key].shape[1] < needed:
                self._grow(key, values, needed)
            self._open[key][envs, times] = values

    def complete(self, envs: Array, fields: Arrays) -> None:
        self.begin(envs, fields)
        self.lengths[envs] += 1

    def _grow(self, key: str, like: Array, needed: int) -> None:
        grown = np.empty((len(self.lengths), max(32, 2 * needed - 2), *like.shape[1:]), like.dtype)
        if key in self._open:
            grown[:, : self._open[key].shape[1]] = self._open[key]
        self._open[key] = grown

    def close(self, envs: Array, final: Arrays) -> None:
        """End these environments' fragments. `final` has a row for each, to bootstrap from."""
        for row, env in enumerate(envs):
            if length := self.lengths[env]:
                steps = {key: array[env, :length].copy() for key, array in self._open.items()}
                own = {key: array[row : row + 1] for key, array in final.items()}
                self.closed.append(Rollout(steps, own, np.array([length])))
        self.lengths[envs] = 0

    def take(self, count: int) -> Rollout:
        """Remove the oldest closed fragments."""
        taken, self.closed = self.closed[:count], self.closed[count:]
        return Rollout.join(taken)
