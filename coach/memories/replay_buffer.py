"""The memory of off-policy agents: a replay buffer, and the schedule on which it is sampled."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from coach.env_spec import Array, Arrays, Demonstration, Steps
from coach.errors import InputError
from coach.memories.base import BufferSizes, GoalFunction, Memory, MemoryContext
from coach.memories.batches import INFO, Transitions
from coach.memories.dataset_loader import DatasetLoader
from coach.memories.goal_storage import GoalStorage
from coach.memories.hindsight import Hindsight
from coach.memories.prefetch import Prefetcher
from coach.memories.replay_capacity import ReplayCapacity
from coach.memories.replay_storage import ReplayStorage
from coach.memories.ring import Ring
from coach.memories.rollout_buffers import ceil_divide
from coach.memories.sequences import ReplaySample, SequenceReader
from coach.state import State, pack, restore_attribute

_MAX_SAMPLE_BYTES = 32 << 20
_MIN_PRIORITY = 1e-6
_NORMALIZER_BACKLOG = 32
"""Observations reach the normaliser in groups of up to so many steps, which is much cheaper."""


class ReplayBuffer(Memory):
    """A replay buffer. After the heat-up, it is sampled at a fixed ratio of updates to steps.

    To sample in another way, subclass it and override `sample_ids`.

    Args:
        context: what `Agent.make_memory` is given.
        horizon: the steps until a target bootstraps. `None` is `agent.n_step`, and 0 leaves rewards
            and next observations out of the batches.
        imitates: from a dataset, store the actions that the demonstrator wanted, in place of those
            that were carried out.
    """

    allows_async_training = True
    holds_back_episodes = False
    """Whether an episode's steps are sampled only once it has ended."""
    checkpoint_fields = {
        "replay": "storage",
        "played": "_steps",
        "rounds": "_rounds",
        "loader": "loader",
        "unobserved": "_normalizer_backlog",
    }

    def __init__(
        self, context: MemoryContext, *, horizon: int | None = None, imitates: bool = False
    ) -> None:
        super().__init__(context)
        preset, agent = context.preset, context.preset.agent
        self.is_online = bool(agent.collect_new_data)
        self.is_prioritized = agent.prioritized_replay
        self.heatup_steps = preset.num_heatup_steps if self.is_online else 0
        self.usual_batch_size: int = preset.batch_size
        self.capacity = ReplayCapacity(context)
        self.recorded = ["action"]
        """What is stored of each decision, beside the inputs."""

        self.reader = SequenceReader(
            horizon=max(agent.n_step, 1) if horizon is None else horizon,
            length=agent.sequence_length if context.state_size else 1,
            burn_in=agent.burn_in_steps if context.state_size else 0,
            unroll=context.unroll if context.state_size else None,
            standardize=context.rewards.standardized,
            fields=("action", *(INFO + key for key in agent.info_keys)),
        )
        self.sequences_per_update = ceil_divide(preset.batch_size, self.reader.length)
        self._hindsight = self._make_hindsight() if agent.hindsight_goals else None
        if self._hindsight:
            update_normalizers = self._hindsight.update_normalizers
            context = dataclasses.replace(context, update_normalizers=update_normalizers)
            self.context = context
        self.loader = DatasetLoader(context, self.reader.burn_in, self.recorded, imitates=imitates)
        self._prefetcher = self._make_prefetcher()

        self._steps_per_round = agent.num_consecutive_playing_steps if self.is_online else 1
        self._updates_per_round = agent.num_consecutive_training_steps
        self._priority_exponent = agent.priority_exponent if self.is_prioritized else 0
        self._is_saved = bool(preset.checkpoint_replay) or not self.is_online
        self._normalizes = context.normalizes and preset.train
        self._steps = 0
        self._rounds = 0
        self._normalizer_backlog: list[Arrays] = []
        self._has_overflowed: bool | None = None
        self._notices_given: set[str] = set()

    @functools.cached_property
    def storage(self) -> ReplayStorage:
        """The stored rows. They are made on first use: a policy that only acts needs none."""
        env_spec, envs = self.context.env_spec, self.context.envs
        ring = self.capacity.make_ring(self.reader.burn_in + self.reader.length)
        episodes = self.capacity.max_episodes
        if self._hindsight:
            return GoalStorage(env_spec, envs, ring, episodes, self._hindsight.outcomes)
        return ReplayStorage(
            env_spec,
            envs,
            ring,
            episodes=episodes,
            stride=self.reader.length,
            holds_back=self.holds_back_episodes,
        )

    def buffer_sizes(self) -> BufferSizes:
        capacity = self.capacity
        return BufferSizes(replay_row_bytes=capacity.row_bytes, max_replay_rows=capacity.affordable)

    @property
    def bootstraps_from_rewards(self) -> bool:
        """Whether targets are made from sampled rewards alone, which may then be changed."""
        return self.reader.horizon > 0 and not self.holds_back_episodes

    def _make_hindsight(self) -> Hindsight:
        if not self.bootstraps_from_rewards:
            raise InputError(
                "agent.hindsight_goals relabels rewards, but this agent learns from stored "
                "returns, measurements or actions, which belong to the real goal. Use DQN or SAC."
            )
        return Hindsight(self.context, self.reader.horizon)

    def relabel_with(self, function: GoalFunction) -> None:
        assert self._hindsight
        self._hindsight.outcomes.function = function

    def _make_prefetcher(self) -> Prefetcher | None:
        if self._hindsight:  # its samples need an environment, which only the loop's thread calls
            return None
        if self.context.state_size:  # its samples need the network, which the update is changing
            return None
        wanted = self.context.preset.prefetch_batches
        if wanted or (wanted is None and self.context.is_on_gpu):
            return Prefetcher(self._sample_as_arrays, int(self.context.random.integers(2**31)))
        return None

    # Storing

    def begin(self, envs: Array, decision: Arrays) -> None:
        self.storage.begin(envs, decision, {key: decision[key] for key in self.recorded})

    def complete(self, steps: Steps, next_inputs: Arrays) -> None:
        fields = self._step_fields(steps, self.context.rewards.observe(steps))
        if self._hindsight:
            fields |= self._hindsight.step_fields(steps)
        self.storage.complete(steps.envs, fields, next_inputs, steps.done)
        self._steps += len(steps.envs)
        if self._normalizes:
            self._normalizer_backlog.append(steps.observations)
            if len(self._normalizer_backlog) == _NORMALIZER_BACKLOG:
                self._update_normalizers()

    def count_heatup(self, steps: int) -> None:
        self._steps = min(steps, self.heatup_steps)

    def _update_normalizers(self) -> None:
        backlog, self._normalizer_backlog = self._normalizer_backlog, []
        if backlog:
            joined = {key: np.concatenate([each[key] for each in backlog]) for key in backlog[0]}
            self.context.update_normalizers(joined)

    def truncate(self, envs: Array, inputs: Arrays | None) -> None:
        self.storage.close(envs)

    def discard(self) -> None:
        self.storage.finished.clear()

    def load_dataset(self, episodes: Sequence[Demonstration], chosen: Array) -> None:
        self.loader.fill(self.storage, episodes, chosen, may_stream=not self.is_online)

    # Sampling

    def take(self) -> Iterator[ReplaySample]:
        self._report_size()
        due = self._updates_due()
        if not due:
            return
        self._update_normalizers()
        for done in range(0, due, self._max_updates_per_sample):
            updates = min(due - done, self._max_updates_per_sample)
            sample = self._next_sample(updates)
            if sample is None:
                continue
            sample.ends_round = done + updates == due
            try:
                yield sample
            finally:
                self._wait_for_prefetch()
        if not self.is_online:
            self.loader.stream(self.storage, due * self.usual_batch_size)

    def _updates_due(self) -> int:
        rounds = 1
        if self.is_online:
            passed = max(self._steps - self.heatup_steps, 0) // self._steps_per_round
            rounds, self._rounds = passed - self._rounds, passed
        ring = self.storage.ring
        has_a_batch = ring.end >= self.usual_batch_size or not self.is_online
        return int(rounds * self._updates_per_round) if ring.num_valid and has_a_batch else 0

    @functools.cached_property
    def _max_updates_per_sample(self) -> int:
        rows = self.sequences_per_update * (2 * self.reader.length + self.reader.burn_in)
        row_bytes = self.context.env_spec.observation_bytes + 8 * self.context.state_size
        return max(1, _MAX_SAMPLE_BYTES // (rows * row_bytes))

    def sample_ids(self, count: int, random: np.random.Generator) -> Array:
        """The ids of `count` rows to learn from: uniformly, or by priority. Ids rise with time.

        With an LSTM, each starts a sequence. The result is empty if there is nothing to sample.
        """
        return self.storage.sample(count, random, self.reader.burn_in)

    def sample(self, updates: int, random: np.random.Generator) -> ReplaySample | None:
        """The transitions for so many updates, or None if there are none."""
        starts = self.sample_ids(updates * self.sequences_per_update, random)
        if not starts.size:
            return None
        sample = self.read(self.storage, starts)
        if self._hindsight:
            self._hindsight.relabel(sample, random)
        if self.is_prioritized:  # Schaul et al., 2016, arXiv:1511.05952, section 3.4
            priorities = self.storage.ring.priorities(starts).reshape(updates, -1)
            weights = priorities ** -self._importance_exponent()
            weights /= weights.max(axis=1, keepdims=True)
            sample.steps["weight"] = np.repeat(weights, np.diff(sample.bounds)).astype(np.float32)
        return sample

    def read(self, storage: ReplayStorage, starts: Array) -> ReplaySample:
        """The sequences that start at these rows, of its own storage or of another like it."""
        return self.reader.read(storage, starts)

    def _importance_exponent(self) -> float:
        agent = self.context.preset.agent
        return self.context.annealed(agent.importance_exponent, agent.final_importance_exponent)

    def minibatches(self, experience: ReplaySample) -> list[Array]:
        edges = experience.bounds[:: self.sequences_per_update].tolist()
        return [np.arange(start, end) for start, end in itertools.pairwise(edges)]

    def update_priorities(self, experience: ReplaySample, td_errors: Array) -> None:
        self._wait_for_prefetch()
        starts = experience.bounds[:-1]
        errors = np.maximum.reduceat(td_errors, starts)  # a sequence has its largest
        priorities = (errors + _MIN_PRIORITY) ** self._priority_exponent
        self.storage.ring.prioritize(experience.ids[starts], priorities)

    def example(self, decision: Arrays, next_inputs: Arrays) -> ReplaySample:
        self._report_size()
        env, fields = np.zeros(1, int), self._blank_step_fields()
        storage = ReplayStorage(self.context.env_spec, 1, Ring(2, grows=False, prioritized=False))
        storage.begin(env, decision, {"action": decision["action"]})
        storage.complete(env, fields | {"return": fields["reward"]}, next_inputs, np.ones(1, bool))
        sample = self.read(storage, env)
        if self.is_prioritized:
            self._importance_exponent()  # refuses a schedule without an end
            sample.steps["weight"] = np.ones(1, np.float32)
        return sample

    # Prefetching

    def _next_sample(self, updates: int) -> ReplaySample | None:
        if self._prefetcher is None:
            return self.sample(updates, self.context.random)
        arrays = self._prefetcher.next(updates)
        if not arrays:
            return None
        ids, bounds = arrays.pop("ids"), arrays.pop("bounds")
        return ReplaySample(Transitions(arrays), ids, bounds, self.storage)

    def _sample_as_arrays(self, updates: int, random: np.random.Generator) -> Arrays:
        """A sample in a form that a checkpoint can hold."""
        sample = self.sample(updates, random)
        return {**sample.steps, "ids": sample.ids, "bounds": sample.bounds} if sample else {}

    def _wait_for_prefetch(self) -> None:
        if self._prefetcher is not None:
            self._prefetcher.wait()

    # Notices and checkpoints

    def _report_size(self) -> None:
        """Tell the user of limits to the replay: at the start, and when it first fills up."""
        ring = self.storage.ring
        if self._has_overflowed == ring.has_overflowed:
            return
        self._has_overflowed = ring.has_overflowed
        notice = self.capacity.cap_notice(ring, is_online=self.is_online)
        if notice and notice not in self._notices_given:
            self._notices_given.add(notice)
            self.context.notify(notice)
        is_stuck = self.holds_back_episodes and ring.has_overflowed and not ring.num_valid
        if is_stuck and self.is_online:
            self.context.notify(
                "The replay has filled up before any episode ended, and this agent learns only "
                "from finished ones. Give the environment a time limit, or use DQN."
            )

    def state(self) -> State:
        if not self._is_saved:
            return {"replay": None}
        return super().state() | {"prefetcher": pack(self._prefetcher)}

    def restore(self, state: State) -> None:
        """Without its replay, a run waits for a heat-up's steps before it learns again."""
        if not state["replay"]:
            return
        super().restore(state)
        if self._prefetcher and state["prefetcher"]:  # the device may have changed
            restore_attribute(self, "_prefetcher", state["prefetcher"])
