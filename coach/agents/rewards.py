"""From raw rewards to the ones that an agent learns from."""

import numpy as np

from coach.env_spec import Array, Arrays, Steps
from coach.parameters import Preset
from coach.state import Stateful
from coach.statistics import RunningMoments

STANDARDIZED_LIMIT = 10.0


class RewardScaler(Stateful):
    """Divides, clips, and then perhaps divides by the running std of the discounted return.

    Without a preset it changes nothing, for an agent that does not learn from rewards.
    """

    checkpoint_fields = {"moments": "moments"}
    episode_fields = {"returns": "_returns"}

    def __init__(self, preset: Preset | None, envs: int) -> None:
        self.divisor = preset.env.reward_scaling if preset else 1.0
        env = preset and preset.env
        self._bounds = (env.reward_clipping_min, env.reward_clipping_max) if env else (None, None)
        self._discount = preset.agent.discount if preset else 1.0
        self._discounts = np.array([self._discount, 0], np.float32)
        self._standardize = preset and preset.agent.standardize_rewards
        if preset and self._standardize:
            discount = preset.agent.reward_std_discount
            self._std_discount = self._discount if discount is None else discount
            self._restarts = not preset.agent.reward_std_spans_episodes
        self._returns = np.zeros(envs)
        self.moments = RunningMoments()

    def __call__(self, steps: Steps) -> Arrays:
        """The `'reward'` and the `'discount'` of each step."""
        rewards = self._clipped(steps.rewards)
        if self._standardize:
            returns = self._std_discount * self._returns[steps.envs] + rewards
            self.moments.merge(returns)
            over = (steps.done | steps.terminated) & self._restarts
            self._returns[steps.envs] = np.where(over, 0.0, returns)
        return self._fields(rewards, steps.terminated)

    def episode(self, rewards: Array, terminated: Array) -> Arrays:
        """The same for the steps of a recorded episode."""
        rewards = self._clipped(rewards)
        if self._standardize:
            returns = rewards.astype(np.float64)
            for time in range(1, len(returns)):
                returns[time] += self._std_discount * returns[time - 1] * ~terminated[time - 1]
            self.moments.merge(returns)
        return self._fields(rewards, terminated)

    def _clipped(self, raw: Array) -> Array:
        rewards: Array = raw if self.divisor == 1 else raw / self.divisor
        return rewards if self._bounds == (None, None) else rewards.clip(*self._bounds)

    def _fields(self, rewards: Array, terminated: Array) -> Arrays:
        if self._standardize:
            rewards = (rewards / self.moments.std).clip(-STANDARDIZED_LIMIT, STANDARDIZED_LIMIT)
        return {"reward": rewards.astype(np.float32), "discount": self._discounts.take(terminated)}

    def forget(self, envs: Array) -> None:
        self._returns[envs] = 0.0
