"""Q-learning on the whole distribution of the return."""

from coach.agents.dqn import DQNAgent
from coach.backend import Tensor, Tensors, tf
from coach.losses.temporal import categorical_loss, categorical_projection, quantile_loss


class CategoricalDQNAgent(DQNAgent):
    """C51: the probabilities of fixed returns (Bellemare et al., 2017, arXiv:1707.06887)."""

    heads = ("categorical",)

    def td_loss(self, batch: Tensors, taken: Tensor) -> tuple[Tensor, Tensor]:
        atoms = self.network.heads[0].atoms
        probabilities = tf.nn.softmax(self.next_parts(batch))
        targets = categorical_projection(probabilities, self.backed_up(batch, atoms), atoms)
        losses = categorical_loss(taken, targets)
        return losses, losses + tf.reduce_sum(tf.math.xlogy(targets, targets), axis=-1)  # the KL


class RainbowAgent(CategoricalDQNAgent):
    """The same agent: the parameters of `Rainbow` turn on every part (Hessel et al., 2018)."""


class QuantileRegressionDQNAgent(DQNAgent):
    """The returns at fixed probabilities (Dabney et al., 2018, arXiv:1710.10044)."""

    heads = ("quantile",)

    def td_loss(self, batch: Tensors, taken: Tensor) -> tuple[Tensor, Tensor]:
        losses = quantile_loss(taken, self.backed_up(batch, self.next_parts(batch)))
        return losses, losses
