"""Connecting an agent's memory and heat-up to its networks, while the agent is made."""

import functools
from typing import TYPE_CHECKING

from coach.agents.parts.actor import HeatUp
from coach.backend import Tensors, tf
from coach.env_spec import FIRST, STATE, TARGET_STATE
from coach.memories import MemoryContext

if TYPE_CHECKING:
    from coach.agents.agent import Agent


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
        unroll=agent.compiled(functools.partial(_states_before, agent)),
        annealed=agent.annealing.value,
        notify=agent.notices.append,
    )


def make_heatup(agent: "Agent") -> HeatUp:
    evaluation_actor = None
    if agent.memory.heatup_steps and agent.preset.heatup_using_network_decisions:
        evaluation_actor = agent.make_actor(agent.envs, int(agent.random.integers(2**31)))
    records_outputs = agent.memory.records_outputs
    return HeatUp(agent.env_spec, agent.actor, evaluation_actor, records_outputs, agent.random)


def _states_before(agent: "Agent", inputs: Tensors) -> Tensors:
    """The recurrent state before each step of some sequences: the network's, and its target's."""
    after = {STATE: agent.network(inputs)[STATE]}
    for target in agent.learner.targets:
        if target.follows(agent.network):
            after[TARGET_STATE] = target(inputs)[STATE]
    is_first = inputs[FIRST][:, tf.newaxis]
    return {key: tf.where(is_first, inputs[STATE], tf.roll(x, 1, 0)) for key, x in after.items()}
