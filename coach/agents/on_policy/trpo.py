"""Trust region policy optimisation (Schulman et al., 2015, arXiv:1502.05477)."""

from typing import Any

from coach.agents.on_policy.actor_critic import ActorCriticAgent
from coach.agents.parts.epochs import run_epochs
from coach.backend import Tensor
from coach.env_spec import EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.learning.trust_region import TrustRegionOptimizer
from coach.losses.policy import likelihood_ratio
from coach.memories import MemoryContext, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import EpochBuffer, make_epoch_buffer
from coach.networks import Distribution
from coach.networks.network import Network
from coach.parameters import TRPO, Preset


class TRPOAgent(ActorCriticAgent):
    """One step for the policy on each rollout: the best one that keeps the KL within a limit.

    That step has an optimizer of its own, so `train_step` trains only the critic. Layers that the
    two share belong to the policy.
    """

    params: TRPO
    network: Network

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._epochs = self.params.optimization_epochs
        self.policy_optimizer = TrustRegionOptimizer(
            self.learner, "trust_region", self._policy_layers(), self.loss_and_kl, self.params
        )

    def make_memory(self, context: MemoryContext) -> EpochBuffer:
        return make_epoch_buffer(context)

    def learn_from(self, experience: Rollout) -> Metrics:
        """The policy's step on the whole rollout, and then the critic's epochs of minibatches."""
        batch, metrics = self.prepare(experience)
        metrics |= self.policy_optimizer.step(batch)
        return metrics | run_epochs(self, experience, batch, self._epochs)

    def surrogate(self, batch: RolloutBatch, policy: Distribution, acting: Distribution) -> Tensor:
        """Equation 14: each advantage, weighted by how much likelier its action has become."""
        ratios = likelihood_ratio(policy.log_prob(batch.actions), acting.log_prob(batch.actions))
        return -ratios * batch.advantages

    def loss_and_kl(self, batch: RolloutBatch) -> tuple[Tensor, Tensor]:
        """The [B] losses that the policy's step lowers, and the [B] KL that limits it."""
        terms = self.loss(batch, self.network(batch))
        return terms["policy"], terms["kl"]

    def compile_steps(self, batch: RolloutBatch) -> None:
        super().compile_steps(batch)
        self.policy_optimizer.compile(batch)

    def _policy_layers(self) -> list[Any]:
        """The policy's head, and the layers below it unless its gradient is stopped there."""
        network = self.network
        index = network.output_names.index("policy")
        layers = [*network.head_layers[index], network.heads[index]]
        if self.params.stop_gradients_from_head[index]:
            return layers
        return [network.encoders[index % len(network.encoders)], *layers]
