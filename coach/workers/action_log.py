"""The actions of the episodes in progress, from which a resumed run plays them again."""

from dataclasses import astuple
from typing import Self

import numpy as np

from coach.env_spec import Array
from coach.state import State, loaded
from coach.workers.seeds import SeedStream

MOST_ACTIONS = 100_000
"""A longer episode's actions are dropped, so it restarts when its run resumes."""
_MOST_PENDING = 1024


class ActionLog:
    """For each environment: the number of its current episode, and that episode's actions so far.

    To keep a step cheap, `record` only queues its arrays. They are sorted by environment in bulk.
    """

    def __init__(self, episodes: SeedStream, envs: int) -> None:
        self.episodes = episodes
        self._numbers = [0] * envs
        self._chunks: list[list[Array] | None] = [[] for _ in range(envs)]
        """Each environment's actions in pieces, or None if its episode cannot be played again."""
        self._lengths = [0] * envs
        self._pending: list[tuple[Array, Array, Array]] = []

    def record(self, envs: Array, actions: Array, done: Array) -> None:
        """Log one step of these environments. The arrays are kept, and must not change."""
        self._pending.append((envs, actions, done))
        if len(self._pending) == _MOST_PENDING:
            self._flush()

    def number(self, env: int) -> int:
        """Return the number of an environment's current episode."""
        self._flush()
        return self._numbers[env]

    def position(self, env: int) -> tuple[int, int]:
        """Return the number of an environment's current episode, and of its logged actions."""
        self._flush()
        return self._numbers[env], self._lengths[env]

    def actions(self, env: int) -> Array | None:
        """Return the episode's [T, action_size] actions, or None if it cannot be played again."""
        self._flush()
        chunks = self._chunks[env]
        if chunks is None:
            return None
        return np.concatenate(chunks) if chunks else np.zeros((0, 0), np.float32)

    def begin(self, env: int, number: int) -> None:
        """Log that an environment was reset to the episode of this number."""
        self._flush()
        self._numbers[env] = number
        self._lengths[env] = 0
        self._chunks[env] = []

    def invalidate(self, env: int) -> None:
        """Mark an environment's current episode as one that cannot be played again."""
        self._flush()
        self._chunks[env] = None

    def state(self) -> State:
        actions = [self.actions(env) for env in range(len(self._numbers))]
        return {"episodes": astuple(self.episodes), "numbers": self._numbers, "actions": actions}

    @classmethod
    def from_state(cls, state: State) -> Self:
        log = cls(SeedStream(*state["episodes"]), envs=0)
        log._numbers = list(state["numbers"])
        log._chunks = [None if each is None else [each] for each in loaded(state["actions"])]
        log._lengths = [0 if each is None else len(each[0]) for each in log._chunks]
        return log

    def _flush(self) -> None:
        """Sort the pending steps by environment, and keep those of the current episodes."""
        if not self._pending:
            return
        envs, actions, done = (np.concatenate(part) for part in zip(*self._pending, strict=True))
        self._pending.clear()
        order = np.argsort(envs, kind="stable")
        env_changes = np.flatnonzero(np.diff(envs[order])) + 1
        for rows in np.split(order, env_changes):
            env = envs[rows[0]]
            ends = np.flatnonzero(done[rows])
            if ends.size:
                self._numbers[env] += len(ends)
                self._lengths[env] = 0
                self._chunks[env] = []
                rows = rows[ends[-1] + 1 :]
            self._lengths[env] += len(rows)
            chunks = self._chunks[env]
            if chunks is None:
                continue
            chunks.append(actions[rows])
            if self._lengths[env] > MOST_ACTIONS:
                self._chunks[env] = None
