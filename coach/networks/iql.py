"""The network of IQL for continuous actions, whose actor has a plain Gaussian."""

import math

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.layers import MLP, LayerFactory
from coach.networks.modules import PolicyNetwork, Tower
from coach.parameters import AgentParameters

LOG_STD_BOUNDS = (-5.0, 2.0)


class GaussianMLP(MLP):
    """Gives means between −1 and 1, and then log stds that are the same in every state."""

    def __init__(self, dimensions: int, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(agent.head_layers, dimensions, agent.policy_output_gain, make)
        self.log_stds = self.add_weight((dimensions,), "zeros")

    def call(self, x: Tensor) -> Tensor:
        means = tf.tanh(super().call(x))
        log_stds = tf.zeros_like(means) + tf.clip_by_value(self.log_stds, *LOG_STD_BOUNDS)
        return tf.concat([means, log_stds], axis=-1)


class GaussianPolicyNetwork(PolicyNetwork):
    """A Gaussian over the action itself. Unlike SAC's, it has a density at the bounds too."""

    def log_prob(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        """[B] the log density of [B, D] actions."""
        means, log_stds = self._gaussian(observations, training)
        draws = (actions - means) * tf.exp(-log_stds)
        return tf.reduce_sum(-0.5 * tf.square(draws) - log_stds - 0.5 * math.log(2 * math.pi), -1)


class IQLNetwork(ActorCriticNetwork):
    """An actor that can give the density of a logged action, and critics."""

    actor: GaussianPolicyNetwork

    def _make_actor_head(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> MLP:
        return GaussianMLP(env_spec.action_size, agent, self.make)

    def _make_actor(
        self, tower: Tower, agent: AgentParameters, env_spec: EnvironmentSpec
    ) -> PolicyNetwork:
        return GaussianPolicyNetwork(tower, stochastic=True, squashes_mean=False)
