"""Restoring an agent from a checkpoint of version 1.

That version had one list of variables for all optimizers, and a replay's parts lay beside it. How
the list divides depends on the agent, so this works on a live one.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from coach.learning.optimizer import MAIN
from coach.learning.update_rules import make_keras_optimizer
from coach.memories.replay_buffer import ReplayBuffer
from coach.state import State, pack

if TYPE_CHECKING:
    from coach.agents.agent import Agent


def is_version_1(state: State) -> bool:
    return "variables" in state["learner"]


def upgraded_state(agent: "Agent", old: State) -> State:
    """An agent's state of version 1 in today's layout. What that lacks stays as it was made."""
    learner = old["learner"] | {
        "optimizers": _optimizer_states(agent, old["learner"]["variables"]),
        "targets": pack(agent.learner.targets),
    }
    if "target_weights" in old:
        learner["targets"][0] = {"periods": old["copies"], "weights": old["target_weights"]}
    memory = old["schedule"]
    if memory.get("replay"):
        beside = {"loader": old["feeder"], "unobserved": old["unobserved"], "prefetcher": None}
        memory = memory | beside
    heatup = {"actor": old.get("heatup_actor")}
    return old | {"learner": learner, "schedule": memory, "heatup": heatup, "parts": {}}


def unstandardize_replay(agent: "Agent") -> None:
    """Version 1 stored standardised rewards. Undo that, so that sampling gives them back."""
    if isinstance(agent.memory, ReplayBuffer) and agent.rewards.standardizes:
        ring = agent.memory.storage.ring
        ids = np.arange(ring.oldest, ring.end)
        for key in ("reward", "return"):
            if key in ring:
                ring.write(ids, {key: ring.read(key, ids) * agent.rewards.std})


def _optimizer_states(agent: "Agent", saved: list[Any]) -> dict[str, list[Any]]:
    """Share out the saved variables, by making the optimizers that version 1 had.

    There, SAC's temperature was the last weight of the actor's optimizer, and the main optimizer
    had nothing but the main network.
    """
    agent.learner.build()
    optimizers = agent.learner.optimizers
    in_network = {id(weight) for weight in agent.network.weights}
    groups = [[MAIN]]
    if "actor" in optimizers:
        groups.append([name for name in ("actor", "temperature") if name in optimizers])

    states = {name: optimizer.rule.get_state() for name, optimizer in optimizers.items()}
    remaining = list(saved)
    for names in groups:
        weights = [weight for name in names for weight in optimizers[name].weights]
        old_variables = _keras_variables(agent, [x for x in weights if id(x) in in_network])
        by_name = _by_name(old_variables, remaining[: len(old_variables)])
        remaining = remaining[len(old_variables) :]
        for name in names:
            for index, variable in enumerate(_keras_variables(agent, optimizers[name].weights)):
                if by_name.get(variable.name):
                    is_shared = variable.name in ("iteration", "learning_rate")
                    values = by_name[variable.name]
                    states[name][index] = values[0] if is_shared else values.pop(0)
    if remaining:
        raise ValueError(f"{len(remaining)} more optimizer variables were saved than are needed")
    return states


def _keras_variables(agent: "Agent", weights: list[Any]) -> list[Any]:
    """The variables of a Keras optimizer for these weights, in the order in which all are saved."""
    optimizer = make_keras_optimizer(agent.preset)
    optimizer.build(weights)
    return list(optimizer.variables)


def _by_name(variables: list[Any], values: list[Any]) -> dict[str, list[Any]]:
    """Keras names an optimizer's variable after its weight. Equal names keep their order."""
    by_name: dict[str, list[Any]] = {}
    for variable, value in zip(variables, values, strict=True):
        by_name.setdefault(variable.name, []).append(value)
    return by_name
