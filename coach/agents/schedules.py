"""When an agent learns, and from which rows."""

from abc import ABC, abstractmethod

import numpy as np

from coach.env_spec import Array, Arrays, Steps, select
from coach.memories.fragments import Fragments, Rollout
from coach.networks.middleware import is_recurrent
from coach.parameters import Preset
from coach.state import Stateful


class Schedule(Stateful, ABC):
    """Collects an agent's experience, and says when it is time to learn."""

    lets_workers_lag = False
    """Whether `async_training` can apply."""
    always_overlaps = False
    """Whether it learns the same, whichever workers the agent acts for first."""
    plays = True
    minibatch_size: int | None = None
    """Where most minibatches have one size."""

    def playing(self, idle: Array) -> Array:
        """Which of the environments that could act now should."""
        return idle

    @abstractmethod
    def begin(self, envs: Array, decision: Arrays) -> None:
        """These environments act."""

    @abstractmethod
    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        """They answer. `following` are the inputs that their steps led to."""

    @abstractmethod
    def cut(self, envs: Array, inputs: Arrays | None) -> None:
        """These episodes stop at these inputs; or with None, where they last acted."""

    @abstractmethod
    def discard(self) -> None:
        """Drop what is waiting to be learned from."""


class OnPolicySchedule(Schedule):
    """Hands each step back once, in a rollout."""

    steps: int = 0
    """The steps in a rollout, where that is known beforehand."""
    checkpoint_fields = {"memory": "memory"}

    def __init__(self, envs: int) -> None:
        self.memory = Fragments(envs)

    def begin(self, envs: Array, decision: Arrays) -> None:
        self.memory.begin(envs, decision)

    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        self.memory.complete(steps.envs, fields, following)
        closing = steps.terminated | steps.done | self._is_full(steps.envs)
        if np.count_nonzero(closing):
            self.memory.close(steps.envs[closing], select(following, closing))

    def discard(self) -> None:
        self.take()

    def cut(self, envs: Array, inputs: Arrays | None) -> None:
        self.memory.close(envs, inputs)

    @abstractmethod
    def _is_full(self, envs: Array) -> Array | bool:
        """Which of these environments' fragments close in mid-episode."""

    @abstractmethod
    def take(self) -> Rollout | None:
        """What to learn from now, if anything."""

    @abstractmethod
    def minibatches(self, rollout: Rollout, random: np.random.Generator) -> list[Array]:
        """The rows of each update."""


class FragmentSchedule(OnPolicySchedule):
    """A3C's schedule: an update for each fragment, or for each few.

    It waits for as many fragments as there are environments, so that advantages can be
    standardised over them all.
    """

    lets_workers_lag = True

    def __init__(self, preset: Preset, envs: int, *, whole_episodes: bool = False) -> None:
        super().__init__(envs)
        agent = preset.agent
        self._longest = np.inf if whole_episodes else agent.num_steps_between_gradient_updates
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


class RolloutSchedule(OnPolicySchedule):
    """Collect `steps`, an equal share from each environment, and learn from them in one update."""

    always_overlaps = True
    episode_fields = {"collected": "_collected", "taken": "_taken"}

    def __init__(self, envs: int, steps: int) -> None:
        super().__init__(envs)
        self.steps = steps
        self.minibatch_size = steps
        self._share = -(-steps // envs)
        self._collected, self._taken = 0, np.zeros(envs, int)

    def playing(self, idle: Array) -> Array:
        playing: Array = idle[self._taken[idle] < self._share]
        return playing

    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        self._collected += len(steps.envs)
        self._taken[steps.envs] += 1
        super().store(steps, fields, following)

    def _is_full(self, envs: Array) -> Array | bool:
        return self._taken[envs] >= self._share

    def _is_complete(self) -> bool:
        return self._collected >= self.steps and bool(self._taken.min() >= self._share)

    def take(self) -> Rollout | None:
        if not self._is_complete():
            return None
        self._collected = self._taken[:] = 0
        return self.memory.take(len(self.memory.closed)) if self.memory.closed else None

    def minibatches(self, rollout: Rollout, random: np.random.Generator) -> list[Array]:
        return [np.arange(len(rollout))]


class EpochSchedule(RolloutSchedule):
    """PPO's schedule: each epoch shuffles the rollout into minibatches."""

    def __init__(self, preset: Preset, envs: int) -> None:
        agent = preset.agent
        super().__init__(
            envs, 0 if agent.episodes_per_rollout else agent.num_consecutive_playing_steps
        )
        self._batch_size = self.minibatch_size = preset.batch_size
        self.sequence_length = agent.sequence_length if is_recurrent(agent) else 1

    def minibatches(self, rollout: Rollout, random: np.random.Generator) -> list[Array]:
        return shuffled(len(rollout), self._batch_size, self.sequence_length, random)


class EpisodeSchedule(EpochSchedule):
    """The same with whole episodes: once enough have begun, each environment waits at its end."""

    episode_fields = {"begun": "_begun", "running": "_running"}

    def __init__(self, preset: Preset, envs: int) -> None:
        super().__init__(preset, envs)
        self._episodes: int | None = preset.agent.episodes_per_rollout
        self._begun = 0
        self._running = np.zeros(envs, bool)

    def _may_begin(self) -> int:
        if self._episodes:
            return self._episodes - self._begun
        return len(self._running) if self._collected < self.steps else 0

    def playing(self, idle: Array) -> Array:
        beginning = idle[~self._running[idle]][: self._may_begin()]
        self._running[beginning] = True
        self._begun += len(beginning)
        playing: Array = idle[self._running[idle]]
        return playing

    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        super().store(steps, fields, following)
        self._running[steps.envs[steps.terminated | steps.done]] = False

    def cut(self, envs: Array, inputs: Arrays | None) -> None:
        super().cut(envs, inputs)
        self._running[envs] = False

    def _is_full(self, envs: Array) -> Array | bool:
        return False

    def _is_complete(self) -> bool:
        return not self._may_begin() and not self._running.any()

    def take(self) -> Rollout | None:
        is_complete, rollout = self._is_complete(), super().take()
        self._begun = 0 if is_complete else self._begun
        return rollout


def shuffled(count: int, size: int, run: int, random: np.random.Generator) -> list[Array]:
    """`count` rows in minibatches of `size`, shuffled in runs of `run` consecutive rows.

    The last minibatch reaches back into the one before, so that none is short and noisy.
    """
    rows = random.permutation(-(-count // run))
    if run > 1:
        rows = (rows[:, np.newaxis] * run + np.arange(run)).ravel()
        rows = rows[rows < count]
    return [rows[max(0, min(at, count - size)) :][:size] for at in range(0, count, size)]
