"""The episodes by which a policy is judged, as flat arrays."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import (
    MASK,
    Array,
    Arrays,
    Demonstration,
    EnvironmentSpec,
    InputKind,
    input_key,
    select,
)
from coach.judging.coordinates import shrink
from coach.memories.stacks import side_by_side

_MAX_BYTES = 2**28
"""For the frames, and again for the states that are made of them."""
_MAX_CELLS = 5_000_000
"""The episodes times the steps of the longest. Importance sampling pads them to one length."""


class Logs:
    """E episodes with N steps in all, and so N + E observations, one episode after another.

    Args:
        episodes: the dataset.
        chosen: the episodes to read. If they exceed a limit, a fixed random sample is read.
        max_steps: the limit on N. It is lower for large observations.
    """

    def __init__(
        self,
        episodes: Sequence[Demonstration],
        chosen: Array,
        env_spec: EnvironmentSpec,
        max_steps: int,
    ) -> None:
        self._env_spec = env_spec
        read, self.is_partial = _read(episodes, chosen, min(max_steps, _steps_that_fit(env_spec)))
        self.lengths = np.array([len(episode.rewards) for episode in read])
        """[E]"""
        self.terminated = np.array([bool(episode.terminated[-1]) for episode in read])
        """[E] whether each ended in a terminal state. A lost life does not end a return."""
        self.first_rows = np.cumsum(self.lengths + 1) - self.lengths - 1
        """[E] the row of each episode's first observation."""
        self.episode_of = np.repeat(np.arange(len(read)), self.lengths)
        """[N] the episode of each step."""
        self.rows = np.arange(self.lengths.sum()) + self.episode_of
        """[N] the row of each step's observation. The next observation follows it."""
        self.times = self.rows - self.first_rows[self.episode_of]
        """[N] the steps before each in its episode."""
        is_last = self.times == self.lengths[self.episode_of] - 1
        self.is_terminal_step = is_last & self.terminated[self.episode_of]
        """[N] whether each step led to a terminal state."""
        self.actions = np.concatenate([episode.driven for episode in read])
        self.rewards = np.concatenate([episode.rewards for episode in read])
        known = [each.probabilities for each in read if each.probabilities is not None]
        self.probabilities = np.concatenate(known) if len(known) == len(read) else None
        """[N] the behaviour's probability of each action, if the logs hold them."""
        self._frames = {
            key: np.concatenate([episode.frames[key] for episode in read]) for key in read[0].frames
        }
        self._first_row_of = np.repeat(self.first_rows, self.lengths + 1)

    @property
    def observation_count(self) -> int:
        return len(self._first_row_of)

    @property
    def has_masks(self) -> bool:
        return MASK in self._frames

    def observations(self, rows: Array) -> Arrays:
        """A network's inputs at these rows. Without logged masks, every action is legal."""
        inputs = {
            input_key(name): self._stacked(self._frames[input_key(name)], rows, part.stack)
            for name, part in self._env_spec.inputs.items()
        }
        if self._env_spec.masked and self.has_masks:
            inputs[MASK] = self._frames[MASK][rows]
        elif self._env_spec.masked:
            inputs[MASK] = np.ones((len(rows), sum(self._env_spec.discrete_sizes)), bool)
        return inputs

    def state_parts(self) -> list[Array]:
        """Each input of all observations, stacked and with pictures shrunk; and any masks."""
        rows = np.arange(self.observation_count)
        parts = [self._frames[MASK]] if self.has_masks else []
        for name, part in self._env_spec.inputs.items():
            frames = self._frames[input_key(name)]
            if part.kind is InputKind.PICTURE:
                frames = np.concatenate([shrink(frames[i : i + 256]) for i in rows[::256]])
            parts.append(self._stacked(frames, rows, part.stack))
        return parts

    def padded(self, values: Array, steps: int, fill: float = 0.0) -> Array:
        """[N] values as [E, steps], with `fill` after each episode's end."""
        table = np.full((len(self.lengths), steps), fill)
        inside = self.times < steps
        table[self.episode_of[inside], self.times[inside]] = values[inside]
        return table

    def _stacked(self, frames: Array, rows: Array, stack: int) -> Array:
        """An episode's first frame fills the stack, as it does when an agent acts."""
        if stack == 1:
            return frames[rows]
        earlier = rows - np.arange(stack)[::-1, None]
        return side_by_side(frames[np.maximum(earlier, self._first_row_of[rows])])


def _steps_that_fit(env_spec: EnvironmentSpec) -> int:
    columns = 0
    for part in env_spec.inputs.values():
        blank = np.zeros((1, *part.shape))
        columns += shrink(blank).size if part.kind is InputKind.PICTURE else blank.size
    return max(_MAX_BYTES // max(env_spec.frame_bytes, 8 * columns), 1)


def _read(
    episodes: Sequence[Demonstration], chosen: Array, max_steps: int
) -> tuple[list[Demonstration], bool]:
    """Read episodes in a fixed random order, and say whether a limit left any steps out."""
    read: list[Demonstration] = []
    longest = 0
    for index in np.random.default_rng(0).permutation(chosen).tolist():
        if not max_steps or len(read) * longest > _MAX_CELLS:
            return read, True
        episode = episodes[index]
        if len(episode.rewards) > max_steps:
            return [*read, _cut(episode, max_steps)], True
        read.append(episode)
        max_steps -= len(episode.rewards)
        longest = max(longest, len(episode.rewards))
    return read, False


def _cut(episode: Demonstration, steps: int) -> Demonstration:
    probabilities = episode.probabilities
    return Demonstration(
        select(episode.frames, slice(steps + 1)),
        episode.actions[:steps],
        episode.driven[:steps],
        episode.rewards[:steps],
        np.zeros(steps, bool),
        None if probabilities is None else probabilities[:steps],
    )
