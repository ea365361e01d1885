"""Advantage actor-critic: A3C and A2C (Mnih et al., 2016, arXiv:1602.01783)."""

from coach.agents.on_policy.policy_optimization import PolicyOptimizationAgent
from coach.backend import Tensor, Tensors
from coach.learning.compiled_step import Metrics
from coach.losses.policy import likelihood_ratio
from coach.losses.returns import advantages_and_returns, values_after, vtrace
from coach.losses.value import explained_variance, regression_loss
from coach.memories import Memory, MemoryContext, Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.memories.rollout_buffers import FixedRolloutBuffer
from coach.networks import Distribution, NetworkOutputs


class ActorCriticAgent(PolicyOptimizationAgent):
    """A policy and a critic. The critic values each state, and an advantage is what an action adds.

    With several workers this is A3C as GA3C runs it: one network acts for all environments in a
    batch, and learns from their fragments one after another.
    """

    heads: tuple[str, ...] = ("policy", "value")

    def targets(self, steps: RolloutBatch, final: Observations) -> Tensors:
        """Advantages for the policy, and returns for the critic."""
        values = steps.old_values
        next_values = values_after(values, steps.is_last, self.network(final).value)
        advantages, returns = self.estimate_advantages(steps, values, next_values)
        return {
            "advantage": self.standardize(advantages),
            "return": returns,
            "explained_variance": explained_variance(values, returns),
        }

    def loss(self, batch: RolloutBatch, outputs: NetworkOutputs) -> Tensors:
        """The policy's loss, and the critic's regression on the returns."""
        huber = self.params.replace_mse_with_huber_loss
        value_loss = regression_loss(outputs.value, batch.returns, huber)
        return super().loss(batch, outputs) | {"value": value_loss, "mean_value": outputs.value}

    def estimate_advantages(
        self, steps: RolloutBatch, values: Tensor, next_values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """[S] advantages and returns, by the preset's estimator: GAE, V-trace or another."""
        params = self.params
        experience = steps.rewards, steps.discounts, steps.is_last, values, next_values
        rescaler = params.policy_gradient_rescaler
        trace_lambda = float(params.gae_lambda) if rescaler == "GAE" else 1.0
        if params.use_vtrace:
            current = Distribution(self.env_spec, steps["current_policy"])
            acting = Distribution(self.env_spec, steps.old_policy)
            ratios = likelihood_ratio(
                current.log_prob(steps.actions), acting.log_prob(steps.actions)
            )
            return vtrace(*experience, ratios, trace_lambda)
        advantages, returns = advantages_and_returns(*experience, rescaler, trace_lambda)
        if rescaler == "GAE" and params.estimate_value_using_gae:
            returns = advantages + values
        return advantages, returns

    def prepare(self, experience: Rollout) -> tuple[RolloutBatch, Metrics]:
        if self.params.use_vtrace:  # V-trace needs the current network's outputs
            now = self.recompute_outputs(experience.steps)
            experience = experience.with_steps(current_policy=now["policy"], value=now["value"])
        return super().prepare(experience)


class A2CAgent(ActorCriticAgent):
    """The synchronous form: all environments take the same number of steps, for one update."""

    def make_memory(self, context: MemoryContext) -> Memory:
        steps_per_env = self.params.num_steps_between_gradient_updates
        return FixedRolloutBuffer(context, self.envs * steps_per_env)
