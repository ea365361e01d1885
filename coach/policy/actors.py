"""The ways in which a policy can choose: as evaluation does, greedily, or by sampling."""

import copy
import sys
from enum import Enum, auto
from typing import TYPE_CHECKING

import numpy as np

from coach.env_spec import FORBIDDEN, Array, Arrays
from coach.errors import InputError
from coach.exploration.policies import Exploration, Greedy, Sampling
from coach.exploration.values import Boltzmann, EGreedy, Vote

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.agents.parts.actor import Actor


class ActionMode(Enum):
    """How actions are chosen."""

    EVALUATION = auto()
    GREEDY = auto()
    SAMPLED = auto()

    @classmethod
    def from_flag(cls, deterministic: object) -> "ActionMode":
        """The meaning of `Policy.act`'s argument."""
        if deterministic is None:
            return cls.EVALUATION
        if not isinstance(deterministic, bool | np.bool_):
            raise InputError(f"deterministic must be True, False or None, not {deterministic!r}.")
        return cls.GREEDY if deterministic else cls.SAMPLED


def make_actor(agent: "Agent", mode: ActionMode, rows: int, random: np.random.Generator) -> "Actor":
    """An actor for so many rows, which draws from `random`."""
    actor = agent.make_actor(rows, seed=0, training=mode is ActionMode.SAMPLED)
    actor.random = random
    is_greedy = type(actor.exploration) in (Greedy, Vote)
    if mode is ActionMode.GREEDY and not is_greedy:
        actor = _with_exploration(actor, Greedy)
        if actor.noise:  # dropout belonged to the exploration that was replaced
            actor.noise = lambda count: np.zeros((count, 3), np.float32)
    if mode is ActionMode.SAMPLED:
        actor.exploration.steps = sys.maxsize  # every schedule is at its end
        if is_greedy and not actor.noise:
            _require_distribution(agent, actor)
            actor = _with_exploration(actor, Sampling)
    return actor


def _with_exploration(actor: "Actor", cls: type[Exploration]) -> "Actor":
    old = actor.exploration
    changed = copy.copy(actor)
    changed.exploration = cls(old.env_spec, old.parameters, old.envs, training=False)
    return changed


def _require_distribution(agent: "Agent", actor: "Actor") -> None:
    """Refuse unless the network gives a logit for each option and a std for each value."""
    env_spec = agent.env_spec
    if actor.output_name == "policy":
        inputs = actor.inputs(np.zeros(1, int), env_spec.blank_observations(1))
        width = actor.forward(inputs)["policy"].shape[1]
        if width == sum(env_spec.discrete_sizes) + 2 * len(env_spec.is_bounded):
            return
    raise InputError(
        f"This {type(agent).__name__} has nothing to sample from: its network gives no "
        "distribution, and it did not explore in training. Leave out deterministic=False."
    )


def option_probabilities(sampler: "Actor", outputs: Arrays) -> list[Array]:
    """For each discrete choice of one step, the chance that `sampler` takes each option.

    Args:
        outputs: the network's, with one row.
    """
    exploration = sampler.exploration
    scores = outputs[sampler.output_name][0].astype(np.float64)
    if sampler.output_name == "policy":
        return [_softmax(scores[columns]) for columns in exploration.choices]
    is_legal = scores > FORBIDDEN / 2
    if type(exploration) is Boltzmann and not sampler.noise:
        scores = np.where(is_legal, scores / exploration.parameters.final_temperature, -np.inf)
        return [_softmax(scores)]
    if type(exploration) is EGreedy and not sampler.noise:
        epsilon = exploration.parameters.final_epsilon
        probabilities = epsilon * is_legal / is_legal.sum()
        probabilities[scores.argmax()] += 1 - epsilon
        return [probabilities]
    source = "noise in its network" if sampler.noise else type(exploration).__name__
    raise InputError(
        f"This agent values actions and explores by {source}, which has no closed form for their "
        "probabilities. Count the results of act(..., deterministic=False)."
    )


def _softmax(logits: Array) -> Array:
    odds: Array = np.exp(logits - logits.max())
    return odds / float(odds.sum())
