"""gymnasium's own batch of CartPoles, made to play the very episodes that single ones would."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

FEWEST = 6
"""Fewer are faster one by one."""


class CartPoles(CartPoleVectorEnv):
    def __init__(self, count: int, max_episode_steps: int) -> None:
        super().__init__(count, max_episode_steps)
        self._single = CartPoleEnv()
        # Checking each batch of actions takes a third of a step, and Coach sends only valid ones.
        self.action_space.contains = lambda x: True  # type: ignore[method-assign]

    def begin(self, index: int, seed: int) -> NDArray[np.float32]:
        observation, _ = self._single.reset(seed=seed)
        state: Any = self.state
        state[:, index], self.steps[index], self.prev_done[index] = self._single.state, 0, False
        return np.asarray(observation)


def make_batch(spec: EnvSpec, count: int) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
    """None unless `spec` is a plain CartPole."""
    is_plain = spec.entry_point == f"{CartPoleEnv.__module__}:CartPoleEnv" and not spec.kwargs
    if is_plain and spec.max_episode_steps and not spec.additional_wrappers and count >= FEWEST:
        return CartPoles(count, spec.max_episode_steps)
    return None
