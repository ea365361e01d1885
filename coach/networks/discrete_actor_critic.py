"""The network of SAC for discrete actions. A is the number of `JointActions`."""

from typing import Any

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FORBIDDEN, MASK, EnvironmentSpec
from coach.errors import InputError
from coach.joint_actions import JointActions
from coach.losses.policy import cloning_loss
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.layers import MLP
from coach.networks.modules import Module, QNetwork, Tower
from coach.parameters import AgentParameters


class DiscreteQNetwork(QNetwork):
    """Critics that each value all actions at once."""

    def __init__(self, towers: list[Tower], env_spec: EnvironmentSpec) -> None:
        super().__init__(towers)
        self._joint_actions = JointActions(env_spec)

    def all_values(self, observations: Tensors, *, training: bool = False) -> Tensor:
        """[B, critics, A] each critic's value of every action, legal or not."""
        joined = self._run(observations, None, training)
        return tf.reshape(joined, [-1, len(self.towers), self._joint_actions.count])

    def legal_values(self, observations: Tensors) -> Tensor:
        """[B, critics, A] the same, with `FORBIDDEN` for each action that is masked."""
        values = self.all_values(observations)
        if MASK not in observations:
            return values
        flags = tf.gather(observations[MASK], self._joint_actions.mask_columns, axis=1)
        return tf.where(tf.reduce_all(flags, axis=-1)[:, tf.newaxis], values, FORBIDDEN)

    def __call__(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        indices = tf.reduce_sum(tf.cast(actions, tf.int64) * self._joint_actions.strides, axis=-1)
        is_taken = tf.one_hot(indices, self._joint_actions.count)[:, tf.newaxis]
        return tf.reduce_sum(is_taken * self.all_values(observations, training=training), axis=-1)

    def first(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        return self(observations, actions, training=training)[:, 0]


class DiscretePolicyNetwork(Module):
    """An actor that makes each discrete choice by itself, among the legal options."""

    def __init__(self, tower: Tower, env_spec: EnvironmentSpec) -> None:
        super().__init__([tower])
        self._sizes = env_spec.discrete_sizes
        self._joint_actions = JointActions(env_spec)

    def __call__(self, observations: Tensors, *, training: bool = False) -> Tensor:
        """[B, options] the logits of every choice, which are `FORBIDDEN` where masked."""
        logits = self._run(observations, None, training)
        return tf.where(observations[MASK], logits, FORBIDDEN) if MASK in observations else logits

    def log_probs(self, observations: Tensors, *, training: bool = False) -> Tensor:
        """[B, A] the log-probability of every action. It is finite, even where that is illegal."""
        choices = tf.split(self(observations, training=training), self._sizes, axis=-1)
        of_options = tf.concat([tf.nn.log_softmax(logits) for logits in choices], axis=-1)
        of_parts = tf.gather(of_options, self._joint_actions.mask_columns, axis=1)
        return tf.reduce_sum(of_parts, axis=-1)

    def log_prob(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        """[B] the log-probability of [B, action_size] actions."""
        return -cloning_loss(self(observations, training=training), actions, self._sizes)

    def outputs(self, observations: Tensors) -> Tensors:
        """Its entries in the outputs of the agent's network."""
        return {"policy": self(observations)}


class DiscreteActorCriticNetwork(ActorCriticNetwork):
    """Its `'policy'` is logits, and its critics are not given the action."""

    actor: DiscretePolicyNetwork  # type: ignore[assignment]
    critics: DiscreteQNetwork

    def _make_action_embedders(
        self, agent: AgentParameters, env_spec: EnvironmentSpec
    ) -> list[Any]:
        if isinstance(agent.input_types.get("action"), type):
            raise InputError(
                "With discrete actions the critics value all of them at once, and embed none. "
                "Remove your class from agent.input_types['action']."
            )
        return []

    def _critic_outputs(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> int:
        return JointActions(env_spec).count

    def _make_critics(self, towers: list[Tower], env_spec: EnvironmentSpec) -> QNetwork:
        return DiscreteQNetwork(towers, env_spec)

    def _make_actor_head(self, agent: AgentParameters, env_spec: EnvironmentSpec) -> MLP:
        options = sum(env_spec.discrete_sizes)
        return MLP(agent.head_layers, options, agent.policy_output_gain, self.make)

    def _make_actor(self, tower: Tower, agent: AgentParameters, env_spec: EnvironmentSpec) -> Any:
        return DiscretePolicyNetwork(tower, env_spec)
