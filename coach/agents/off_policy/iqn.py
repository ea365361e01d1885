"""Implicit quantile networks, IQN (Dabney et al., 2018, arXiv:1806.06923)."""

from coach.agents.off_policy.dqn import DQNAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import NOISE, Arrays
from coach.losses.temporal import quantile_loss
from coach.memories import Transitions
from coach.networks import NetworkOutputs
from coach.networks.network import HEADS, Network
from coach.networks.noise import noise_input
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
        """There is always a noise input here, since the head draws its levels from that."""
        noise = super().learning_noise(rows, for_target=for_target)
        return noise or {NOISE: noise_input(rows, self.random, strength=1, discard=0)}

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        return super().loss(batch | {"levels": outputs["levels"]}, outputs)

    def td_loss(self, batch: Transitions, taken: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 3: the quantile Huber loss over all pairs of levels. It is the priority too."""
        losses = quantile_loss(taken, self.target_atoms(batch), batch["levels"][:, tf.newaxis])
        return losses, losses
