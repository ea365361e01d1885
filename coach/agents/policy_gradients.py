"""REINFORCE (Williams, 1992)."""

import numpy as np

from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.agents.schedules import FragmentSchedule
from coach.backend import Tensors
from coach.env_spec import Array, Arrays, EnvironmentSpec
from coach.losses.returns import episode_returns
from coach.memories.fragments import Rollout
from coach.networks.learner import Signals
from coach.parameters import Preset


class PolicyGradientsAgent(PolicyOptimizationAgent):
    """Weighs each action by a return of its own episode. There is no critic.

    `'FUTURE_RETURN_NORMALIZED_BY_TIMESTEP'` subtracts the mean return that earlier episodes had
    from the same step on.
    """

    checkpoint_fields = {"sums": "_sums", "counts": "_counts"}

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._rescaler = preset.agent.policy_gradient_rescaler
        self._sums, self._counts = np.zeros(0), np.zeros(0)

    def make_schedule(self) -> FragmentSchedule:
        return FragmentSchedule(self.preset, self.envs, whole_episodes=True)

    def targets(self, steps: Tensors, final: Tensors) -> Tensors:
        returns = episode_returns(steps["reward"], steps["discount"], steps["last"], self._rescaler)
        return {"advantage": self.standardize(returns - steps["baseline"]), "return": returns}

    def prepare(self, rollout: Rollout) -> tuple[Arrays, Signals]:
        times = rollout.times
        means = _padded(self._sums / np.maximum(self._counts, 1), times.max() + 1)
        return super().prepare(rollout.with_steps(baseline=means[times].astype(np.float32)))

    def learn_from(self, rollout: Rollout) -> Signals:
        batch, _ = self.prepare(rollout)
        if self._rescaler == "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP":
            sums = np.bincount(rollout.times, batch["return"], minlength=len(self._sums))
            counts = np.bincount(rollout.times, minlength=len(sums))
            self._sums = _padded(self._sums, len(sums)) + sums
            self._counts = _padded(self._counts, len(sums)) + counts
        return self.learner.update(
            self.loss, batch, self.schedule.minibatches(rollout, self.random)
        )


def _padded(array: Array, length: int) -> Array:
    return np.pad(array, (0, max(0, length - len(array))))
