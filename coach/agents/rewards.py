"""From raw rewards to the ones that an agent learns from."""

import numpy as np

from coach.parameters import Preset
from coach.problem import Array, Steps
from coach.statistics import RunningMoments

STANDARDIZED_LIMIT = 10.0


class RewardScaler:
    """Divides, clips, and then perhaps divides by the running std of the discounted return."""

    def __init__(self, preset: Preset, envs: int) -> None:
        env = preset.env
        self._divisor = env.reward_scaling
        self._bounds = env.reward_clipping_min, env.reward_clipping_max
        self._standardize = preset.agent.standardize_rewards
        if self._standardize:
            discount = preset.agent.reward_std_discount
            self._discount = preset.agent.discount if discount is None else discount
            self._restarts = not preset.agent.reward_std_spans_episodes
        self._returns = np.zeros(envs)
        self.moments = RunningMoments()

    def __call__(self, steps: Steps) -> Array:
        rewards: Array = steps.rewards / self._divisor
        if self._bounds != (None, None):
            rewards = rewards.clip(*self._bounds)
        if self._standardize:
            returns = self._discount * self._returns[steps.envs] + rewards
            self.moments.merge(returns)
            over = (steps.ended | steps.terminated) & self._restarts
            self._returns[steps.envs] = np.where(over, 0.0, returns)
            rewards = (rewards / self.moments.std).clip(-STANDARDIZED_LIMIT, STANDARDIZED_LIMIT)
        return rewards.astype(np.float32)

    def forget(self, envs: Array) -> None:
        self._returns[envs] = 0.0
