"""The plain data that passes between a game of several agents and the learner.

A pool treats a whole game as one environment. Each agent has a seat in it. The game's action is the
action rows of all seats, side by side, and its observation has each seat's inputs and the arrays
below, which say whose turn it is and what each has earned.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from coach.env_spec import Arrays, EnvironmentSpec, Input

ACTING = "seats/acting"
"""[B, seats] the agent must act now."""
COMPLETED = "seats/completed"
"""[B, seats] the transition that the agent's last action began is now complete."""
REWARDS = "seats/rewards"
"""[B, seats] float64: that transition's reward; or that of an agent that left before acting."""
TERMINATED = "seats/terminated"
"""[B, seats] the agent has reached a terminal state, and not just a time limit."""
LEFT = "seats/left"
"""[B, seats] the agent has left the game, terminated or truncated."""
GAME_STATE = "game_state"
"""[B, state_size] the game's flattened `state()`, if it has one and an agent needs it."""


def group_key(key: str, group: int) -> str:
    """The key of the [B, seats in the group, ...] array that holds an input or the mask."""
    return f"{key}@{group}"


@dataclass(frozen=True)
class SeatGroup:
    """The seats whose agents have equal spaces."""

    seats: tuple[int, ...]
    env_spec: EnvironmentSpec
    """What one of them sees and does."""


@dataclass(frozen=True, kw_only=True)
class GameSpec(EnvironmentSpec):
    """The layout of a game's arrays. A seat keeps its inputs until its agent's next turn."""

    groups: tuple[SeatGroup, ...]
    state_size: int
    """The width of `GAME_STATE`, or 0 if that is left out."""

    @classmethod
    def of(cls, groups: tuple[SeatGroup, ...], state_size: int) -> Self:
        inputs = {
            group_key(name, index): Input((len(group.seats), *part.shape), part.dtype)
            for index, group in enumerate(groups)
            for name, part in group.env_spec.inputs.items()
        }
        masked = any(group.env_spec.masked for group in groups)
        return cls(inputs, (), (), masked, groups=groups, state_size=state_size)

    @property
    def num_seats(self) -> int:
        return sum(len(group.seats) for group in self.groups)

    @property
    def action_size(self) -> int:
        return sum(len(group.seats) * group.env_spec.action_size for group in self.groups)

    @property
    def largest_group(self) -> int:
        """The index of the group with the largest observation."""
        sizes = [group.env_spec.observation_bytes for group in self.groups]
        return sizes.index(max(sizes))

    def locate(self, seat: int) -> tuple[int, int]:
        """The index of a seat's group, and its position in that."""
        index = next(i for i, group in enumerate(self.groups) if seat in group.seats)
        return index, self.groups[index].seats.index(seat)

    def action_columns(self, group: int) -> slice:
        """Where a group's actions lie in the game's, seat after seat."""
        widths = [len(each.seats) * each.env_spec.action_size for each in self.groups]
        edges = [0, *itertools.accumulate(widths)]
        return slice(edges[group], edges[group + 1])

    def blank_observations(self, count: int) -> Arrays:
        blank = {
            group_key(key, index): array.reshape(count, len(group.seats), *array.shape[1:])
            for index, group in enumerate(self.groups)
            for key, array in group.env_spec.blank_observations(count * len(group.seats)).items()
        }
        for key in (ACTING, COMPLETED, TERMINATED, LEFT):
            blank[key] = np.zeros((count, self.num_seats), bool)
        blank[REWARDS] = np.zeros((count, self.num_seats))
        if self.state_size:
            blank[GAME_STATE] = np.zeros((count, self.state_size), np.float32)
        return blank
