"""Normalised advantage functions (Gu et al., 2016, arXiv:1603.00748)."""

from coach.agents.parts.action_transforms import ClipTransform
from coach.agents.parts.checks import require_bounded_continuous_actions
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.backend import Tensors
from coach.env_spec import EnvironmentSpec
from coach.losses.temporal import quadratic_advantage
from coach.losses.value import regression_loss
from coach.memories import Transitions
from coach.networks import NetworkOutputs
from coach.parameters import NAF, Preset


class NAFAgent(ValueOptimizationAgent):
    """Q-learning where Q is a parabola in the action, so that its peak needs no search."""

    params: NAF
    heads = ("naf",)
    explores_by = NAF._explores_by
    action_transform = ClipTransform()

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        require_bounded_continuous_actions(type(self).__name__, env_spec)
        super().__init__(preset, env_spec, envs, seed)
        self.target = self.make_target(self.network)

    def train_step(self, batch: Transitions) -> Tensors:
        """One gradient step on the TD error, and then the target network's update."""
        metrics = self.main_optimizer.minimize(self.main_loss, batch)
        self.target.update()
        return metrics

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        """Q(s, a) = V(s) + A(s, a) regresses on r + γ V⁻(s′)."""
        advantages = quadratic_advantage(batch.actions, outputs.policy, outputs["triangle"])
        values = outputs.value + advantages
        targets = batch.rewards + batch.discounts * self.target(batch.next_observations).value
        losses = regression_loss(values, targets, self.params.replace_mse_with_huber_loss)
        return {"naf": batch.weights * losses, "td_error": targets - values, "mean_q": values}
