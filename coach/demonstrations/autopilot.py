"""An environment's own autopilot, pushed off its course so that it shows how to get back.

An imitator that has seen only flawless driving is lost after its first error. So the recording
disturbs what is driven, and keeps what the autopilot wanted.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from coach.demonstrations.players import Moment, Move, Player
from coach.env_spec import MASK, Array
from coach.errors import InputError
from coach.preprocessing.actions import ActionCodec
from coach.simulator import Env, Simulator

STEPS = 30_000
"""The length of a recording, unless another is asked for."""
CALM_STEPS = (5, 25)
BURST_STEPS = (4, 16)
PUSH = (0.25, 0.9)
"""The peak of a burst in each continuous dimension, where 1 is half the range."""
SLIP = 0.1
"""The chance that a discrete choice is replaced by a random legal one."""


class NoAutopilotError(InputError):
    """The environment has no `autopilot()`."""


class Autopilot(Player):
    name = "autopilot"

    def open(self, simulator: Simulator, env: Env) -> None:
        expert: Callable[[], Any] | None = getattr(env.unwrapped, "autopilot", None)
        if not callable(expert):
            raise NoAutopilotError(f"This {simulator.name} environment has no autopilot.")
        self._expert, self._codec = expert, ActionCodec(env.action_space)

    def begin(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 1])  # the environment has the plain seed
        self._pushes = bursts(self._random, len(self._codec.bounded))

    def act(self, moment: Moment) -> Move:
        action, choices = self._expert(), self._codec.choices
        (row,) = self._codec.encode([action])
        row[len(choices) :] += next(self._pushes)
        if choices:
            legal = self._codec.flatten_mask(moment.info.get(MASK))
            for column, options in enumerate(np.split(legal, np.cumsum(choices[:-1], dtype=int))):
                if self._random.random() < SLIP:
                    row[column] = self._random.choice(np.flatnonzero(options))
        return Move(action, self._codec.decode(row[np.newaxis])[0])


def bursts(random: np.random.Generator, size: int) -> Iterator[Array]:
    """Offsets that swell and fade as half a sine wave, with calm steps between."""
    while True:
        yield from np.zeros((random.integers(*CALM_STEPS), size))
        peak = random.uniform(*PUSH, size) * random.choice([-1, 1], size)
        phases = np.linspace(0, np.pi, random.integers(*BURST_STEPS) + 2)[1:-1]
        yield from np.outer(np.sin(phases), peak)
