"""Advantage actor-critic (Mnih et al., 2016, arXiv:1602.01783)."""

from coach.agents.policy_optimization import PolicyOptimizationAgent
from coach.agents.schedules import RolloutSchedule, Schedule
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Arrays
from coach.losses.policy import likelihood_ratio
from coach.losses.returns import generalized_advantages, values_after, vtrace
from coach.losses.value import explained_variance, regression_loss
from coach.memories.fragments import Rollout
from coach.networks.distributions import Distribution
from coach.networks.learner import Signals


class ActorCriticAgent(PolicyOptimizationAgent):
    """A critic learns the value of each state, and an action's advantage is what it adds to that.

    With several workers this is A3C as GA3C runs it: one network acts for all environments in a
    batch, and learns from their fragments one after another.
    """

    heads: tuple[str, ...] = ("policy", "value")
    value_scale: Tensor = 1.0
    """The return that one unit of the critic's output stands for."""

    def targets(self, steps: Tensors, final: Tensors) -> Tensors:
        values = steps["value"] * self.value_scale
        final_values = self.network(final)["value"] * self.value_scale
        advantages, returns = self._estimate(
            steps, values, values_after(values, steps["last"], final_values)
        )
        return {
            "advantage": self.standardize(advantages),
            "return": returns / self.value_scale,
            "explained_variance": explained_variance(values, returns),
        }

    def _estimate(
        self, steps: Tensors, values: Tensor, next_values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The advantages that the rescaler names, and the critic's targets."""
        agent = self.preset.agent
        rewards, discounts = steps["reward"], steps["discount"]
        experience = rewards, discounts, steps["last"], values, next_values
        rescaler = agent.policy_gradient_rescaler
        trace = float(agent.gae_lambda) if rescaler == "GAE" else 1.0
        if agent.use_vtrace:
            now, then = (
                Distribution(self.env_spec, steps[key]).log_prob(steps["action"])
                for key in ("current_policy", "policy")
            )
            return vtrace(*experience, likelihood_ratio(now, then), trace)

        advantages = generalized_advantages(*experience, gae_lambda=1.0)
        returns = advantages + values
        match rescaler:
            case "GAE":
                advantages = generalized_advantages(*experience, trace)
                return (
                    advantages,
                    advantages + values if agent.estimate_value_using_gae else returns,
                )
            case "Q_VALUE":
                return returns, returns
            case "DISCOUNTED_TD_RESIDUAL":
                return rewards + discounts * next_values - values, returns
            case "TD_RESIDUAL":
                return rewards + tf.sign(discounts) * next_values - values, returns
        return advantages, returns

    def prepare(self, rollout: Rollout) -> tuple[Arrays, Signals]:
        if self.preset.agent.use_vtrace:  # it carries the rollout over to the current policy
            now = self.replay(rollout.steps)
            rollout = rollout.with_steps(current_policy=now["policy"], value=now["value"])
        return super().prepare(rollout)

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        critic = {"value": self.value_loss(batch, outputs["value"]), "mean_value": outputs["value"]}
        return super().loss(batch, outputs) | critic

    def value_loss(self, batch: Tensors, values: Tensor) -> Tensor:
        return regression_loss(
            values, batch["return"], self.preset.agent.replace_mse_with_huber_loss
        )


class A2CAgent(ActorCriticAgent):
    """The synchronous form: all environments take the same number of steps, for one update."""

    def make_schedule(self) -> Schedule:
        each = self.preset.agent.num_steps_between_gradient_updates
        return RolloutSchedule(self.envs, self.envs * each)
