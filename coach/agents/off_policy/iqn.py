"""Implicit quantile networks, IQN (Dabney et al., 2018, arXiv:1806.06923)."""

import numpy as np

from coach.agents.off_policy.dqn import DQNAgent
from coach.backend import Tensor, tf
from coach.env_spec import LEVELS, Arrays
from coach.losses.temporal import quantile_loss
from coach.memories import Transitions
from coach.networks.network import HEADS, Network
from coach.networks.value_heads import ImplicitQuantileHead
from coach.parameters import IQN, OutputTypes


class IQNAgent(DQNAgent):
    """Learns the return's quantile at any level τ, where QR-DQN learns it at a few fixed ones.

    The level is an input of the head. In each update, every transition gets `atoms` random levels,
    and its target as many others. It acts by the mean over evenly spaced levels.
    """

    params: IQN
    heads = ("quantile",)

    def make_network(self, seed: int) -> Network:
        heads = HEADS | {OutputTypes.QuantileRegressionQ: ImplicitQuantileHead}
        return Network(self.preset, self.env_spec, seed, heads)

    def learning_noise(self, rows: int, *, for_target: bool = False) -> Arrays:
        """The network's random inputs for a batch, with the [B, Z] levels among them."""
        levels = self.random.random((rows, self.params.atoms), np.float32)
        return super().learning_noise(rows, for_target=for_target) | {LEVELS: levels}

    def td_loss(self, batch: Transitions, taken: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 3: the quantile Huber loss over all pairs of levels. It is the priority too."""
        losses = quantile_loss(taken, self.target_atoms(batch), batch[LEVELS][:, tf.newaxis])
        return losses, losses
