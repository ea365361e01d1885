"""What every agent has: a network, a way to act with it, and a way to train it."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from coach.agents.actor import Actor
from coach.agents.annealing import Annealing
from coach.agents.rewards import RewardScaler
from coach.agents.schedules import Schedule
from coach.backend import Tensors
from coach.errors import InputError
from coach.exploration import Exploration
from coach.networks.compiled import Compiled
from coach.networks.learner import Learner, Signals
from coach.networks.network import Network
from coach.parameters import Preset
from coach.problem import Array, Arrays, Problem, Steps
from coach.statistics import RunningMoments


class Agent(ABC):
    """The training loop calls `act`, `observe` and `learn`. A subclass says how to learn."""

    heads: tuple[str, ...]
    """The outputs that the agent's loss needs. It acts by the first."""
    optional_heads: tuple[str, ...] = ()

    def __init__(self, preset: Preset, problem: Problem, envs: int, seed: int) -> None:
        self.preset, self.problem, self.envs = preset, problem, envs
        seeds = np.random.default_rng(seed).integers(2**31 - 1, size=3).tolist()
        self.network = Network(preset, problem, seeds[0])
        self._check_heads()
        self._forward = Compiled(self.network)
        self.random = np.random.default_rng(seeds[1])
        self.actor = self._make_actor("policy", envs, seeds[2])
        self.rewards = RewardScaler(preset, envs)
        self.annealing = Annealing(preset)
        self.env_steps = 0
        self.schedule = self.make_schedule()

    @functools.cached_property
    def learner(self) -> Learner:
        """Made on first use: a policy that only acts needs no optimizer."""
        return Learner(self.network, self.preset)

    # What an algorithm defines

    @abstractmethod
    def make_schedule(self) -> Schedule: ...

    @abstractmethod
    def exploration_class(self, field: str) -> type[Exploration]:
        """The class that `exploration.policy` or `.evaluation_policy` means to this agent."""

    @abstractmethod
    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        """A [B] loss under each head's name, and any other [B] arrays to be logged."""

    @abstractmethod
    def learn(self) -> Signals | None:
        """Learn if the schedule says so, and return signals to log."""

    @abstractmethod
    def warm_up(self) -> None:
        """Compile all that training will call, and change nothing."""

    # Acting

    def act(self, envs: Array, observations: Arrays) -> Array:
        decision = self.actor.act(envs, observations)
        self.schedule.memory.begin(envs, decision)
        return decision["action"]

    def observe(self, steps: Steps) -> None:
        discounts = np.where(steps.terminated, 0.0, self.preset.agent.discount).astype(np.float32)
        self.schedule.store(
            steps.envs,
            {"reward": self.rewards(steps), "discount": discounts},
            self.actor.inputs(steps.envs, steps.observations),
            steps.terminated | steps.ended,
        )
        self.actor.forget(steps.envs[steps.ended])
        self.env_steps += len(steps.envs)

    def anneal(self) -> None:
        """Move the schedules on. Call it after learning, so that a rollout keeps its own values."""
        self.annealing.move_to(self.env_steps)
        rates = self.preset.learning_rate, self.preset.final_learning_rate
        self.learner.rate = self.annealing.value(*rates)

    def cut_episodes(self, observations: Arrays) -> None:
        """All episodes stop here, as at a time limit."""
        envs = np.arange(self.envs)
        self.schedule.cut(self.actor.inputs(envs, observations))
        self.actor.forget(envs)
        self.rewards.forget(envs)

    def evaluation_actor(self, envs: int, seed: int) -> Actor:
        return self._make_actor("evaluation_policy", envs, seed)

    def _make_actor(self, field: str, envs: int, seed: int) -> Actor:
        exploration = self.exploration_class(field)(self.problem, self.preset.exploration)
        states = np.zeros((envs, self.network.state_size), np.float32)
        return Actor(self._forward, self.heads[0], exploration, states, seed)

    def _check_heads(self) -> None:
        if set(self.network.output_names) - set(self.optional_heads) != set(self.heads):
            raise InputError(
                f"{type(self).__name__} needs the heads {' and '.join(self.heads)}, but "
                f"agent.output_types gives {' and '.join(self.network.output_names) or 'none'}."
            )

    # Checkpoints

    def state(self) -> dict[str, Any]:
        """All that training needs to go on, beside the network's weights: arrays and JSON data."""
        optimizer = self.learner.optimizer.variables
        return {f"optimizer/{i}": variable.numpy() for i, variable in enumerate(optimizer)} | {
            "env_steps": self.env_steps,
            "updates": self.learner.updates,
            "rate_factor": self.learner.rate_factor,
            "reward_moments": self.rewards.moments.to_array(),
            "random": [self.random.bit_generator.state, self.actor.random.bit_generator.state],
        }

    def restore(self, state: dict[str, Any]) -> None:
        saved = [value for key, value in state.items() if key.startswith("optimizer/")]
        for variable, value in zip(self.learner.optimizer.variables, saved, strict=True):
            variable.assign(value)
        self.learner.updates, self.learner.rate_factor = state["updates"], state["rate_factor"]
        self.env_steps = state["env_steps"]
        self.anneal()
        self.rewards.moments = RunningMoments.from_array(state["reward_moments"])
        self.random.bit_generator.state, self.actor.random.bit_generator.state = state["random"]
