"""On-policy experience, kept as fragments: consecutive steps of one episode."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coach.env_spec import FIRST, Array, Arrays, select
from coach.memories.batches import RolloutBatch
from coach.state import ONGOING, State, Stateful, loaded

_FIRST_ROOM = 32


@dataclass(frozen=True)
class Rollout:
    """Fragments laid end to end. A fragment is a run of consecutive steps of one episode."""

    steps: Arrays
    """[S, ...] what was recorded of each step."""
    final: Arrays
    """[F, ...] the inputs that each fragment's last step led to, to bootstrap from."""
    lengths: Array
    """[F] steps in each fragment."""

    ends_round = True
    """As in `ReplaySample`: a rollout is a whole round of learning."""

    def __len__(self) -> int:
        return int(self.lengths.sum())

    @property
    def last(self) -> Array:
        """[S] true on the last step of each fragment."""
        flags = np.zeros(len(self), bool)
        flags[np.cumsum(self.lengths) - 1] = True
        return flags

    @property
    def times(self) -> Array:
        """[S] each step's place in its fragment."""
        return np.concatenate([np.arange(length) for length in self.lengths])

    def as_batch(self) -> RolloutBatch:
        """The steps, with flags on the first and the last of each fragment."""
        last = self.last
        return RolloutBatch(self.steps | {"last": last, FIRST: np.roll(last, 1)})

    def next_inputs(self, keys: list[str]) -> Arrays:
        """[S, ...] these inputs after each step."""
        inputs = {key: np.roll(self.steps[key], -1, axis=0) for key in keys}
        for key, values in inputs.items():
            values[self.last] = self.final[key]
        return inputs

    def with_steps(self, **fields: Array) -> Self:
        """A copy with these [S, ...] fields added or replaced."""
        return replace(self, steps=self.steps | fields)

    def rows(self) -> list[Array]:
        """The rows of each fragment."""
        return np.split(np.arange(len(self)), np.cumsum(self.lengths)[:-1])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(dicts: list[Arrays]) -> Arrays:
            return {key: np.concatenate([each[key] for each in dicts]) for key in dicts[0]}

        return cls(
            joined([part.steps for part in parts]),
            joined([part.final for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )


class Fragments(Stateful):
    """One open fragment for each environment, and the closed ones in the order they closed.

    Environments may step at different rates. A step is written in two halves: `begin` when the
    agent acts, and `complete` when the environment answers.
    """

    def __init__(self, envs: int) -> None:
        self.closed: list[Rollout] = []
        self._open: Arrays = {}
        """Each environment has a stretch of `_room` rows."""
        self._room = _FIRST_ROOM
        self._starts = np.arange(envs) * self._room
        self._ends = self._starts.copy()
        self._steps_that_fit = self._room
        """So many more steps fit, in whichever environments they come."""
        self._input_keys: list[str] = []

    @property
    def lengths(self) -> Array:
        """Complete steps in each open fragment."""
        return self._ends - self._starts

    def begin(self, envs: Array, fields: Arrays) -> None:
        """Write what the agent saw and did."""
        self._write(self._ends[envs], fields)

    def complete(self, envs: Array, fields: Arrays, next_inputs: Arrays) -> None:
        """Write what came of that. `next_inputs` are the inputs that the steps led to."""
        places = self._ends[envs]
        self._write(places, fields)
        self._ends[envs] = places + 1
        self._input_keys = list(next_inputs)
        self._steps_that_fit -= 1
        if not self._steps_that_fit:
            self._make_room(int(self.lengths.max()))

    def _write(self, places: Array, fields: Arrays) -> None:
        for key, values in fields.items():
            if key not in self._open:
                rows = len(self._ends) * self._room
                self._open[key] = np.zeros((rows, *values.shape[1:]), values.dtype)
            self._open[key][places] = values

    def _make_room(self, longest: int) -> None:
        """Grow the arrays if the longest open fragment has filled its stretch."""
        if longest >= self._room:
            lengths, old, starts = self.lengths, self._open, self._starts
            self._room, self._open = longest * 3 // 2 + 1, {}
            self._starts = np.arange(len(lengths)) * self._room
            self._ends = self._starts + lengths
            for start, stop, new in zip(starts, [*starts[1:], None], self._starts, strict=True):
                own = select(old, slice(start, stop))  # with any step that has only begun
                self._write(new + np.arange(len(next(iter(own.values()), ()))), own)
        self._steps_that_fit = self._room - longest

    def close(self, envs: Array, final: Arrays | None) -> None:
        """End these environments' fragments. `final` has a row for each, to bootstrap from.

        None means that each has begun a step that will get no answer, and stops before that.
        """
        if final is None and not self._open:  # resumed with nothing begun
            return
        if final is None:
            final = {key: self._open[key][self._ends[envs]] for key in self._input_keys}
        for row, env in enumerate(envs.tolist()):
            if steps := self._steps(env):
                length = np.array([self._ends[env] - self._starts[env]])
                self.closed.append(Rollout(steps, select(final, slice(row, row + 1)), length))
        self._ends[envs] = self._starts[envs]

    def _steps(self, env: int) -> Arrays:
        start, end = int(self._starts[env]), int(self._ends[env])
        return {key: array[start:end].copy() for key, array in self._open.items() if end > start}

    def state(self) -> State:
        opened = [self._steps(env) for env in range(len(self._ends))]
        closed = [vars(fragment) for fragment in self.closed]
        return {ONGOING: {"open": opened, "closed": closed, "inputs": self._input_keys}}

    def restore(self, state: State) -> None:
        if own := loaded(state.get(ONGOING)):
            self.closed = [Rollout(**fragment) for fragment in own["closed"]]
            lengths = [len(steps.get("action", ())) for steps in own["open"]]
            self._make_room(max(lengths))
            self._ends, self._input_keys = self._starts + lengths, own["inputs"]
            for env, steps in enumerate(own["open"]):
                self._write(np.arange(self._starts[env], self._ends[env]), steps)

    def take(self, count: int) -> Rollout:
        """Remove the oldest closed fragments, and return them as one rollout."""
        taken, self.closed = self.closed[:count], self.closed[count:]
        return Rollout.join(taken)


class SeatFragments(Fragments):
    """The fragments of seats in games, where a step may stay begun across updates and checkpoints.

    The row after each open fragment always holds its seat's latest inputs.
    """

    def complete(self, envs: Array, fields: Arrays, next_inputs: Arrays) -> None:
        super().complete(envs, fields, next_inputs)
        self._write(self._ends[envs], next_inputs)

    def close_all(self) -> None:
        """End every fragment after its last complete step. A begun step starts the next one."""
        begun = select(self._open, self._ends)
        self.close(np.arange(len(self._ends)), None)
        self._write(self._ends, begun)

    def state(self) -> State:
        state = super().state()
        state[ONGOING]["begun"] = select(self._open, self._ends)
        return state

    def restore(self, state: State) -> None:
        super().restore(state)
        if ONGOING in state:
            self._write(self._ends, loaded(state[ONGOING]["begun"]))
