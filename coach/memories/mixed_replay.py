"""The replay of fine-tuning: each batch is part dataset, and part the run's own experience."""

from collections.abc import Iterator, Sequence

import numpy as np

from coach.env_spec import Array, Demonstration
from coach.errors import InputError
from coach.memories.base import MemoryContext
from coach.memories.batches import Transitions
from coach.memories.replay_buffer import ReplayBuffer
from coach.memories.replay_storage import ReplayStorage
from coach.memories.ring import Ring
from coach.memories.sequences import ReplaySample


def offline_replay(context: MemoryContext) -> ReplayBuffer:
    """The memory of an offline agent: a `MixedReplay` if it has a dataset and collects too."""
    agent = context.preset.agent
    if agent.collect_new_data and agent.load_memory_from_file_path:
        share = getattr(agent, "dataset_share", None)
        if share is not None:
            return MixedReplay(context, share)
    return ReplayBuffer(context)


class MixedReplay(ReplayBuffer):
    """Keeps the dataset in a storage of its own, where new experience cannot push it out.

    Ball et al., 2023, arXiv:2302.02948, call a share of one half symmetric sampling. A dataset that
    is larger than that storage streams through it.

    Args:
        share: of each batch, that comes from the dataset. Both sides get one sequence at least.
    """

    checkpoint_fields = {"dataset": "dataset"}

    def __init__(self, context: MemoryContext, share: float) -> None:
        agent = context.preset.agent
        if agent.prioritized_replay or agent.hindsight_goals:
            raise InputError(
                "agent.prioritized_replay and agent.hindsight_goals need all experience in one "
                "replay. Set agent.dataset_share to None, and the dataset fills that one."
            )
        super().__init__(context)
        if self.sequences_per_update < 2:
            raise InputError(
                "A batch has room for one sequence, and agent.dataset_share needs two. Raise "
                "batch_size."
            )
        wanted = round(share * self.sequences_per_update)
        self._from_dataset = min(max(wanted, 1), self.sequences_per_update - 1)
        room = self.capacity.affordable // 2
        rows = min(agent.num_transitions_in_experience_replay or room, room)
        ring = Ring(rows, grows=True, prioritized=False)
        self.dataset = ReplayStorage(context.env_spec, 0, ring, stride=self.reader.length)

    def load_dataset(self, episodes: Sequence[Demonstration], chosen: Array) -> None:
        self.loader.fill(self.dataset, episodes, chosen, may_stream=True)

    def take(self) -> Iterator[ReplaySample]:
        for sample in super().take():
            yield sample
            self._wait_for_prefetch()
            updates = (len(sample.bounds) - 1) // self.sequences_per_update
            self.loader.stream(self.dataset, updates * self._from_dataset * self.reader.length)

    def sample(self, updates: int, random: np.random.Generator) -> ReplaySample | None:
        own_count = updates * (self.sequences_per_update - self._from_dataset)
        own = self.sample_ids(own_count, random)
        logged = self.dataset.sample(updates * self._from_dataset, random, self.reader.burn_in)
        if not own.size or not logged.size:
            return None
        return _interleaved(self.read(self.storage, own), self.read(self.dataset, logged), updates)


def _interleaved(first: ReplaySample, second: ReplaySample, updates: int) -> ReplaySample:
    """One sample, in which each update has its share of the sequences of both."""

    def by_update(of_first: Array, of_second: Array) -> Array:
        return np.hstack([of_first.reshape(updates, -1), of_second.reshape(updates, -1)]).ravel()

    starts = by_update(first.bounds[:-1], second.bounds[:-1] + first.bounds[-1])
    lengths = by_update(np.diff(first.bounds), np.diff(second.bounds))
    bounds = np.concatenate([[0], lengths.cumsum()])
    rows = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)
    steps = {key: np.concatenate([x, second.steps[key]])[rows] for key, x in first.steps.items()}
    ids = np.concatenate([first.ids, second.ids])[rows]
    return ReplaySample(Transitions(steps), ids, bounds, first.storage)
