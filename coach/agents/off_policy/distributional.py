"""Q-learning on the whole distribution of the return."""

from coach.agents.off_policy.dqn import DQNAgent
from coach.backend import Tensor, tf
from coach.losses.temporal import (
    bellman_backup,
    categorical_loss,
    categorical_projection,
    mix_actions,
    quantile_loss,
)
from coach.memories import Transitions
from coach.parameters import CategoricalDQN, QuantileRegressionDQN


class CategoricalDQNAgent(DQNAgent):
    """C51: learns the probabilities of fixed returns (Bellemare et al., 2017, arXiv:1707.06887).

    With all of DQN's options it is Rainbow (Hessel et al., 2018, arXiv:1710.02298). Double targets
    are in `DQNAgent`, dueling and noisy layers in the head, and priorities and n-step returns in
    the replay.
    """

    params: CategoricalDQN
    heads = ("categorical",)

    def td_loss(self, batch: Transitions, taken: Tensor) -> tuple[Tensor, Tensor]:
        """The cross-entropy to the projected target. Its KL divergence is the priority."""
        support = self.network.heads[0].support
        if self.params.munchausen_targets:
            rewards, next_logits, next_policy = self.munchausen_terms(batch)
            next_probabilities = mix_actions(tf.nn.softmax(next_logits), next_policy)
        else:
            rewards, next_probabilities = batch.rewards, tf.nn.softmax(self.next_values(batch))
        moved_support = bellman_backup(rewards, batch.discounts, support)
        targets = categorical_projection(next_probabilities, moved_support, support)
        losses = categorical_loss(taken, targets)
        return losses, losses + tf.reduce_sum(tf.math.xlogy(targets, targets), axis=-1)


class QuantileRegressionDQNAgent(DQNAgent):
    """QR-DQN: learns the returns at fixed probabilities (Dabney et al., 2018, arXiv:1710.10044)."""

    params: QuantileRegressionDQN
    heads = ("quantile",)

    def td_loss(self, batch: Transitions, taken: Tensor) -> tuple[Tensor, Tensor]:
        """The quantile Huber loss, which is the priority too."""
        losses = quantile_loss(taken, self.target_atoms(batch))
        return losses, losses
