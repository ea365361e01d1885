"""Connecting an agent's memory, heat-up and target networks to its networks."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from coach.agents.parts.actor import HeatUp
from coach.backend import Tensors, keras, tf
from coach.env_spec import FIRST, STATE, TARGET_STATE, EnvironmentSpec
from coach.errors import InputError
from coach.exploration import Exploration
from coach.memories import MemoryContext
from coach.networks.convolution import guard_convolutions
from coach.networks.modules import Module
from coach.parameters import AgentParameters

if TYPE_CHECKING:
    from coach.agents.agent import Agent


def with_policy_distribution(env_spec: EnvironmentSpec, agent: AgentParameters) -> EnvironmentSpec:
    """The spec by which heads, losses and exploration know which distribution a policy has."""
    if any(env_spec.is_bounded) and agent.policy_distribution == "Beta":
        return dataclasses.replace(env_spec, has_beta_policy=True)
    return env_spec


def memory_context(agent: "Agent") -> MemoryContext:
    return MemoryContext(
        preset=agent.preset,
        env_spec=agent.env_spec,
        envs=agent.envs,
        random=agent.random,
        rewards=agent.rewards,
        state_size=agent.network.state_size,
        is_on_gpu=agent.placement.is_gpu,
        normalizes=agent.network.reader.normalizes,
        update_normalizers=agent.update_normalizers,
        unroll=agent.graph_function(functools.partial(_states_before, agent)),
        annealed=agent.annealing.value,
        notify=agent.notices.append,
    )


def make_unbounded_exploration(agent: "Agent", envs: int, *, training: bool) -> Exploration:
    """The agent's exploration policy, made to treat every continuous value as unbounded."""
    unbounded = (False,) * len(agent.env_spec.is_bounded)
    env_spec = dataclasses.replace(agent.env_spec, is_bounded=unbounded)
    cls = agent.exploration_class(training=training)
    return cls(env_spec, agent.preset.exploration, envs, training=training)


def make_heatup(agent: "Agent") -> HeatUp:
    evaluation_actor, explores = None, False
    if agent.memory.heatup_steps:
        explores = agent.network.has_state_dependent_noise and agent.params.state_dependent_heatup
        if not explores and agent.preset.heatup_using_network_decisions:
            evaluation_actor = agent.make_actor(agent.envs, int(agent.random.integers(2**31)))
    records_outputs = agent.memory.records_outputs
    return HeatUp(
        agent.env_spec, agent.actor, evaluation_actor, records_outputs, agent.random, explores
    )


def copier(agent: "Agent", network: Any) -> Callable[[], Any]:
    """A function that makes a new network of the same shape, for a target network."""
    if network is agent.network:
        return functools.partial(agent.make_network, seed=0)
    if isinstance(network, Module):
        if network.make_copy is None:
            raise InputError("This network is a part of the main one: use self.target.network.")
        return network.make_copy

    def copy_keras_layer() -> Any:
        if isinstance(network, keras.Model):
            copy = keras.models.clone_model(network)
        else:
            copy = type(network).from_config(network.get_config())
        guard_convolutions(copy)
        return copy

    return copy_keras_layer


def _states_before(agent: "Agent", inputs: Tensors) -> Tensors:
    """The recurrent state before each step of some sequences: the network's, and its target's."""
    after = {STATE: agent.network(inputs)[STATE]}
    for target in agent.learner.targets:
        if target.follows(agent.network):
            after[TARGET_STATE] = target(inputs)[STATE]
    is_first = inputs[FIRST][:, tf.newaxis]
    return {key: tf.where(is_first, inputs[STATE], tf.roll(x, 1, 0)) for key, x in after.items()}
