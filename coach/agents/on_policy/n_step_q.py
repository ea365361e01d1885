"""Asynchronous n-step Q-learning (Mnih et al., 2016, arXiv:1602.01783)."""

from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.losses.returns import discounted_sums, values_after
from coach.losses.temporal import select_actions
from coach.losses.value import regression_loss
from coach.memories import Memory, MemoryContext, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import FragmentBuffer
from coach.networks import NetworkOutputs
from coach.parameters import NStepQ, Preset


class NStepQAgent(DiscreteValueAgent):
    """Q-learning without a replay: each value regresses on the return to its fragment's end."""

    params: NStepQ

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self.target = self.make_target(self.network)
        self._compiled_returns = self.graph_function(self.returns)

    def make_memory(self, context: MemoryContext) -> Memory:
        return FragmentBuffer(context)

    def prepare(self, experience: Rollout) -> tuple[RolloutBatch, Metrics]:
        batch = experience.as_batch() | self.learning_noise(len(experience), for_target=True)
        returns = self._compiled_returns(batch, experience.final)
        return batch | {"return": returns} | self.learning_noise(len(experience)), {}

    def returns(self, steps: RolloutBatch, final: Tensors) -> Tensor:
        """The [S] targets: bootstrapped at each fragment's end, or under `'1-Step'` at once."""
        rewards, discounts, is_last = steps.rewards, steps.discounts, steps.is_last
        final_values = self._best_values(final)
        if self.params.targets_horizon == "1-Step":
            next_values = values_after(self._best_values(steps), is_last, final_values)
            return rewards + discounts * next_values
        end_values = values_after(tf.zeros_like(rewards), is_last, final_values)
        return discounted_sums(rewards + discounts * end_values, tf.where(is_last, 0.0, discounts))

    def _best_values(self, inputs: Tensors) -> Tensor:
        target_outputs = self.target(inputs)
        chooser = self.network(inputs) if self.params.double_targets else target_outputs
        values = select_actions(target_outputs.q_atoms, tf.argmax(chooser.q_copies, axis=-1))
        return tf.reduce_mean(values, axis=(1, 2))

    def train_step(self, batch: RolloutBatch) -> Tensors:
        """One gradient step on a fragment, and then the target network's update."""
        metrics = self.main_optimizer.minimize(self.main_loss, batch)
        self.target.update()
        return metrics

    def loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        huber = self.params.replace_mse_with_huber_loss
        return return_regression(outputs, self.action_indices(batch), batch.returns, huber)


def return_regression(
    outputs: NetworkOutputs, actions: Tensor, returns: Tensor, huber: bool
) -> Tensors:
    """A Q head's loss and metric, where each copy's value of [B] actions learns [B] returns."""
    values = select_actions(outputs.q_atoms, actions)[..., 0]
    losses = regression_loss(values, returns[:, tf.newaxis], huber)
    return {"q": tf.reduce_mean(losses, axis=1), "mean_q": tf.reduce_mean(values, axis=1)}
