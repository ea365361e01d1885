"""From an observation and its `info` to all that an agent sees, live or from a recording."""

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
    with_return: bool

    @classmethod
    def wanted_by(cls, agent: AgentParameters) -> Self:
        wanted = MEASUREMENTS in agent.input_types
        return cls(wanted, wanted and agent.use_accumulated_reward_as_measurement)

    def unless_in(self, space: Space) -> Self:
        """An observation that has a part of that name keeps it."""
        own = isinstance(space, spaces.Dict) and MEASUREMENTS in space.spaces
        return type(self)(False, False) if own else self

    def widen(self, space: Space, info: Info) -> Space:
        """The space of what `add` returns."""
        if not self.added:
            return space
        parts = space.spaces if isinstance(space, spaces.Dict) else {"observation": space}
        own = spaces.Box(-np.inf, np.inf, self._vector(info, 0.0).shape)
        return spaces.Dict([*parts.items(), (MEASUREMENTS, own)])

    def add(self, observation: Any, info: Info, so_far: float) -> Any:
        if not self.added:
            return observation
        parts = observation if isinstance(observation, Mapping) else {"observation": observation}
        return {**parts, MEASUREMENTS: self._vector(info, so_far)}

    def _vector(self, info: Info, so_far: float) -> Array:
        if MEASUREMENTS not in info and not self.with_return:
            raise InputError(
                "agent.input_types asks for measurements, but the environment gives no "
                "info['measurements']. Remove that input, or have reset and step return them."
            )
        extra = [so_far] if self.with_return else []
        return np.append(info.get(MEASUREMENTS, []), extra).astype(np.float32)


class Observer:
    """Writes inputs and masks into a row of a batch. Each observation has its measurements."""

    def __init__(
        self, interface: Interface, env: EnvironmentParameters, interpolation: str
    ) -> None:
        self.preprocessor, self.codec, self.env_spec = interface.translators(env, interpolation)
        self.is_identity = self.preprocessor.is_idle and not self.env_spec.masked
        """Whether an observation of the right shape need only be copied."""

    def start(self, observation: Any, info: Info, batch: Arrays, row: int) -> None:
        self.preprocessor.start(observation, batch, row)
        self._write_mask(info, False, batch, row)

    def advance(self, observation: Any, info: Info, ended: bool, batch: Arrays, row: int) -> None:
        self.preprocessor.advance(observation, batch, row)
        if self.env_spec.masked or MASK in info:
            self._write_mask(info, ended, batch, row)

    def _write_mask(self, info: Info, ended: bool, batch: Arrays, row: int) -> None:
        if self.env_spec.masked:  # the last one is bootstrapped from, but may allow nothing
            batch[MASK][row] = self.codec.flatten_mask(info.get(MASK), may_be_empty=ended)
        elif MASK in info and self.env_spec.discrete_sizes:
            raise InputError("step gives info['action_mask'], so reset must give it too.")


def ends_learning(terminated: Any, info: Info) -> bool:
    """Nothing follows a terminal state or a lost life."""
    return bool(terminated or info.get("life_lost"))
