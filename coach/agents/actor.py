"""Acting for a set of environments."""

from collections.abc import Callable

import numpy as np

from coach.exploration import Exploration
from coach.networks.network import STATE
from coach.problem import Array, Arrays


class Actor:
    """Holds all that acting changes: recurrent states and a random stream.

    Training, each evaluation and each loaded policy have their own, so none disturbs another.
    """

    def __init__(
        self,
        forward: Callable[[Arrays], Arrays],
        output_name: str,
        exploration: Exploration,
        states: Array,
        seed: int,
    ) -> None:
        self._forward, self._output_name, self._exploration = forward, output_name, exploration
        self._states = states
        self.random = np.random.default_rng(seed)

    def inputs(self, envs: Array, observations: Arrays) -> Arrays:
        """All that the network needs, were these environments to act now."""
        return observations | {STATE: self._states[envs]} if self._states.size else observations

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        """The network's inputs and outputs, and under `'action'` what to do."""
        inputs = self.inputs(envs, observations)
        outputs = self._forward(inputs)
        if STATE in outputs:
            self._states[envs] = outputs.pop(STATE)
        actions = self._exploration.choose(outputs[self._output_name], self.random)
        return inputs | outputs | {"action": actions}

    def forget(self, envs: Array) -> None:
        """These environments begin new episodes."""
        self._states[envs] = 0
