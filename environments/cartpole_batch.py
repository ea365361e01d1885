"""gymnasium's own batch of CartPoles, seeded so that it plays the same episodes as single ones."""

from typing import Any

import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
from numpy.typing import NDArray

MIN_BATCH_SIZE = 6
"""Fewer are faster one by one."""


class CartPoleBatch(CartPoleVectorEnv):
    """A vector environment in which each episode can have its own seed."""

    def __init__(self, count: int, max_episode_steps: int) -> None:
        super().__init__(count, max_episode_steps)
        self._single = CartPoleEnv()
        # Checking each batch of actions takes a third of a step, and Coach sends only valid ones.
        self.action_space.contains = lambda x: True  # type: ignore[method-assign]

    def begin(self, index: int, seed: int) -> NDArray[np.float32]:
        """Start a new episode in one environment, and return its first observation."""
        observation, _ = self._single.reset(seed=seed)
        state: Any = self.state
        state[:, index] = self._single.state
        self.steps[index] = 0
        self.prev_done[index] = False
        return np.asarray(observation)


def make_cartpoles(count: int, max_episode_steps: int) -> CartPoleBatch | None:
    """A batch of `count` environments, or None if there are too few to gain from one."""
    if count < MIN_BATCH_SIZE:
        return None
    return CartPoleBatch(count, max_episode_steps)
