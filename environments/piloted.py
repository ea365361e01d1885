"""CartPole with an autopilot, so that imitation can be tested without a stored dataset."""

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

_GAINS = np.array([0.3, 0.8, 10.0, 2.0])
"""For the cart's place and speed, and the pole's angle and its rate."""


class PilotedCartPole(CartPoleEnv):
    """CartPole with an `autopilot` method, and no time limit of its own."""

    def autopilot(self) -> int:
        """Push the cart under the pole, and lean the pole towards the middle of the track."""
        assert self.state is not None
        return int(_GAINS @ self.state > 0)
