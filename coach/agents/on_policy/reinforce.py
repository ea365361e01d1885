"""REINFORCE (Williams, 1992)."""

import numpy as np

from coach.agents.on_policy.policy_optimization import PolicyOptimizationAgent
from coach.backend import Tensors
from coach.env_spec import Array, EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.losses.returns import episode_returns
from coach.memories import Memory, MemoryContext, Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import FragmentBuffer
from coach.parameters import PolicyGradient, Preset


class PolicyGradientsAgent(PolicyOptimizationAgent):
    """Weighs each action by a return of its own episode. There is no critic.

    Under `'FUTURE_RETURN_NORMALIZED_BY_TIMESTEP'`, the baseline is the mean return that earlier
    episodes had from the same step on.
    """

    params: PolicyGradient
    checkpoint_fields = {"sums": "_return_sums", "counts": "_return_counts"}

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._return_sums = np.zeros(0)
        self._return_counts = np.zeros(0)

    def make_memory(self, context: MemoryContext) -> Memory:
        return FragmentBuffer(context, whole_episodes=True)

    def prepare(self, experience: Rollout) -> tuple[RolloutBatch, Metrics]:
        times = experience.times
        means = _pad(self._return_sums / np.maximum(self._return_counts, 1), times.max() + 1)
        return super().prepare(experience.with_steps(baseline=means[times].astype(np.float32)))

    def targets(self, steps: RolloutBatch, final: Observations) -> Tensors:
        rescaler = self.params.policy_gradient_rescaler
        returns = episode_returns(steps.rewards, steps.discounts, steps.is_last, rescaler)
        return {"advantage": self.standardize(returns - steps["baseline"]), "return": returns}

    def learn_from(self, experience: Rollout) -> Metrics:
        batch, metrics = self.prepare(experience)
        if self.params.policy_gradient_rescaler == "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP":
            self._update_baseline(experience.times, batch.returns)
        minibatches = self.memory.minibatches(experience)
        return metrics | self.learner.update(self.train_step, batch, minibatches).metrics

    def _update_baseline(self, times: Array, returns: Array) -> None:
        sums = np.bincount(times, returns, minlength=len(self._return_sums))
        counts = np.bincount(times, minlength=len(sums))
        self._return_sums = _pad(self._return_sums, len(sums)) + sums
        self._return_counts = _pad(self._return_counts, len(sums)) + counts


def _pad(array: Array, length: int) -> Array:
    """With zeros at its end, up to `length`."""
    return np.pad(array, (0, max(0, length - len(array))))
