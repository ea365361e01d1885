"""Acting for a set of environments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coach.env_spec import (
    AUTOPILOT_ACTION,
    MASK,
    NOISE,
    STATE,
    Array,
    Arrays,
    EnvironmentSpec,
)
from coach.exploration import Exploration
from coach.exploration.policies import random_actions
from coach.state import Stateful


@dataclass
class Actor(Stateful):
    """Chooses actions, and holds all that this changes: LSTM states, exploration and randomness.

    Training, each evaluation and each loaded policy have their own, so none disturbs another.
    """

    forward: Callable[[Arrays], Arrays]
    """The network, on NumPy arrays."""
    output_name: str
    """The output that the exploration chooses by, unless it names another."""
    exploration: Exploration
    states: Array
    """[envs, state_size] the recurrent states."""
    random: np.random.Generator
    transform: Callable[[Array], Array]
    """From what the exploration chose to actions."""
    noise: Callable[[int], Array] | None = None
    """Makes the `NOISE` input for so many rows, if the network has noisy layers or dropout."""

    checkpoint_fields = {"exploration": "exploration", "random": "random"}
    episode_fields = {"states": "states"}

    def inputs(self, envs: Array, observations: Arrays) -> Arrays:
        """The network's inputs in these environments: their observations and recurrent states."""
        if AUTOPILOT_ACTION in observations:
            observations = {key: x for key, x in observations.items() if key != AUTOPILOT_ACTION}
        return observations | {STATE: self.states[envs]} if self.states.size else observations

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        """Return a decision: the network's inputs and outputs, and the `'action'`."""
        inputs = self.inputs(envs, observations)
        if self.noise:
            inputs = inputs | {NOISE: self.noise(len(envs))}
        outputs = self.forward(inputs)
        if STATE in outputs:
            self.states[envs] = outputs.pop(STATE)
        return inputs | outputs | {"action": self.choose(envs, outputs)}

    def choose(self, envs: Array, outputs: Arrays) -> Array:
        """The actions for these outputs of the network."""
        scores = outputs[self.exploration.output or self.output_name]
        return self.transform(self.exploration.choose(scores, envs, self.random))

    def start_episodes(self, envs: Array) -> None:
        """Reset what it holds for these environments."""
        self.states[envs] = 0
        self.exploration.start_episodes(envs)


@dataclass
class HeatUp(Stateful):
    """Acts before learning starts: at random, as an evaluation would, or as training will."""

    env_spec: EnvironmentSpec
    training_actor: Actor
    evaluation_actor: Actor | None
    """Under `heatup_using_network_decisions`, it chooses the actions."""
    records_outputs: bool
    """Whether the memory needs the network's outputs, even for random actions."""
    random: np.random.Generator
    explores: bool
    """Whether the training actor chooses the actions, under `state_dependent_heatup`."""

    checkpoint_fields = {"actor": "evaluation_actor"}

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        """Return a decision, as `Actor.act` does."""
        if self.explores:
            return self.training_actor.act(envs, observations)
        decision = observations
        if self.evaluation_actor or self.records_outputs or self.training_actor.states.size:
            decision = self.training_actor.act(envs, observations)
        if self.evaluation_actor:
            return decision | {"action": self.evaluation_actor.choose(envs, decision)}
        legal = observations.get(MASK)
        return decision | {"action": random_actions(self.env_spec, len(envs), legal, self.random)}


def action_metrics(env_spec: EnvironmentSpec, actions: Array) -> dict[str, float]:
    """The share of bounded values that lie within 1% of the range from a bound."""
    if not any(env_spec.is_bounded):
        return {}
    bounded = actions[:, len(env_spec.discrete_sizes) :].compress(env_spec.is_bounded, axis=1)
    return {"action_saturation": np.count_nonzero(np.abs(bounded) >= 0.98) / bounded.size}
