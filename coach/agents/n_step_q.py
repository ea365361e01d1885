"""Asynchronous n-step Q-learning (Mnih et al., 2016, arXiv:1602.01783)."""

import functools

from coach.agents.from_rollouts import FromRollouts
from coach.agents.targets import WithTarget
from coach.agents.value_optimization import ValueOptimizationAgent, best_parts, of_option
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Arrays
from coach.losses.returns import discounted_sums, values_after
from coach.losses.value import regression_loss
from coach.memories.fragments import Rollout
from coach.networks.compiled import Compiled
from coach.networks.learner import Signals


class NStepQAgent(WithTarget, FromRollouts, ValueOptimizationAgent):
    """Has no replay. Each fragment's values regress on the returns to its end, or of one step."""

    def returns(self, steps: Tensors, final: Tensors) -> Tensor:
        rewards, discounts, last = steps["reward"], steps["discount"], steps["last"]
        if self.preset.agent.targets_horizon == "1-Step":
            values = values_after(self._best_value(steps), last, self._best_value(final))
            return rewards + discounts * values
        ends = values_after(tf.zeros_like(rewards), last, self._best_value(final))
        return discounted_sums(rewards + discounts * ends, tf.where(last, 0.0, discounts))

    def _best_value(self, inputs: Tensors) -> Tensor:
        valuing = self.target(inputs)
        picking = self.network(inputs) if self.preset.agent.double_targets else valuing
        return tf.reduce_mean(best_parts(valuing, picking), axis=(1, 2))

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        values = of_option(outputs["q_parts"], self.option_of(batch))[..., 0]
        huber = self.preset.agent.replace_mse_with_huber_loss
        losses = regression_loss(values, batch["return"][:, tf.newaxis], huber)
        return {"q": tf.reduce_mean(losses, axis=1), "mean_q": tf.reduce_mean(values, axis=1)}

    @functools.cached_property
    def _returns(self) -> Compiled:
        return Compiled(self.returns)

    def prepare(self, rollout: Rollout) -> tuple[Arrays, Signals]:
        batch = rollout.marked_steps() | self.learning_noise(len(rollout), for_target=True)
        returns = self._returns(batch, rollout.final)
        return batch | {"return": returns} | self.learning_noise(len(rollout)), {}
