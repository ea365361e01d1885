"""A maze whose only reward lies too far away for a random walk."""

from typing import Any

import gymnasium
from gymnasium import spaces

_PLAN = (
    "S........",
    "########.",
    ".........",
    ".########",
    ".........",
    "########.",
    "####E....",
)
_WIDTH = len(_PLAN[0])
_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_STEPS = 100


class MazeEnv(gymnasium.Env[Any, Any]):
    """Go up, down, left or right along a winding corridor. The observation is the cell.

    Its exit, 34 steps away, pays 1 and ends the episode. An episode has up to 100 steps.
    """

    def __init__(self) -> None:
        self.observation_space = spaces.Discrete(len(_PLAN) * _WIDTH)
        self.action_space = spaces.Discrete(len(_MOVES))
        self._row = self._column = self._time = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._row = self._column = self._time = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        down, right = _MOVES[action]
        row, column = self._row + down, self._column + right
        if 0 <= row < len(_PLAN) and 0 <= column < _WIDTH and _PLAN[row][column] != "#":
            self._row, self._column = row, column
        self._time += 1
        is_out = _PLAN[self._row][self._column] == "E"
        cell = self._row * _WIDTH + self._column
        return cell, float(is_out), is_out, self._time >= _STEPS, {"is_success": is_out}
