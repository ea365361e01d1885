"""Agents that learn what actions are worth, and act by that."""

import dataclasses
import functools

from coach.agents.actor import Actor
from coach.agents.agent import Agent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.errors import InputError
from coach.exploration import Exploration
from coach.exploration.policies import Greedy
from coach.exploration.values import COPIES, Bootstrapped, Dropout, Vote
from coach.joint_actions import JointActions
from coach.networks.noise import NOISE, noise_input
from coach.parameters.exploration import BY_VALUES


class ValueOptimizationAgent(Agent):
    """Its network gives `'q'`: a value for each whole action, even where an action has parts."""

    heads: tuple[str, ...] = ("q",)
    acts_by = "q"
    explores_by: tuple[str, ...] = BY_VALUES

    @functools.cached_property
    def options(self) -> JointActions:
        return JointActions(self.env_spec)

    def option_of(self, batch: Tensors) -> Tensor:
        """[B] the place of each step's action among the values."""
        return tf.reduce_sum(tf.cast(batch["action"], tf.int64) * self.options.strides, axis=-1)

    def finish(self, chosen: Array) -> Array:
        return self.options.actions.take(chosen[:, 0].astype(int), axis=0)

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        cls, fields = self.exploration_class(training=training), self.preset.exploration
        has_copies = self.network.heads[0].takes_noise
        copies = self.preset.agent.num_output_head_copies if has_copies else 0
        if issubclass(cls, Bootstrapped) and copies != fields.architecture_num_q_heads:
            raise InputError(
                f"exploration.architecture_num_q_heads is {fields.architecture_num_q_heads}, but "
                f"the network has {copies} Q heads. Use BootstrappedDQN, and set "
                "agent.num_output_head_copies to the same."
            )
        if cls is Greedy and copies > 1:
            cls = Vote
        env_spec = dataclasses.replace(self.env_spec, discrete_sizes=(self.options.count,))
        return cls(env_spec, fields, envs, training=training)

    # Noisy layers and dropout

    @functools.cached_property
    def _noise(self) -> tuple[bool, bool]:
        """Whether the network has noisy layers, and whether features are dropped."""
        classes = (self.exploration_class(training=each) for each in (True, False))
        noisy = self.network.heads[0].takes_noise and self.preset.agent.noisy_layers
        return noisy, any(issubclass(cls, Dropout) for cls in classes)

    def make_actor(self, envs: int, seed: int, *, training: bool = False) -> Actor:
        actor = super().make_actor(envs, seed, training=training)
        exploration = actor.exploration

        def noise(rows: int) -> Array:
            keep = exploration.keep(exploration.steps) if isinstance(exploration, Dropout) else 1
            return noise_input(rows, actor.random, strength=training, discard=1 - keep)

        return dataclasses.replace(actor, noise=noise) if any(self._noise) else actor

    def learning_noise(self, rows: int, *, for_target: bool = False) -> Arrays:
        """The network's noise input, if it has one. A target drops no features."""
        drops = self._noise[1] and not for_target
        discard = self.preset.exploration.dropout_discard_probability if drops else 0
        return {NOISE: noise_input(rows, self.random, 1, discard)} if any(self._noise) else {}


def of_option(values: Tensor, options: Tensor) -> Tensor:
    """From [B, K, A, Z] the [B, K, Z] of one option: [B], or [B, K] for each copy its own."""
    options = options[:, tf.newaxis] if options.shape.rank == 1 else options
    chosen = tf.one_hot(options, values.shape[2])[..., tf.newaxis]
    return tf.reduce_sum(chosen * values, axis=2)


def best_parts(valuing: Tensors, picking: Tensors) -> Tensor:
    """[B, K, Z] what one network's outputs make of the legal action that another's find best."""
    return of_option(valuing["q_parts"], tf.argmax(picking[COPIES], axis=-1))
