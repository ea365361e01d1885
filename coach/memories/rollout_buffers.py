"""The memories of on-policy agents: when a rollout is complete, and how it is split."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from coach.env_spec import Array, Arrays, Steps, select
from coach.memories.base import BufferSizes, Memory, MemoryContext
from coach.memories.fragments import Fragments, Rollout, SeatFragments
from coach.resources import require_memory

ROLLOUT_COPIES = 4
"""A step is held while its fragment is open, closed, joined to a rollout, and as a tensor."""


class RolloutBuffer(Memory):
    """Hands each step back once, in a rollout of fragments."""

    is_on_policy = True
    rollout_steps = 0
    """The steps in a rollout, where that is known beforehand."""
    archived_bytes_per_step = 0
    """What the agent keeps of earlier rollouts, for each step of one."""
    checkpoint_fields = {"memory": "fragments"}

    def __init__(self, context: MemoryContext) -> None:
        super().__init__(context)
        self._can_wait = context.env_spec.can_wait
        self.fragments = (Fragments if self._can_wait else SeatFragments)(context.envs)

    def begin(self, envs: Array, decision: Arrays) -> None:
        self.fragments.begin(envs, decision)

    def complete(self, steps: Steps, next_inputs: Arrays) -> None:
        scaler = self.context.rewards
        fields = self._step_fields(steps, scaler.standardized(scaler.observe(steps)))
        self.fragments.complete(steps.envs, fields, next_inputs)
        closing = steps.terminated | steps.done | self._is_full(steps.envs)
        if np.count_nonzero(closing):
            self.fragments.close(steps.envs[closing], select(next_inputs, closing))

    def truncate(self, envs: Array, inputs: Arrays | None) -> None:
        self.fragments.close(envs, inputs)

    def take(self) -> Iterator[Rollout]:
        rollout = self.pop_rollout()
        if rollout is None:
            return
        if self.context.preset.collect_while_learning:  # afterwards, it would wait for the updates
            self.context.update_normalizers(rollout.steps)
            yield rollout
        else:
            yield rollout
            # Only now, so that the agent learns from observations as it saw them when acting.
            self.context.update_normalizers(rollout.steps)

    def discard(self) -> None:
        self.pop_rollout()

    def example(self, decision: Arrays, next_inputs: Arrays) -> Rollout:
        needed = self.buffer_sizes().rollout_bytes
        require_memory(needed, "Collect fewer steps for each round of learning.")
        return Rollout(decision | self._blank_step_fields(), next_inputs, lengths=np.ones(1, int))

    def buffer_sizes(self) -> BufferSizes:
        step_bytes = self.context.env_spec.observation_bytes + 4 * self.context.state_size
        step_bytes = ROLLOUT_COPIES * step_bytes + self.archived_bytes_per_step
        return BufferSizes(rollout_bytes=self.rollout_steps * step_bytes)

    @abstractmethod
    def pop_rollout(self) -> Rollout | None:
        """Remove and return the rollout, if it is complete."""

    @abstractmethod
    def _is_full(self, envs: Array) -> Array | bool:
        """Which of these environments' fragments close in mid-episode."""


class FragmentBuffer(RolloutBuffer):
    """A3C's memory: an update for each fragment, or for each few.

    It waits for as many fragments as there are environments, so that advantages can be
    standardised over them all.
    """

    allows_async_training = True

    def __init__(self, context: MemoryContext, *, whole_episodes: bool = False) -> None:
        super().__init__(context)
        agent = context.preset.agent
        self._max_length = np.inf if whole_episodes else agent.num_steps_between_gradient_updates
        self._fragments_per_update = agent.apply_gradients_every_x_episodes

    def _is_full(self, envs: Array) -> Array:
        full: Array = self.fragments.lengths[envs] >= self._max_length
        return full

    def pop_rollout(self) -> Rollout | None:
        closed = len(self.fragments.closed)
        count = closed - closed % self._fragments_per_update
        return self.fragments.take(count) if count >= self.context.envs else None

    def minibatches(self, experience: Rollout) -> list[Array]:
        rows, each = experience.rows(), self._fragments_per_update
        return [np.concatenate(rows[start : start + each]) for start in range(0, len(rows), each)]


