"""What an agent's evaluation policy would do at each logged observation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from coach.env_spec import FORBIDDEN, STATE, Array, Arrays
from coach.errors import InputError
from coach.exploration.policies import Greedy, Sampling
from coach.exploration.values import Boltzmann, EGreedy, Vote
from coach.joint_actions import JointActions
from coach.judging.logs import Logs

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.agents.parts.actor import Actor

MAX_LISTED_ACTIONS = 32
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Choices:
    """A policy's distribution at each of M observations."""

    actions: Array
    """[M, K, action_size]"""
    probabilities: Array
    """[M, K]"""
    is_exact: bool
    """If not, each observation has one sampled action."""
    memories: Array
    """[M, state_size] an LSTM's state before each observation."""

    def probability_of(self, rows: Array, actions: Array) -> Array:
        """[N] the chance that it takes these [N, action_size] discrete actions at these rows."""
        is_same = (self.actions[rows] == actions[:, None]).all(axis=2)
        chances: Array = (self.probabilities[rows] * is_same).sum(axis=1)
        return chances


def policy_choices(agent: "Agent", logs: Logs) -> Choices:
    """Run the evaluation policy over the logs. An LSTM follows each episode from its start."""
    is_recurrent = bool(agent.network.state_size)
    actor = agent.make_actor(len(logs.lengths) if is_recurrent else _BLOCK_ROWS, seed=0)
    is_listed = _has_closed_form(actor)
    order, actions, probabilities, memories = [], [], [], []
    for envs, rows in _by_time(logs) if is_recurrent else _in_blocks(logs):
        decision = actor.act(envs, logs.observations(rows))
        if not np.isfinite(decision[actor.output_name]).all():
            raise InputError(
                "The network's output is not finite on the logged observations: they are far "
                "larger than any that the policy was trained on, or its training diverged."
            )
        listed = decision["action"][:, None], np.ones((len(rows), 1))
        if is_listed:
            listed = _distribution(actor, decision)
        order.append(rows)
        actions.append(listed[0])
        probabilities.append(listed[1])
        memories.append(decision.get(STATE, np.zeros((len(rows), 0))))
    by_row = np.argsort(np.concatenate(order))
    executed = np.concatenate(actions)[by_row]
    values = executed[..., len(agent.env_spec.discrete_sizes) :]
    values[...] = np.where(agent.env_spec.is_bounded, values.clip(-1, 1), values)
    return Choices(
        executed,
        np.concatenate(probabilities)[by_row],
        is_listed or type(actor.exploration) in (Greedy, Vote),
        np.concatenate(memories)[by_row],
    )


def _in_blocks(logs: Logs) -> Iterator[tuple[Array, Array]]:
    for start in range(0, logs.observation_count, _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, logs.observation_count))
        yield rows - start, rows


def _by_time(logs: Logs) -> Iterator[tuple[Array, Array]]:
    for time in range(logs.lengths.max() + 1):
        episodes = np.flatnonzero(logs.lengths >= time)
        for start in range(0, len(episodes), _BLOCK_ROWS):
            block = episodes[start : start + _BLOCK_ROWS]
            yield block, logs.first_rows[block] + time


def _has_closed_form(actor: "Actor") -> bool:
    """Whether it draws among a few discrete actions, with probabilities that are known."""
    env_spec = actor.exploration.env_spec
    return (
        type(actor.exploration) in (Sampling, EGreedy, Boltzmann)
        and not env_spec.is_bounded
        and math.prod(env_spec.discrete_sizes) <= MAX_LISTED_ACTIONS
    )


def _distribution(actor: "Actor", decision: Arrays) -> tuple[Array, Array]:
    """All K discrete actions as [B, K, action_size], and their [B, K] probabilities."""
    exploration = actor.exploration
    joint = JointActions(exploration.env_spec)
    scores = decision[actor.output_name].astype(np.float64)[:, joint.mask_columns]
    is_legal = (scores > FORBIDDEN / 2).all(axis=2)
    scores = np.where(is_legal, scores.sum(axis=2), -np.inf)
    if type(exploration) is EGreedy:
        epsilon = exploration.parameters.evaluation_epsilon
        probabilities = epsilon * is_legal / is_legal.sum(axis=1, keepdims=True)
        probabilities[np.arange(len(scores)), scores.argmax(axis=1)] += 1 - epsilon
    else:
        if type(exploration) is Boltzmann:
            scores /= exploration.parameters.final_temperature
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
    actions = actor.transform(joint.actions)
    return np.broadcast_to(actions, (len(scores), *actions.shape)), probabilities
