"""PPO with a central critic: MAPPO (Yu et al., 2022, arXiv:2103.01955)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from coach.agents.on_policy.ppo import PPOAgent
from coach.agents.parts.checks import require_game
from coach.backend import Tensor, Tensors
from coach.env_spec import CENTRAL_INPUT, CENTRAL_STATE, Arrays, EnvironmentSpec, Input
from coach.learning.compiled_step import Metrics
from coach.memories import Observations, RolloutBatch
from coach.memories.fragments import Rollout
from coach.networks import NetworkFactory, NetworkOutputs
from coach.networks.modules import ValueNetwork
from coach.networks.network import V_HEADS, Network
from coach.parameters import Preset


class MAPPOAgent(PPOAgent):
    """What `agent.central_critic` makes of PPO. The losses and advantages are PPO's.

    The main network is the policy alone. In place of its V head there is a network of its own,
    which sees the game's state beside the agent's observation. Only training makes that.
    """

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        if not env_spec.central_state_size:
            return
        self.critic = self._make_critic()
        self.main_optimizer.parts.append(self.critic)
        self._compiled_values = self.graph_function(self.state_values)
        if actor_rate := self.params.actor_learning_rate:
            ratio = actor_rate / preset.learning_rate
            self.main_optimizer.set_own_rate(self.network.trainable_weights, ratio)

    def make_network(self, seed: int) -> Network:
        return Network(self.preset, self.env_spec, seed, without_critic=True)

    def _make_critic(self) -> ValueNetwork:
        state = Input((self.env_spec.central_state_size,), "float32")
        inputs = self.env_spec.inputs | {CENTRAL_INPUT: state}
        env_spec = dataclasses.replace(self.env_spec, inputs=inputs)
        return NetworkFactory(self.preset, env_spec, int(self.random.integers(2**31))).value()

    def _loss_names(self) -> list[str]:
        others = iter(self.network.output_names)
        return ["value" if kind in V_HEADS else next(others) for kind in self.params.output_types]

    @functools.cached_property
    def _has_critic(self) -> bool:
        return True

    def state_values(self, observations: Observations) -> Tensor:
        return self.critic(observations)

    def learn_from(self, experience: Rollout) -> Metrics:
        """The critic has not run while the agents acted, so it first values the whole rollout."""
        return super().learn_from(experience.with_steps(**self._values(experience.steps)))

    def main_loss(
        self, batch: RolloutBatch, loss: Callable[[Any, NetworkOutputs], Tensors] | None = None
    ) -> tuple[Tensors, Tensors]:
        """The policy's loss, and the critic's."""
        losses, metrics = super().main_loss(batch, loss)
        values = self.critic(batch.observations, training=True)
        return losses | {"value": self.value_loss(batch, values)}, metrics | {"mean_value": values}

    def recompute_outputs(self, steps: Arrays) -> Arrays:
        return super().recompute_outputs(steps) | self._values(steps)

    def _values(self, steps: Arrays) -> Arrays:
        keys = (*self.env_spec.blank_observations(0), CENTRAL_STATE)
        return {"value": self._compiled_values(Observations({key: steps[key] for key in keys}))}

    def rescale_values(self, factor: float) -> None:
        for weight in self.critic.towers[0].head.stack[-1].weights:
            weight.assign(weight * factor)

    def compile_training(self) -> None:
        require_game("agent.central_critic", self.env_spec, "Set it to False.")
        super().compile_training()

    def example_experience(self) -> Rollout:
        example: Rollout = super().example_experience()
        state = {CENTRAL_STATE: np.zeros((1, self.env_spec.central_state_size), np.float32)}
        steps = example.steps | state | {"value": np.zeros(1, np.float32)}
        return Rollout(steps, example.final | state, example.lengths)
