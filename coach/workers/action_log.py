"""The actions of the episodes in progress, from which they can be played again."""

from dataclasses import astuple

import numpy as np

from coach.env_spec import Array
from coach.state import State, loaded
from coach.workers.seeds import SeedStream

MOST_ACTIONS = 100_000
"""A longer episode is not kept, and so begins anew when its run resumes."""
_MOST_UNSORTED = 1024


class ActionLog:
    """For each environment: the number of its episode, and that episode's actions so far."""

    def __init__(self, episodes: SeedStream, envs: int) -> None:
        self.episodes = episodes
        self._numbers = [0] * envs
        self._actions: list[list[Array] | None] = [[] for _ in range(envs)]
        self._unsorted: list[tuple[Array, Array, Array]] = []

    def note(self, envs: Array, actions: Array, ended: Array) -> None:
        self._unsorted.append((envs, actions, ended))
        if len(self._unsorted) == _MOST_UNSORTED:
            self._sort()

    def _sort(self) -> None:
        if not self._unsorted:
            return
        envs, actions, ended = map(np.concatenate, zip(*self._unsorted, strict=True))
        self._unsorted.clear()
        order = np.argsort(envs, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(envs[order])) + 1):
            env, ends = envs[rows[0]], np.flatnonzero(ended[rows])
            if ends.size:
                self.begin(env, self._numbers[env] + len(ends))
                rows = rows[ends[-1] + 1 :]
            if (kept := self._actions[env]) is not None:
                kept.append(actions[rows])
                self._actions[env] = kept if sum(map(len, kept)) <= MOST_ACTIONS else None

    def number(self, env: int) -> int:
        self._sort()
        return self._numbers[env]

    def actions(self, env: int) -> Array | None:
        """None if the episode cannot be played again."""
        self._sort()
        kept = self._actions[env]
        return None if kept is None else np.concatenate(kept or [np.zeros((0, 0), np.float32)])

    def begin(self, env: int, number: int) -> None:
        self._sort()
        self._numbers[env], self._actions[env] = number, []

    def invalidate(self, env: int) -> None:
        self._sort()
        self._actions[env] = None

    def state(self) -> State:
        actions = [self.actions(env) for env in range(len(self._numbers))]
        return {"episodes": astuple(self.episodes), "numbers": self._numbers, "actions": actions}

    @classmethod
    def restored(cls, state: State) -> "ActionLog":
        action_log = cls(SeedStream(*state["episodes"]), 0)
        action_log._numbers = list(state["numbers"])
        action_log._actions = [
            each if each is None else [each] for each in loaded(state["actions"])
        ]
        return action_log
