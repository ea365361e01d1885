"""Recording an environment's autopilot, with noise that makes it show how to recover.

An imitator that has seen only flawless driving is lost after its first error. So the recording
adds noise to the action that is executed, and stores the action that the autopilot wanted.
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
"""The default length of a recording."""
CALM_STEPS = (5, 25)
"""The range of steps between two bursts of noise."""
BURST_STEPS = (4, 16)
BURST_PEAK = (0.25, 0.9)
"""The range of a burst's peak in each continuous dimension, where 1 is half the action's range."""
RANDOM_CHOICE_PROBABILITY = 0.1
"""The chance that a discrete choice is replaced by a random legal one."""


class NoAutopilotError(InputError):
    """The environment has no `autopilot()`."""


class Autopilot(Player):
    """Plays with the environment's own `autopilot()` method, and adds noise to its actions.

    That method takes no arguments, and returns the action for the current state.
    """

    name = "autopilot"

    def open(self, simulator: Simulator, env: Env) -> None:
        """Find the environment's autopilot.

        Args:
            simulator: the adapter that made the environment.
            env: the environment to be recorded.

        Raises:
            InputError: if the unwrapped environment has no method `autopilot`.
        """
        expert: Callable[[], Any] | None = getattr(env.unwrapped, "autopilot", None)
        if not callable(expert):
            raise NoAutopilotError(f"This {simulator.name} environment has no autopilot.")
        self._expert = expert
        self._codec = ActionCodec(env.action_space)

    def begin(self, seed: int) -> None:
        """Seed the noise for a new episode.

        Args:
            seed: the episode's seed.
        """
        self._random = np.random.default_rng([seed, 1])  # the environment has the plain seed
        self._noise = bursts(self._random, len(self._codec.bounded))

    def act(self, moment: Moment) -> Move:
        """Ask the autopilot for an action, and disturb it.

        Args:
            moment: the current state. Only its action mask is read.

        Returns:
            The autopilot's action as `action`, and the disturbed one as `driven`.
        """
        action = self._expert()
        choices = self._codec.choices
        (row,) = self._codec.encode([action])
        row[len(choices) :] += next(self._noise)
        if choices:
            legal = self._codec.flatten_mask(moment.info.get(MASK))
            for column, options in enumerate(np.split(legal, np.cumsum(choices[:-1], dtype=int))):
                if self._random.random() < RANDOM_CHOICE_PROBABILITY:
                    row[column] = self._random.choice(np.flatnonzero(options))
        return Move(action, self._codec.decode(row[np.newaxis])[0])


def bursts(random: np.random.Generator, size: int) -> Iterator[Array]:
    """Yield a [size] offset for each step: half sine waves, with zeros between them."""
    while True:
        yield from np.zeros((random.integers(*CALM_STEPS), size))
        peak = random.uniform(*BURST_PEAK, size) * random.choice([-1, 1], size)
        phases = np.linspace(0, np.pi, random.integers(*BURST_STEPS) + 2)[1:-1]
        yield from np.outer(np.sin(phases), peak)
