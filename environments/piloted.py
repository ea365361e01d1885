"""Classic control with autopilots, so that learning from a dataset needs no stored one."""

import math

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv, PendulumEnv

_GAINS = np.array([0.3, 0.8, 10.0, 2.0])
"""For the cart's place and speed, and the pole's angle and its rate."""
_STRETCH = 10
_IDLE_SHARE = 0.5


class PilotedCartPole(CartPoleEnv):
    """CartPole with an `autopilot` method, and no time limit of its own."""

    def autopilot(self) -> int:
        """Push the cart under the pole, and lean the pole towards the middle of the track."""
        assert self.state is not None
        return int(_GAINS @ self.state > 0)


class PilotedPendulum(PendulumEnv):
    """Pendulum with an `autopilot` method, whose attention wanders, and no time limit of its own.

    For stretches of ten steps, the pilot either swings the pendulum up and holds it, or else keeps
    to one random torque. So its logs are worth more to offline RL than to cloning.
    """

    _steps_left = 0
    _idle_torque: float | None = None

    def autopilot(self) -> np.ndarray:
        if not self._steps_left:
            self._steps_left = _STRETCH
            is_idle = self.np_random.random() < _IDLE_SHARE
            self._idle_torque = self.np_random.uniform(-2, 2) if is_idle else None
        self._steps_left -= 1
        torque = self._good_torque() if self._idle_torque is None else self._idle_torque
        return np.clip([torque], -2, 2).astype(np.float32)

    def _good_torque(self) -> float:
        """Near the top, a PD controller. Elsewhere, push until the energy is that of the top."""
        angle, speed = self.state
        if math.cos(angle) > 0.85:
            return float(-10 * math.sin(angle) - 2 * speed)
        lacking_energy = 15 * (1 - math.cos(angle)) - speed**2 / 2
        return float(lacking_energy * math.copysign(1, speed))
