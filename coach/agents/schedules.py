"""When an agent learns, and from which rows."""

from abc import ABC, abstractmethod

import numpy as np

from coach.memories.fragments import Fragments, Rollout
from coach.parameters import Preset
from coach.problem import Array, Arrays, select


class Schedule(ABC):
    """Collects an agent's experience, and hands it back when it is time to learn."""

    lets_workers_lag = False
    """Whether `async_training` can apply."""

    def __init__(self, envs: int) -> None:
        self.memory = Fragments(envs)

    def playing(self, idle: Array) -> Array:
        """Which of the environments that could act now should."""
        return idle

    def store(self, envs: Array, fields: Arrays, following: Arrays, over: Array) -> None:
        """Complete a step. `following` are the inputs it led to, and `over` ends its fragment."""
        self.memory.complete(envs, fields)
        closing = over | self._is_full(envs)
        if closing.any():
            self.memory.close(envs[closing], select(following, closing))

    @abstractmethod
    def _is_full(self, envs: Array) -> Array | bool:
        """Which of these environments' fragments close in mid-episode."""

    @abstractmethod
    def take(self) -> Rollout | None:
        """What to learn from now, if anything."""

    @abstractmethod
    def minibatches(self, rollout: Rollout, random: np.random.Generator) -> list[Array]:
        """The rows of each update."""


class FragmentSchedule(Schedule):
    """A3C's schedule: an update for each fragment, or for each few.

    It waits for as many fragments as there are environments, so that advantages can be
    standardised over them all.
    """

    lets_workers_lag = True

    def __init__(self, preset: Preset, envs: int) -> None:
        super().__init__(envs)
        self._longest = preset.agent.num_steps_between_gradient_updates
        self._joined = preset.agent.apply_gradients_every_x_episodes
        self._envs = envs

    def _is_full(self, envs: Array) -> Array:
        full: Array = self.memory.lengths[envs] >= self._longest
        return full

    def take(self) -> Rollout | None:
        count = len(self.memory.closed) // self._joined * self._joined
        return self.memory.take(count) if count >= self._envs else None

    def minibatches(self, rollout: Rollout, random: np.random.Generator) -> list[Array]:
        rows = rollout.rows()
        starts = range(0, len(rows), self._joined)
        return [np.concatenate(rows[start : start + self._joined]) for start in starts]
