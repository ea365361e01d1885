"""Parallelised Q-network, PQN (Gallici et al., 2024, arXiv:2407.04811)."""

from coach.agents.on_policy.n_step_q import return_regression
from coach.agents.parts.epochs import run_epochs
from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.losses.returns import generalized_advantages, values_after
from coach.memories import Memory, MemoryContext, Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import make_epoch_buffer
from coach.networks import NetworkOutputs
from coach.parameters import PQN, Preset


class PQNAgent(DiscreteValueAgent):
    """Q-learning on PPO's schedule, with neither a replay nor a target network.

    Layer normalisation keeps it stable in their place.
    """

    params: PQN

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._epochs = self.params.optimization_epochs
        self._compiled_returns = self.graph_function(self.returns)

    def make_memory(self, context: MemoryContext) -> Memory:
        return make_epoch_buffer(context)

    def learn_from(self, experience: Rollout) -> Metrics:
        """Several epochs of minibatches on one rollout, whose returns stay fixed."""
        batch, metrics = self.prepare(experience)
        return metrics | run_epochs(self, experience, batch, self._epochs)

    def prepare(self, experience: Rollout) -> tuple[RolloutBatch, Metrics]:
        batch = experience.as_batch()
        returns = self._compiled_returns(batch, Observations(experience.final))
        return batch | {"return": returns} | self.learning_noise(len(experience)), {}

    def returns(self, steps: RolloutBatch, final: Observations) -> Tensor:
        """The [S] λ-returns G = r + γ (λ G′ + (1 − λ) max Q(s′)), by the values when it acted."""
        values = tf.reduce_max(steps["q"], axis=1)
        final_values = tf.reduce_max(self.network(final).q, axis=1)
        next_values = values_after(values, steps.is_last, final_values)
        experience = steps.rewards, steps.discounts, steps.is_last, values, next_values
        return values + generalized_advantages(*experience, float(self.params.q_lambda))

    def loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        """The regression of each action's value on its return."""
        huber = self.params.replace_mse_with_huber_loss
        return return_regression(outputs, self.action_indices(batch), batch.returns, huber)
