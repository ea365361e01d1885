"""Two small goal environments, whose reward comes only when the goal is reached.

Both have the interface of Gymnasium-Robotics, which hindsight replay needs.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coach.errors import require_whole

Goals = NDArray[np.float32]
GoalObservation = dict[str, Goals]
GoalStep = tuple[GoalObservation, float, bool, bool, dict[str, Any]]

MOST_BITS = 4096


class _GoalTask(gymnasium.Env[Any, Any]):
    """The state is the achieved goal. Each step costs 1, unless it ends at the desired one."""

    _state: Goals
    _goal: Goals

    def __init__(self, goals: spaces.Box, steps: int) -> None:
        self.observation_space = spaces.Dict(
            observation=goals, achieved_goal=goals, desired_goal=goals
        )
        self._steps = steps
        self._time = 0

    def compute_reward(self, achieved_goal: Goals, desired_goal: Goals, info: Any) -> Any:
        """0 at the goal, and -1 elsewhere. The goals are single ones, or batches."""
        return self._is_reached(achieved_goal, desired_goal) - 1.0

    def _is_reached(self, achieved: Goals, desired: Goals) -> Any:
        raise NotImplementedError

    def _observe(self) -> GoalObservation:
        state = self._state.copy()
        return {"observation": state, "achieved_goal": state, "desired_goal": self._goal.copy()}

    def _finish_step(self, *, ends_at_goal: bool) -> GoalStep:
        self._time += 1
        is_success = bool(self._is_reached(self._state, self._goal))
        terminated, truncated = is_success and ends_at_goal, self._time >= self._steps
        return self._observe(), is_success - 1.0, terminated, truncated, {"is_success": is_success}


class BitFlipEnv(_GoalTask):
    """Flip one bit a step until all match the goal, which ends the episode.

    There are as many steps as bits. With 20, perfect play earns about -9, and random play -20.
    """

    def __init__(self, bits: int = 20) -> None:
        bits = require_whole("bits", bits, 1, MOST_BITS)
        super().__init__(spaces.Box(0, 1, (bits,)), steps=bits)
        self.action_space = spaces.Discrete(bits)
        self._bits = bits

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GoalObservation, dict[str, Any]]:
        super().reset(seed=seed)
        self._time = 0
        while True:
            bits = self.np_random.integers(2, size=(2, self._bits))
            self._state, self._goal = bits.astype(np.float32)
            if not self._is_reached(self._state, self._goal):
                return self._observe(), {}

    def step(self, action: int) -> GoalStep:
        self._state[action] = 1 - self._state[action]
        return self._finish_step(ends_at_goal=True)

    def compute_terminated(self, achieved_goal: Goals, desired_goal: Goals, info: Any) -> Any:
        """Whether the episode ends there. The goals are single ones, or batches."""
        return self._is_reached(achieved_goal, desired_goal)

    def _is_reached(self, achieved: Goals, desired: Goals) -> Any:
        return (achieved == desired).all(axis=-1)


class ReachEnv(_GoalTask):
    """Move a point in space to within 0.1 of the goal, and hold it there.

    An action moves it by up to 0.1 along each axis. An episode has 30 steps, whatever happens.
    Perfect play earns about -5, and random play -30.
    """

    def __init__(self) -> None:
        super().__init__(spaces.Box(-1, 1, (3,)), steps=30)
        self.action_space = spaces.Box(-1, 1, (3,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GoalObservation, dict[str, Any]]:
        super().reset(seed=seed)
        self._time = 0
        self._state, self._goal = self.np_random.uniform(-0.5, 0.5, (2, 3)).astype(np.float32)
        return self._observe(), {}

    def step(self, action: Goals) -> GoalStep:
        move = np.asarray(action, np.float32).clip(-1, 1) * np.float32(0.1)
        self._state = (self._state + move).clip(-1, 1)
        return self._finish_step(ends_at_goal=False)

    def _is_reached(self, achieved: Goals, desired: Goals) -> Any:
        return np.square(achieved - desired).sum(axis=-1) < 0.1**2
