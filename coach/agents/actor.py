"""Acting for a set of environments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coach.env_spec import STATE, Array, Arrays
from coach.exploration import Exploration
from coach.networks.noise import NOISE
from coach.state import Stateful


@dataclass
class Actor(Stateful):
    """Holds all that acting changes: recurrent states, the exploration and a random stream.

    Training, each evaluation and each loaded policy have their own, so none disturbs another.
    """

    forward: Callable[[Arrays], Arrays]
    output_name: str
    exploration: Exploration
    states: Array
    random: np.random.Generator
    finish: Callable[[Array], Array]
    """From what the exploration chose to actions."""
    noise: Callable[[int], Array] | None = None
    """Makes the input of a network that has chance inside, for so many rows."""

    checkpoint_fields = {"exploration": "exploration", "random": "random"}
    episode_fields = {"states": "states"}

    def inputs(self, envs: Array, observations: Arrays) -> Arrays:
        """All that the network needs, were these environments to act now."""
        return observations | {STATE: self.states[envs]} if self.states.size else observations

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        """The network's inputs and outputs, and under `'action'` what to do."""
        inputs = self.inputs(envs, observations)
        if self.noise:
            inputs = inputs | {NOISE: self.noise(len(envs))}
        outputs = self.forward(inputs)
        if STATE in outputs:
            self.states[envs] = outputs.pop(STATE)
        return inputs | outputs | {"action": self.choose(envs, outputs)}

    def choose(self, envs: Array, outputs: Arrays) -> Array:
        scores = outputs[self.exploration.output or self.output_name]
        return self.finish(self.exploration.choose(scores, envs, self.random))

    def forget(self, envs: Array) -> None:
        """These environments begin new episodes."""
        self.states[envs] = 0
        self.exploration.forget(envs)
