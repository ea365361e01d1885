"""Picking one policy's rows out of a game's arrays."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import WHICH_AGENT, Array, Arrays, input_key
from coach.game_spec import GameSpec, group_key
from coach.preprocessing.interface import Interface


class PolicySeats:
    """The K seats that a policy may play. To the policy, each of them in each game is one row.

    A position is a seat's index among those K, and a row is `game * K + position`.

    Args:
        seats: all of one group.
        interfaces: each seat's, for its `agent_id`.
    """

    def __init__(
        self, spec: GameSpec, seats: Sequence[int], interfaces: Sequence[Interface]
    ) -> None:
        self.seats = np.array(seats)
        group = spec.locate(seats[0])[0]
        self.env_spec = spec.groups[group].env_spec
        """What each of them sees and does, without the `agent_id`."""
        self._places = np.array([spec.locate(seat)[1] for seat in seats])
        self._keys = {key: group_key(key, group) for key in self.env_spec.blank_observations(0)}
        size = self.env_spec.action_size
        starts = spec.action_columns(group).start + self._places * size
        self.action_columns: Array = starts[:, np.newaxis] + np.arange(size)
        """[K, action_size] where each seat's action lies in the game's."""
        ids = [each.agent_id for each in interfaces if each.agent_id]
        one_hots = [np.arange(count) == number for number, count in ids]
        self._which_agent = np.array(one_hots, np.float32) if ids else None

    def __len__(self) -> int:
        return len(self.seats)

    def rows(self, games: Array, positions: Array) -> Array:
        rows: Array = games * len(self.seats) + positions
        return rows

    def all_rows(self, games: Array) -> Array:
        """Every row of these games."""
        return self.rows(games[:, np.newaxis], np.arange(len(self.seats))).ravel()

    def inputs(self, observations: Arrays, indices: Array, positions: Array) -> Arrays:
        """[B, ...] what the seats at `positions` see, each in that row of a game's observations."""
        places = self._places[positions]
        inputs = {key: observations[own][indices, places] for key, own in self._keys.items()}
        if self._which_agent is not None:
            inputs[input_key(WHICH_AGENT)] = self._which_agent[positions]
        return inputs
