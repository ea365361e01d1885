"""The bases of agents that learn what actions are worth, and act by that."""

import dataclasses
import functools

import numpy as np

from coach.agents.agent import Agent
from coach.agents.parts.action_transforms import LookupTransform
from coach.agents.parts.actor import Actor
from coach.backend import Tensor, tf
from coach.env_spec import NOISE, Array, Arrays, EnvironmentSpec
from coach.errors import InputError
from coach.exploration import Exploration
from coach.exploration.policies import Greedy
from coach.exploration.values import Bootstrapped, Dropout, Vote
from coach.joint_actions import JointActions
from coach.memories import Batch, Memory, MemoryContext, ReplayBuffer
from coach.networks.network import Network
from coach.networks.noise import noise_input
from coach.parameters import DQN, Preset


class ValueOptimizationAgent(Agent):
    """Has one network, which values actions, and by default learns from a replay."""

    network: Network

    def make_memory(self, context: MemoryContext) -> Memory:
        return ReplayBuffer(context)


class DiscreteValueAgent(ValueOptimizationAgent):
    """Its network gives `'q'`: a value for each joint action, even where an action has parts."""

    heads: tuple[str, ...] = ("q",)
    acts_by = "q"
    explores_by: tuple[str, ...] = DQN._explores_by

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        self.joint_actions = JointActions(env_spec)
        if type(self).action_transform is Agent.action_transform:  # a subclass may have its own
            self.action_transform = LookupTransform(self.joint_actions.actions)
        super().__init__(preset, env_spec, envs, seed)

    def action_indices(self, batch: Batch) -> Tensor:
        """[B] the index of each step's action among the values."""
        return tf.reduce_sum(tf.cast(batch.actions, tf.int64) * self.joint_actions.strides, axis=-1)

    def estimate_values(self, decisions: Arrays) -> Array | None:
        values: Array = decisions["q"].max(axis=1)
        return values

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        """The exploration sees one discrete choice, among all the joint actions."""
        cls, fields = self.exploration_class(training=training), self.preset.exploration
        copies = self.params.num_output_head_copies if self._has_q_head else 0
        if issubclass(cls, Bootstrapped) and copies != fields.architecture_num_q_heads:
            raise InputError(
                f"exploration.architecture_num_q_heads is {fields.architecture_num_q_heads}, but "
                f"the network has {copies} Q heads. Use BootstrappedDQN, and set "
                "agent.num_output_head_copies to the same."
            )
        if cls is Greedy and copies > 1:
            cls = Vote
        env_spec = dataclasses.replace(self.env_spec, discrete_sizes=(self.joint_actions.count,))
        return cls(env_spec, fields, envs, training=training)

    @property
    def _has_q_head(self) -> bool:
        """Whether its head is of the kind that has copies and noisy layers."""
        return bool(self.network.heads[0].takes_noise)

    # Noisy layers and dropout

    @functools.cached_property
    def _has_dropout(self) -> bool:
        classes = [self.exploration_class(training=training) for training in (True, False)]
        return any(issubclass(cls, Dropout) for cls in classes)

    @functools.cached_property
    def _takes_noise(self) -> bool:
        has_noisy_layers = self._has_q_head and self.params.noisy_layers
        return has_noisy_layers or self._has_dropout

    def make_actor(self, envs: int, seed: int, *, training: bool = False) -> Actor:
        actor = super().make_actor(envs, seed, training=training)
        exploration = actor.exploration

        def noise(rows: int) -> Array:
            keep = exploration.keep(exploration.steps) if isinstance(exploration, Dropout) else 1
            return noise_input(rows, actor.random, strength=float(training), discard=1 - keep)

        if self._takes_noise:
            actor.noise = noise
        return actor

    def learning_noise(self, rows: int, *, for_target: bool = False) -> Arrays:
        """The network's noise input for a batch, if it has one. A target gets no dropout."""
        if not self._takes_noise:
            return {}
        discard = 0.0
        if self._has_dropout and not for_target:
            discard = self.preset.exploration.dropout_discard_probability
        return {NOISE: noise_input(rows, self.random, strength=1, discard=discard)}

    def noiseless_outputs(self, inputs: Arrays) -> Arrays:
        """The network's outputs for NumPy inputs, without noise or dropout."""
        if self._takes_noise:
            inputs = inputs | {NOISE: np.zeros((len(next(iter(inputs.values()))), 3), np.float32)}
        outputs: Arrays = self.network.inference(inputs)
        return outputs
