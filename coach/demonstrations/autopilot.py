"""Recording an environment's autopilot, with noise that makes it show how to recover.

An imitator that has seen only flawless driving is lost after its first error. So the recording
adds noise to the action that is executed, and stores the action that the autopilot wanted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from coach.demonstrations.noise import bursts, triangles
from coach.demonstrations.players import Moment, Move, Player
from coach.env_spec import MASK
from coach.errors import InputError
from coach.preprocessing.actions import ActionCodec
from coach.simulator import Env, Simulator
from coach.workers.env_groups import own_frame_skip

NOISES = ("bursts", "triangles", "none")
RANDOM_CHOICE_PROBABILITY = 0.1
"""The chance that a discrete choice is replaced by a random legal one."""


class NoAutopilotError(InputError):
    """The environment has no `autopilot()`."""


class Autopilot(Player):
    """Plays with the environment's own `autopilot()` method, and adds noise to its actions.

    That method takes no arguments, and returns the action for the current state.

    Args:
        noise: `'bursts'`, `'triangles'` or `'none'`.
    """

    name = "autopilot"
    _kind = "bursts"

    def __init__(self, noise: str = "bursts") -> None:
        if noise not in NOISES:
            raise InputError(f"An autopilot's noise is one of {NOISES}, not {noise!r}.")
        self._kind = noise
        if noise != "bursts":
            self.name = f"autopilot (noise: {noise})"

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
        if self._kind == "triangles":
            if not (frames_per_second := env.metadata.get("render_fps")):
                raise InputError(
                    "The noise 'triangles' is drawn in simulated time. Give the environment's "
                    "steps a second in its metadata['render_fps'], or use 'bursts'."
                )
            self._step_seconds = own_frame_skip(simulator) / frames_per_second

    def begin(self, seed: int) -> None:
        """Seed the noise for a new episode.

        Args:
            seed: the episode's seed.
        """
        self._random = np.random.default_rng([seed, 1])  # the environment has the plain seed
        size = len(self._codec.bounded)
        if self._kind == "triangles":
            self._noise = triangles(self._random, size, self._step_seconds)
        else:
            self._noise = bursts(self._random, size)

    def act(self, moment: Moment) -> Move:
        """Ask the autopilot for an action, and disturb it.

        Args:
            moment: the current state. Only its action mask is read.

        Returns:
            The autopilot's action as `action`, and the disturbed one as `driven`.
        """
        action = self._expert()
        if self._kind == "none":
            return Move(action, action)
        choices = self._codec.choices
        (row,) = self._codec.encode([action])
        row[len(choices) :] += next(self._noise)
        if choices:
            legal = self._codec.flatten_mask(moment.info.get(MASK))
            for column, options in enumerate(np.split(legal, np.cumsum(choices[:-1], dtype=int))):
                if self._random.random() < RANDOM_CHOICE_PROBABILITY:
                    row[column] = self._random.choice(np.flatnonzero(options))
        return Move(action, self._codec.decode(row[np.newaxis])[0])