class FixedRolloutBuffer(RolloutBuffer):
    """A2C's memory: `steps` in all, an equal share from each environment, for one update.

    Seats in a game cannot wait, so they have no shares. Their rollout ends as soon as it has
    `steps`, and may then have a few more.
    """

    ignores_worker_order = True
    episode_fields = {"collected": "_collected", "taken": "_collected_by_env"}

    def __init__(self, context: MemoryContext, steps: int) -> None:
        super().__init__(context)
        self.rollout_steps = steps
        self.usual_batch_size = steps
        self._share = ceil_divide(steps, context.envs)
        self._collected = 0
        self._collected_by_env = np.zeros(context.envs, int)

    def acting_envs(self, idle: Array) -> Array:
        acting: Array = idle[self._collected_by_env[idle] < self._share]
        return acting

    def complete(self, steps: Steps, next_inputs: Arrays) -> None:
        self._collected += len(steps.envs)
        self._collected_by_env[steps.envs] += 1
        super().complete(steps, next_inputs)

    def _is_full(self, envs: Array) -> Array | bool:
        return self._can_wait and self._collected_by_env[envs] >= self._share

    def _is_complete(self) -> bool:
        if self._collected < self.rollout_steps:
            return False
        return not self._can_wait or bool(self._collected_by_env.min() >= self._share)

    def pop_rollout(self) -> Rollout | None:
        if not self._is_complete():
            return None
        self._start_rollout()
        if isinstance(self.fragments, SeatFragments):
            self.fragments.close_all()
        closed = len(self.fragments.closed)
        return self.fragments.take(closed) if closed else None

    def _start_rollout(self) -> None:
        self._collected = 0
        self._collected_by_env[:] = 0

    def minibatches(self, experience: Rollout) -> list[Array]:
        return [np.arange(len(experience))]


class EpochBuffer(FixedRolloutBuffer):
    """PPO's memory: each call of `minibatches` shuffles the rollout anew, for one epoch."""

    def __init__(self, context: MemoryContext) -> None:
        agent = context.preset.agent
        steps = 0 if agent.episodes_per_rollout else agent.num_consecutive_playing_steps
        super().__init__(context, steps)
        self._batch_size = context.preset.batch_size
        self.usual_batch_size = self._batch_size
        self.sequence_length = agent.sequence_length if context.state_size else 1

    def minibatches(self, experience: Rollout) -> list[Array]:
        return shuffled_minibatches(
            len(experience), self._batch_size, self.sequence_length, self.context.random
        )


class EpisodeBuffer(EpochBuffer):
    """The same with whole episodes: once enough have begun, each environment waits at its end."""

    episode_fields = {"begun": "_episodes_begun", "running": "_is_running"}

    def __init__(self, context: MemoryContext) -> None:
        super().__init__(context)
        self._episodes: int | None = context.preset.agent.episodes_per_rollout
        self._episodes_begun = 0
        self._is_running = np.zeros(context.envs, bool)

    def _episodes_to_begin(self) -> int:
        if self._episodes:
            return self._episodes - self._episodes_begun
        return self.context.envs if self._collected < self.rollout_steps else 0

    def acting_envs(self, idle: Array) -> Array:
        beginning = idle[~self._is_running[idle]][: self._episodes_to_begin()]
        self._is_running[beginning] = True
        self._episodes_begun += len(beginning)
        acting: Array = idle[self._is_running[idle]]
        return acting

    def complete(self, steps: Steps, next_inputs: Arrays) -> None:
        super().complete(steps, next_inputs)
        self._is_running[steps.envs[steps.terminated | steps.done]] = False

    def truncate(self, envs: Array, inputs: Arrays | None) -> None:
        super().truncate(envs, inputs)
        self._is_running[envs] = False

    def _is_full(self, envs: Array) -> Array | bool:
        return False

    def _is_complete(self) -> bool:
        return not self._episodes_to_begin() and not self._is_running.any()

    def _start_rollout(self) -> None:
        super()._start_rollout()
        self._episodes_begun = 0


class SeatEpisodeBuffer(EpochBuffer):
    """Whole episodes of seats in games: those that have ended. Others go on across an update."""

    def _is_full(self, envs: Array) -> Array | bool:
        return False

    def pop_rollout(self) -> Rollout | None:
        closed = len(self.fragments.closed)
        if episodes := self.context.preset.agent.episodes_per_rollout:
            return self.fragments.take(episodes) if closed >= episodes else None
        unfinished = int(self.fragments.lengths.sum())
        if not closed or self._collected - unfinished < self.rollout_steps:
            return None
        self._collected = unfinished
        return self.fragments.take(closed)


def make_epoch_buffer(context: MemoryContext) -> EpochBuffer:
    """The memory of PPO, TRPO and PQN: of whole episodes, if the preset asks for those."""
    if context.preset.agent.step_until_collecting_full_episodes:
        return EpisodeBuffer(context) if context.env_spec.can_wait else SeatEpisodeBuffer(context)
    return EpochBuffer(context)


def shuffled_minibatches(
    count: int, size: int, sequence_length: int, random: np.random.Generator
) -> list[Array]:
    """Shuffle `count` rows into minibatches of `size`, keeping sequences of rows together.

    If the rows do not divide evenly, the last minibatch reuses some, so that none is short.
    """
    rows = random.permutation(ceil_divide(count, sequence_length))
    if sequence_length > 1:
        rows = (rows[:, np.newaxis] * sequence_length + np.arange(sequence_length)).ravel()
        rows = rows[rows < count]
    last_start = max(count - size, 0)
    starts = [min(start, last_start) for start in range(0, count, size)]
    return [rows[start : start + size] for start in starts]


def ceil_divide(count: int, size: int) -> int:
    return (count + size - 1) // size
