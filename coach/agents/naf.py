"""Normalised advantage functions (Gu et al., 2016, arXiv:1603.00748)."""

from coach.agents.agent import Agent
from coach.agents.continuous import ContinuousControl
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.backend import Tensors
from coach.losses.temporal import quadratic_advantage
from coach.losses.value import regression_loss
from coach.memories.batches import following


class NAFAgent(ContinuousControl, ValueOptimizationAgent):
    """Q-learning where Q is a parabola in the action, so that its peak needs no search."""

    heads = ("naf",)
    make_exploration = Agent.make_exploration

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        advantages = quadratic_advantage(batch["action"], outputs["policy"], outputs["triangle"])
        values = outputs["value"] + advantages
        targets = batch["reward"] + batch["discount"] * self.target(following(batch))["value"]
        losses = regression_loss(values, targets, self.preset.agent.replace_mse_with_huber_loss)
        return {"naf": self.weighted(batch, losses, targets - values), "mean_q": values}
