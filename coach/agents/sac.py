"""Soft actor-critic (Haarnoja et al., 2018, arXiv:1812.05905)."""

import dataclasses

import numpy as np

from coach.agents.ddpg import DDPGAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.exploration import Exploration
from coach.memories.batches import NEXT
from coach.memories.replay import Replay
from coach.networks.actor_critic import DRAW, ActorCriticNetwork
from coach.parameters.exploration import SAMPLING


class SACAgent(DDPGAgent):
    """The actor is a Gaussian through a tanh, and its entropy counts as reward.

    The temperature, which weighs that entropy, moves so as to hold it at `target_entropy`.
    """

    explores_by = SAMPLING

    def make_network(self, seed: int) -> ActorCriticNetwork:
        return ActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=True)

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        unbounded = dataclasses.replace(
            self.env_spec, is_bounded=(False,) * self.env_spec.action_size
        )
        cls = self.exploration_class(training=training)
        return cls(unbounded, self.preset.exploration, envs, training=training)

    def finish(self, chosen: Array) -> Array:
        return np.asarray(np.tanh(chosen))

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        draws = self.random.standard_normal((2, len(ids), self.env_spec.action_size), np.float32)
        return {DRAW: draws[0], NEXT + DRAW: draws[1]}

    @property
    def temperature(self) -> Tensor:
        if not self.preset.agent.learn_temperature:
            return float(self.preset.agent.initial_entropy_temperature)
        return tf.stop_gradient(tf.exp(self.network.log_temperature))

    def next_value(self, inputs: Tensors) -> Tensor:
        actor = self.network(inputs)
        values = self.target(inputs | {"action": actor["own_action"]})["value"]
        return tf.reduce_min(values, axis=-1) - self.temperature * actor["log_prob"]

    def actor_loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        agent, log_probs = self.preset.agent, outputs["log_prob"]
        loss = self.temperature * log_probs - tf.reduce_min(outputs["own_value"], axis=-1)
        if agent.learn_temperature:
            aim = (
                -self.env_spec.action_size if agent.target_entropy is None else agent.target_entropy
            )
            loss -= self.network.log_temperature * tf.stop_gradient(log_probs + aim)
        temperatures = self.temperature + tf.zeros_like(loss)
        return {"actor": loss, "entropy": -log_probs, "temperature": temperatures}
