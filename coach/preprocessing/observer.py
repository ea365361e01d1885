"""Turning an observation and its `info` into an agent's inputs, live or from a recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from coach.env_spec import MASK, MEASUREMENTS, Array, Arrays
from coach.errors import InputError
from coach.parameters import AgentParameters, EnvironmentParameters
from coach.preprocessing.interface import Interface
from coach.preprocessing.spaces import Space

Info = dict[str, Any]

LIFE_LOST = "life_lost"
"""The key of an `info` flag that ends the episode for learning, while the game goes on."""


@dataclass(frozen=True)
class Measurements:
    """Whether `info['measurements']`, and the return so far, join the observation."""

    added: bool
    """Whether the observation gets a part named `measurements`."""
    with_return: bool
    """Whether that part ends with the episode's return so far."""

    @classmethod
    def wanted_by(cls, agent: AgentParameters) -> Self:
        """Return what the agent's `input_types` ask for."""
        wanted = MEASUREMENTS in agent.input_types
        return cls(wanted, wanted and agent.use_accumulated_reward_as_measurement)

    def unless_in(self, space: Space) -> Self:
        """Add nothing if the observation space already has a part named `measurements`."""
        if isinstance(space, spaces.Dict) and MEASUREMENTS in space.spaces:
            return type(self)(added=False, with_return=False)
        return self

    def widen(self, space: Space, info: Info) -> Space:
        """Return the space of what `add` returns. `info` is that of a reset."""
        if not self.added:
            return space
        parts = space.spaces if isinstance(space, spaces.Dict) else {"observation": space}
        own = spaces.Box(-np.inf, np.inf, self._vector(info, 0.0).shape)
        return spaces.Dict([*parts.items(), (MEASUREMENTS, own)])

    def add(self, observation: Any, info: Info, episode_return: float) -> Any:
        """Return the observation, as a dict with its measurements if those are added."""
        if not self.added:
            return observation
        parts = observation if isinstance(observation, Mapping) else {"observation": observation}
        return {**parts, MEASUREMENTS: self._vector(info, episode_return)}

    def _vector(self, info: Info, episode_return: float) -> Array:
        if MEASUREMENTS not in info and not self.with_return:
            raise InputError(
                "agent.input_types asks for measurements, but the environment gives no "
                "info['measurements']. Remove that input, or have reset and step return them."
            )
        extra = [episode_return] if self.with_return else []
        return np.append(info.get(MEASUREMENTS, []), extra).astype(np.float32)


class Observer:
    """Preprocesses observations, and writes them and their action masks into a row of a batch.

    Add any measurements to an observation first.
    """

    def __init__(
        self, interface: Interface, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.preprocessor, self.codec, self.env_spec = interface.translators(env, interpolation)
        self.is_identity = self.preprocessor.is_identity and not self.env_spec.masked
        """Whether an observation of the right shape need only be copied."""

    def start(self, observation: Any, info: Info, batch: Arrays, row: int) -> None:
        """Write the first observation of an episode."""
        self.preprocessor.start(observation, batch, row)
        self._write_mask(info, False, batch, row)

    def advance(self, observation: Any, info: Info, done: bool, batch: Arrays, row: int) -> None:
        """Write the observation after a step. `done` says whether it is the episode's last."""
        self.preprocessor.advance(observation, batch, row)
        if self.env_spec.masked or MASK in info:
            self._write_mask(info, done, batch, row)

    def picture(self, observation: Any) -> Array | None:
        """Return the first image in a raw observation, for display."""
        return self.preprocessor.picture(observation)

    def name_place(self, key: str, place: list[int]) -> str:
        """Say where a value of a row's array came from: its part, and its place in one frame."""
        name = key.partition("/")[2]
        part = self.env_spec.inputs[name]
        return f"{name}{[*place[:-1], place[-1] % (part.shape[-1] // part.stack)]}"

    def _write_mask(self, info: Info, done: bool, batch: Arrays, row: int) -> None:
        if self.env_spec.masked:
            # An episode's last mask serves only for bootstrapping, and may allow no action.
            batch[MASK][row] = self.codec.flatten_mask(info.get(MASK), may_be_empty=done)
        elif MASK in info and self.env_spec.discrete_sizes:
            raise InputError("step gives info['action_mask'], so reset must give it too.")


def ends_learning(terminated: Any, info: Info) -> bool:
    """Whether no value is bootstrapped after this step: at a terminal state or a lost life."""
    return bool(terminated or info.get(LIFE_LOST))
