"""From raw rewards to the ones that an agent learns from."""

import numpy as np

from coach.env_spec import Array, Steps
from coach.parameters import Preset
from coach.state import Stateful
from coach.statistics import RunningMoments

STANDARDIZED_LIMIT = 10.0


class RewardScaler(Stateful):
    """Divides and clips rewards, and may standardise them by the std of the discounted return.

    That std changes, so standardising is a step of its own: a replay does it when it samples.
    Without a preset nothing is changed, for an agent that does not learn from rewards.
    """

    checkpoint_fields = {"moments": "moments"}
    episode_fields = {"returns": "_returns"}

    def __init__(self, preset: Preset | None, envs: int) -> None:
        self.divisor = 1.0
        self.standardizes = False
        self._bounds: tuple[float | None, float | None] = (None, None)
        discount = 1.0
        if preset is not None:
            self.divisor = preset.env.reward_scaling
            self._bounds = (preset.env.reward_clipping_min, preset.env.reward_clipping_max)
            discount = preset.agent.discount
            self.standardizes = preset.agent.standardize_rewards
            if self.standardizes:
                own_discount = preset.agent.reward_std_discount
                self._std_discount = discount if own_discount is None else own_discount
                self._spans_episodes = preset.agent.reward_std_spans_episodes
        self._discounts = np.array([discount, 0], np.float32)
        self._returns = np.zeros(envs)
        self.moments = RunningMoments()

    def observe(self, steps: Steps) -> Array:
        """Return the steps' rewards divided and clipped, and add them to the running std."""
        rewards = self._scaled(steps.rewards)
        if self.standardizes:
            returns = self._std_discount * self._returns[steps.envs] + rewards
            self.moments.merge(returns)
            if not self._spans_episodes:
                returns = np.where(steps.done | steps.terminated, 0.0, returns)
            self._returns[steps.envs] = returns
        return rewards

    def observe_episode(self, raw_rewards: Array, terminated: Array) -> Array:
        """The same for the steps of a recorded episode."""
        rewards = self._scaled(raw_rewards)
        if self.standardizes:
            returns = rewards.astype(np.float64)
            for time in range(1, len(returns)):
                if not terminated[time - 1]:
                    returns[time] += self._std_discount * returns[time - 1]
            self.moments.merge(returns)
        return rewards

    @property
    def std(self) -> float:
        """What `standardized` now divides by."""
        return float(self.moments.std) if self.standardizes else 1.0

    def standardized(self, rewards: Array) -> Array:
        """What `observe` returned, divided by the current std, if the preset asks for that."""
        if not self.standardizes:
            return rewards
        return (rewards / self.std).clip(-STANDARDIZED_LIMIT, STANDARDIZED_LIMIT)

    def discounts(self, terminated: Array) -> Array:
        """γ, or 0 where the episode terminated."""
        return self._discounts.take(terminated)

    def start_episodes(self, envs: Array) -> None:
        self._returns[envs] = 0.0

    def _scaled(self, raw: Array) -> Array:
        rewards: Array = raw if self.divisor == 1 else raw / self.divisor
        if self._bounds == (None, None):
            return rewards
        return np.asarray(np.clip(rewards, *self._bounds))
