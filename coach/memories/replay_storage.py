"""How a replay stores transitions: each frame once, with stacks put together on request."""

from collections import deque

import numpy as np

from coach.env_spec import MASK, STATE, Array, Arrays, EnvironmentSpec, input_key
from coach.memories.ring import Ring
from coach.memories.stacks import side_by_side
from coach.state import ONGOING, State, Stateful

_NONE = -1
_BOOKKEEPING_BYTES = 48
"""For each row: its links, time, reward, discount, return and priority."""


def row_bytes(env_spec: EnvironmentSpec, state_size: int) -> int:
    """The memory that one transition takes."""
    frames = env_spec.frame_bytes
    mask = sum(env_spec.discrete_sizes) if env_spec.masked else 0
    return frames + mask + 4 * (env_spec.action_size + state_size) + _BOOKKEEPING_BYTES


class ReplayStorage(Stateful):
    """A row holds an observation's newest frame, and the action and reward that followed it.

    Environments write in any order, so each row is linked to the `'previous'` and the `'next'` one
    of its episode; at either end, to itself. An episode's last observation has a row of its own.

    Args:
        ring: where the rows lie.
        episodes: keep no more finished episodes than this.
        stride: sequences of this length are learned from, so only their first rows are sampled.
        holds_back: hold each episode back in `finished`, until it is given to `release`.
    """

    checkpoint_fields = {"ring": "ring", "finished": "finished", "starts": "_starts"}
    episode_fields = {"current": "_current", "times": "_times", "open": "_open"}

    def __init__(
        self,
        env_spec: EnvironmentSpec,
        envs: int,
        ring: Ring,
        *,
        episodes: int | None = None,
        stride: int = 1,
        holds_back: bool = False,
    ) -> None:
        self.ring = ring
        self.finished: list[Array] = []
        """The ids of each episode that is held back."""
        self._stacks = {input_key(name): part.stack for name, part in env_spec.inputs.items()}
        self.history = max(self._stacks.values()) - 1
        """How many earlier rows a stack needs."""
        self._unstacked = [MASK, STATE, *(key for key, stack in self._stacks.items() if stack == 1)]
        self._episodes, self._stride, self._holds_back = episodes, stride, holds_back
        self._current, self._times = np.full(envs, _NONE), np.zeros(envs, int)
        self._open: list[deque[int]] = [deque(maxlen=ring.capacity) for _ in range(envs)]
        self._starts: deque[int] = deque()

    # Writing

    def begin(self, envs: Array, inputs: Arrays, fields: Arrays) -> None:
        """Store the first half of a step: its inputs, and `fields` with the `'action'`."""
        new = self._current[envs] == _NONE
        if np.count_nonzero(new):
            ids = self._add(self._frames(inputs, new), None)
            self._current[envs[new]], self._times[envs[new]] = ids, 0
            self._note_starts(ids.tolist())
            self._note_rows(envs[new], ids)
        self.ring.write(self._current[envs], fields)

    def complete(self, envs: Array, fields: Arrays, next_inputs: Arrays, done: Array) -> None:
        """Store its second half: the `'reward'` and `'discount'`, and what came next."""
        acted = self._current[envs]
        ids = self._add(self._frames(next_inputs, slice(None)), acted)
        self._current[envs] = ids
        self.ring.write(acted, fields | {"next": ids})
        if not self._holds_back:
            starts = acted if self._stride == 1 else acted[self._times[envs] % self._stride == 0]
            self.ring.mark_valid(starts)
        if self._stride > 1:
            self._times[envs] += 1
        self._note_rows(envs, ids)
        if np.count_nonzero(done):
            self.close(envs[done])

    def close(self, envs: Array) -> None:
        """End these environments' episodes."""
        self._current[envs] = _NONE
        for env in envs.tolist():
            if self._open[env]:
                self.finished.append(np.array(self._open[env]))
                self._open[env].clear()

    def add_episode(self, frames: Arrays, fields: Arrays, lead: int = 0) -> None:
        """Store [T + 1] frames and [T] fields at once. The first `lead` steps are never sampled."""
        ids = self.ring.append(len(fields["action"]) + 1)
        links = {"previous": np.maximum(ids - 1, ids[0]), "next": np.minimum(ids + 1, ids[-1])}
        self.ring.write(ids, frames | links)
        self.ring.write(ids[:-1], fields)
        self._note_starts([int(ids[0])])
        if self._holds_back:
            self.finished.append(ids[lead:])
        else:
            self.release(ids[lead:])

    def release(self, episode: Array, since: int = 0) -> None:
        """Let the rows of a finished episode be sampled, from the id `since` on."""
        starts = episode[: -1 : self._stride]
        self.ring.mark_valid(starts[starts >= since])

    def _frames(self, inputs: Arrays, rows: Array | slice) -> Arrays:
        frames = {key: inputs[key][rows] for key in (MASK, STATE) if key in inputs}
        for key, stack in self._stacks.items():
            whole = inputs[key]
            frames[key] = (
                whole[rows] if stack == 1 else whole[rows, ..., -(whole.shape[-1] // stack) :]
            )
        return frames

    def _add(self, frames: Arrays, previous: Array | None) -> Array:
        ids = self.ring.append(len(next(iter(frames.values()))))
        links = {"previous": ids if previous is None else previous, "next": ids}
        self.ring.write(ids, frames | links)
        return ids

    def _note_rows(self, envs: Array, ids: Array) -> None:
        if self._holds_back:
            for env, row in zip(envs.tolist(), ids.tolist(), strict=True):
                self._open[env].append(row)

    def _note_starts(self, ids: list[int]) -> None:
        """Drop all that is older than the start of the oldest episode to keep."""
        if self._episodes:
            self._starts.extend(ids)
            running = int((self._current != _NONE).sum())
            while len(self._starts) > self._episodes + running:
                self._starts.popleft()
                self.ring.drop_before(self._starts[0])

    # Reading

    def walk(self, ids: Array, steps: int, link: str = "next") -> Array:
        """[B, steps + 1] each id and those that follow it, repeating where its episode stops."""
        path = np.empty((steps + 1, len(ids)), np.int64)
        path[0] = ids
        for step in range(steps):
            path[step + 1] = self.ring.read(link, path[step])
        return path.T

    def is_intact(self, ids: Array, before: int = 0) -> Array:
        """Whether the stacks of these rows, and of the `before` rows before them, are all held."""
        intact: Array = self.walk(ids, before + self.history, "previous").min(1) >= self.ring.oldest
        return intact

    def sample(self, count: int, random: np.random.Generator, before: int = 0) -> Array:
        """Sample `count` rows that start sequences and are intact; or none, if there are none."""
        found = np.zeros(0, np.int64)
        while len(found) < count:
            if not self.ring.num_valid:
                return found[:0]
            ids = self.ring.sample(count - len(found), random)
            reaches_back = self.ring.oldest and before + self.history
            if reaches_back and not (intact := self.is_intact(ids, before)).all():
                self.ring.mark_invalid(np.unique(ids[~intact]))
                ids = ids[intact]
            found = np.concatenate([found, ids]) if found.size else ids
        return found[:count]

    def inputs(self, ids: Array) -> Arrays:
        """All that the network was given at these rows."""
        inputs = self.ring.read_all(self._unstacked, ids)
        if self.history:
            past = self.walk(ids, self.history, "previous")
            for key, stack in self._stacks.items():
                if stack > 1:
                    frames = self.ring.read(key, past.T[stack - 1 :: -1])
                    inputs[key] = side_by_side(frames)
        return inputs

    def restore(self, state: State) -> None:
        super().restore(state)
        if ONGOING in state:
            self._open = [deque(ids, self.ring.capacity) for ids in self._open]
