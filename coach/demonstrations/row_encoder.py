"""Converting resets and steps into rows of a dataset's arrays."""

import math
from typing import Any

import numpy as np

from coach.demonstrations import layout
from coach.demonstrations.players import Moment, Move
from coach.env_spec import MASK, MEASUREMENTS, Arrays
from coach.errors import InputError, RunError
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.spaces import Space, leaves, pick


class RowEncoder:
    """Makes rows by array name. Each is a copy, since an environment may reuse its arrays."""

    def __init__(self, observations: Space, actions: Space) -> None:
        self._observations = list(leaves(observations, "observation"))
        self._actions = list(leaves(actions, "action"))
        self._codec = ActionCodec(actions)
        action_size = len(self._codec.choices) + len(self._codec.bounded)
        (self._padding_action,) = self._codec.decode(np.zeros((1, action_size)))
        self._has_probabilities: bool | None = None

    def check(self, move: Move) -> None:
        """Raise `InputError` if either action of a move lies outside the action space."""
        self._codec.encode(move)

    def first(self, moment: Moment) -> Arrays:
        """The rows of a reset, which also decides whether masks and measurements are stored."""
        self._masked = MASK in moment.info and bool(self._codec.choices)
        self._measurement_count = (
            np.size(moment.info[MEASUREMENTS]) if MEASUREMENTS in moment.info else None
        )
        return self.state(moment, self._padding_action, done=False)

    def state(self, moment: Moment, driven: Any, done: bool) -> Arrays:
        """The rows of an observation, its `info`, and the executed action that led to it."""
        info = moment.info
        extras = {layout.LIFE_LOST: np.array(bool(info.get(layout.LIFE_LOST)))}
        if self._masked:
            extras[MASK] = self._codec.flatten_mask(None if done else info.get(MASK)).copy()
        if self._measurement_count is not None:
            extras[MEASUREMENTS] = np.array(info.get(MEASUREMENTS, []), np.float32).ravel()
            if extras[MEASUREMENTS].size != self._measurement_count:
                raise InputError("step must give as many info['measurements'] as reset does.")
        return (
            _split(layout.OBSERVATIONS, self._observations, moment.observation)
            | _split(layout.DRIVEN, self._actions, driven)
            | {f"{layout.INFOS}/{key}": row for key, row in extras.items()}
        )

    def probability(self, value: float | None) -> Arrays:
        """The row of the executed action's probability, if the player tells it."""
        if self._has_probabilities is None:
            self._has_probabilities = value is not None
        if self._has_probabilities != (value is not None):
            raise InputError("A player must set action_probability in every step, or in none.")
        if value is None:
            return {}
        if not 0 < value < math.inf:
            raise InputError(f"action_probability must be finite and above 0, not {value}.")
        return {layout.PROBABILITY: np.array(value, np.float64)}

    def step(self, action: Any, reward: float, terminated: Any, truncated: Any) -> Arrays:
        """The rows of an action, its reward, and whether it ended the episode."""
        if not math.isfinite(reward):
            raise RunError(f"The environment gave the reward {reward}.")
        return _split(layout.ACTIONS, self._actions, action) | {
            layout.REWARDS: np.array(reward, np.float64),
            layout.TERMINATIONS: np.array(bool(terminated)),
            layout.TRUNCATIONS: np.array(bool(truncated)),
        }


def _split(root: str, parts: list[tuple[Any, Space]], value: Any) -> Arrays:
    """One row for each leaf of a nested value."""
    rows = {}
    for path, space in parts:
        name = layout.column_name(root, path)
        try:
            rows[name] = np.array(pick(value, path), space.dtype).reshape(space.shape or ())
        except (LookupError, TypeError, ValueError):
            raise InputError(f"The environment's {name} do not fit their space, {space}.") from None
    return rows
