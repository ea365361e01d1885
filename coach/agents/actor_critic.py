"""Advantage actor-critic (Mnih et al., 2016, arXiv:1602.01783)."""

from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.backend import Tensors
from coach.losses.returns import generalized_advantages, standardized, values_after
from coach.losses.value import explained_variance, regression_loss


class ActorCriticAgent(PolicyOptimizationAgent):
    """A critic learns the value of each state, and an action's advantage is what it adds to that.

    With several workers this is A3C as GA3C runs it: one network acts for all environments in a
    batch, and learns from their fragments one after another.
    """

    heads: tuple[str, ...] = ("policy", "value")

    def targets(self, steps: Tensors, final: Tensors) -> Tensors:
        agent = self.preset.agent
        values = steps["value"]
        next_values = values_after(values, steps["last"], self.network(final)["value"])
        experience = steps["reward"], steps["discount"], steps["last"], values, next_values

        advantages = generalized_advantages(*experience, gae_lambda=1.0)
        returns = advantages + values
        if agent.policy_gradient_rescaler == "GAE":
            advantages = generalized_advantages(*experience, float(agent.gae_lambda))
            if agent.estimate_value_using_gae:
                returns = advantages + values
        if agent.standardize_advantages:
            advantages = standardized(advantages, float(agent.min_advantage_std))
        return {
            "advantage": advantages,
            "return": returns,
            "explained_variance": explained_variance(values, returns),
        }

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        huber = self.preset.agent.replace_mse_with_huber_loss
        critic = regression_loss(outputs["value"], batch["return"], huber)
        return super().loss(batch, outputs) | {"value": critic, "mean_value": outputs["value"]}
