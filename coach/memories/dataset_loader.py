"""Copying a dataset into a replay, and streaming it through if it is too large."""

from collections.abc import Iterator, Sequence

import numpy as np

from coach.env_spec import STATE, Array, Demonstration, select
from coach.errors import InputError
from coach.memories.base import MemoryContext
from coach.memories.replay_storage import ReplayStorage
from coach.state import Stateful

_SAMPLES_PER_STREAMED_STEP = 4

Piece = tuple[Demonstration, int]
"""A stretch of an episode, and how many of its first steps only supply history for the others."""


class DatasetLoader(Stateful):
    """Loads what fits. For an agent that does not collect, the rest streams in as it learns.

    Args:
        burn_in: the steps before a sequence that an LSTM needs.
        recorded: the fields that the replay stores of each decision.
        imitates: store the actions that the demonstrator wanted, not those carried out.
    """

    checkpoint_fields = {"owed": "_steps_owed", "order": "_episodes_left", "piece": "_next_piece"}

    def __init__(
        self, context: MemoryContext, burn_in: int, recorded: list[str], *, imitates: bool
    ) -> None:
        self._context = context
        self._burn_in = burn_in
        self._recorded = recorded
        self._imitates = imitates
        self._streamed: tuple[Sequence[Demonstration], Array] | None = None
        self._episodes_left: list[int] = []
        """Those still to come in this pass over the dataset. The first is being streamed."""
        self._pieces: list[Piece] = []
        self._next_piece = 0
        self._steps_owed = 0.0

    def fill(
        self,
        storage: ReplayStorage,
        episodes: Sequence[Demonstration],
        chosen: Array,
        *,
        may_stream: bool,
    ) -> None:
        """Add the `chosen` episodes in a random order, until the replay is full."""
        if self._context.preset.agent.info_keys:
            raise InputError(
                "A dataset has no `info`, so it cannot fill the replay of an agent with "
                "agent.info_keys. Leave out one of the two."
            )
        for index in self._context.random.permutation(chosen).tolist():
            for piece, lead in self._split(storage, episodes[index]):
                self._add_for_training(storage, piece, lead)
                if storage.ring.oldest:
                    fate = "It will stream through." if may_stream else "The rest is left out."
                    self._context.notify(f"The dataset is larger than the replay. {fate}")
                    self._streamed = (episodes, chosen) if may_stream else None
                    return

    def stream(self, storage: ReplayStorage, sampled: int) -> None:
        """Add more of a streamed dataset, now that so many more steps have been sampled."""
        self._steps_owed += sampled / _SAMPLES_PER_STREAMED_STEP
        while self._streamed and self._steps_owed > 0:
            episodes, chosen = self._streamed
            if not self._episodes_left:
                self._episodes_left = self._context.random.permutation(chosen).tolist()
            if not self._pieces:
                self._pieces = list(self._split(storage, episodes[self._episodes_left[0]]))
            if self._next_piece < len(self._pieces):
                piece, lead = self._pieces[self._next_piece]
                self._add_for_training(storage, piece, lead)
                self._steps_owed -= len(piece.rewards) - lead
            self._next_piece += 1
            if self._next_piece >= len(self._pieces):
                del self._episodes_left[0]
                self._pieces = []
                self._next_piece = 0

    def add(self, storage: ReplayStorage, episode: Demonstration, lead: int = 0) -> None:
        """Store one episode, and leave the observations' statistics alone."""
        frames, steps, scaler = episode.frames, len(episode.rewards), self._context.rewards
        if self._context.state_size:
            frames = frames | {STATE: np.zeros((steps + 1, self._context.state_size), np.float32)}
        # NaN stands for what only acting records.
        fields = dict.fromkeys(self._recorded, np.full(steps, np.nan, np.float32))
        rewards = scaler.observe_episode(episode.rewards, episode.terminated)
        fields["reward"] = rewards.astype(np.float32)
        fields["discount"] = scaler.discounts(episode.terminated)
        actions = episode.actions if self._imitates else episode.driven
        fields["action"] = actions.astype(np.float32)
        storage.add_episode(frames, fields, lead)

    def _add_for_training(self, storage: ReplayStorage, episode: Demonstration, lead: int) -> None:
        if self._context.normalizes:
            blank = self._context.env_spec.blank_observations(0)
            stacked = {
                key: np.tile(frames, blank[key].shape[-1] // frames.shape[-1])
                for key, frames in episode.frames.items()
            }
            self._context.update_normalizers(stacked)
        self.add(storage, episode, lead)

    def _split(self, storage: ReplayStorage, episode: Demonstration) -> Iterator[Piece]:
        """Cut an episode into pieces of up to half the replay, so that any length passes through.

        Each piece starts with the steps before it that its stacks and its burn-in need.
        """
        lead = storage.history + self._burn_in
        size = max(storage.ring.capacity // 2 - lead, 1)
        for start in range(0, len(episode.rewards), size):
            first, end = max(start - lead, 0), start + size
            steps = episode.actions, episode.driven, episode.rewards, episode.terminated
            frames = select(episode.frames, slice(first, end + 1))
            yield Demonstration(frames, *(each[first:end] for each in steps)), start - first
