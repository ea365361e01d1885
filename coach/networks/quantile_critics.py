"""The network of TQC, whose critics give quantiles of the return."""

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.modules import QNetwork, Tower
from coach.parameters import AgentParameters


class QuantileQNetwork(QNetwork):
    """Critics that each give Z quantiles. A critic's value is their mean."""

    def quantiles(
        self, observations: Tensors, actions: Tensor, *, training: bool = False
    ) -> Tensor:
        """[B, critics, Z] each critic's quantiles of the return of these actions."""
        joined = self._run(observations, actions, training)
        return tf.reshape(joined, [-1, len(self.towers), joined.shape[1] // len(self.towers)])

    def __call__(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        return self.outputs(observations, actions, training)["value"]

    def first(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        return self(observations, actions, training=training)[:, 0]

    def outputs(self, observations: Tensors, actions: Tensor, training: bool) -> Tensors:
        quantiles = self.quantiles(observations, actions, training=training)
        return {"quantiles": quantiles, "value": tf.reduce_mean(quantiles, axis=-1)}


class QuantileActorCriticNetwork(ActorCriticNetwork):
    """Beside the [B, C] `'value'` of an action, its outputs have the [B, C, Z] `'quantiles'`."""

    critics: QuantileQNetwork

    def _critic_outputs(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> int:
        return agent.atoms

    def _make_critics(self, towers: list[Tower], env_spec: EnvironmentSpec) -> QNetwork:
        return QuantileQNetwork(towers)
