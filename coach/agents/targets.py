"""The target network: a copy that lags behind, to bootstrap from."""

import functools
from typing import Any

import numpy as np

from coach.agents.agent import Agent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import STATE
from coach.networks.compiled import Compiled
from coach.networks.network import BaseNetwork

TARGET_STATE = "target_state"
"""The key of the target network's own recurrent state."""


class WithTarget(Agent):
    """Gives an agent `target(inputs)`, which follows its network whenever the agent anneals."""

    _copies = 0
    """How many periods of steps the target has been moved for."""
    checkpoint_fields = {"copies": "_copies", "target_weights": "target_weights"}

    @functools.cached_property
    def target_network(self) -> BaseNetwork:
        """Made on first use, and so from any weights that were loaded."""
        twin = self.make_network(seed=0)
        twin.set_weights(self.network.get_weights())
        return twin

    @property
    def target_weights(self) -> list[Any]:
        return self.target_network.saved

    def target(self, inputs: Tensors) -> Tensors:
        own = {STATE: inputs[TARGET_STATE]} if TARGET_STATE in inputs else {}
        outputs: Tensors = self.target_network(inputs | own)
        return outputs

    @functools.cached_property
    def _move_target(self) -> Compiled:
        pairs = list(zip(self.target_network.weights, self.network.weights, strict=True))

        def move(rate: Tensor) -> list[Tensor]:
            for target, online in pairs:
                if self._pace[1] < 1 and online.trainable:  # in place, in one pass
                    gap = target - online
                    tf.raw_ops.ResourceApplyGradientDescent(
                        var=target.handle, alpha=rate, delta=gap
                    )
                else:  # statistics are copied whole
                    target.assign(online)
            return []

        compiled = Compiled(move)
        compiled.trace(np.float32(0))
        return compiled

    @functools.cached_property
    def _pace(self) -> tuple[int, float]:
        agent = self.preset.agent
        period = agent.num_steps_between_copying_online_weights_to_target
        return period, agent.rate_for_copying_weights_to_target

    def anneal(self) -> None:
        """Several periods may have passed. They count, so that `-n` leaves the lag alone."""
        super().anneal()
        move, (period, share) = self._move_target, self._pace
        copies = self.steps // period
        if rate := 1 - (1 - share) ** (copies - self._copies):
            move(np.float32(rate))
        self._copies = copies
