"""What every agent has: a network, a way to act with it, and a way to train it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coach.agents.actor import Actor
from coach.agents.annealing import Annealing
from coach.agents.rewards import RewardScaler
from coach.agents.schedules import Schedule
from coach.backend import Tensors, device
from coach.compat import keeps_released_names
from coach.env_spec import Array, Arrays, Demonstration, EnvironmentSpec, Steps
from coach.errors import InputError
from coach.exploration import POLICIES, Exploration
from coach.memories.fragments import Rollout
from coach.networks.learner import Learner, Signals
from coach.networks.network import BaseNetwork, Network
from coach.parameters import Preset
from coach.parameters.exploration import SAMPLING, policy_mistakes
from coach.state import State, Stateful


class BufferSizes(NamedTuple):
    """The memory that an agent's experience takes, for `coach doctor`. 0 where it has none."""

    rollout_bytes: int = 0
    replay_row_bytes: int = 0
    max_replay_rows: int = 0
    """How many transitions fit into the replay's share of the memory."""


@keeps_released_names
class Agent(Stateful, ABC):
    """The training loop calls `act`, `observe` and `learn`. A subclass says how to learn.

    It names in `kept` any attributes of its own that a checkpoint must hold.
    """

    heads: tuple[str, ...]
    """The heads that the agent's loss needs."""
    optional_heads: tuple[str, ...] = ()
    acts_by = "policy"
    """The network's output from which the exploration chooses."""
    explores_by: tuple[str, ...] = SAMPLING
    """The exploration policies that it can learn from."""
    uses_rewards = True
    checkpoint_fields = {
        "steps": "steps",
        "random": "random",
        "layer_seeds": "layer_seeds",
        "learner": "learner",
        "actor": "actor",
        "rewards": "rewards",
        "annealing": "annealing",
        "schedule": "schedule",
    }

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        self.preset, self.env_spec, self.envs = preset, env_spec, envs
        seeds = np.random.default_rng(seed).integers(2**31 - 1, size=3).tolist()
        self.network = self.make_network(seeds[0])
        self._check_heads()
        self.random = np.random.default_rng(seeds[1])
        self.actor = self.make_actor(envs, seeds[2], training=True)
        self.rewards = RewardScaler(preset if self.uses_rewards else None, envs)
        self.annealing = Annealing(preset)
        self.steps = 0
        """Environment steps; or updates, if the agent does not play."""
        self.notices: list[str] = []
        """What the loop is to tell the user."""
        self.schedule = self.make_schedule()

    @functools.cached_property
    def learner(self) -> Learner:
        """Made on first use: a policy that only acts needs no optimizer."""
        return self.make_learner()

    # What an algorithm defines

    @abstractmethod
    def make_schedule(self) -> Schedule: ...

    @abstractmethod
    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        """A [B] loss under each head's name, and any other [B] arrays to be logged."""

    @abstractmethod
    def learn(self) -> Signals | None:
        """Learn if the schedule says so, and return signals to log."""

    @abstractmethod
    def warm_up(self) -> None:
        """Compile all that training will call, and change nothing."""

    def make_network(self, seed: int) -> BaseNetwork:
        return Network(self.preset, self.env_spec, seed)

    def make_learner(self) -> Learner:
        return Learner(self.network, self.preset, minibatch_size=self.schedule.minibatch_size)

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        cls = self.exploration_class(training=training)
        return cls(self.env_spec, self.preset.exploration, envs, training=training)

    def finish(self, chosen: Array) -> Array:
        """The actions that the exploration's choices stand for."""
        return chosen

    def demonstrate(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        """Take the dataset of `load_memory_from_file_path`."""
        raise InputError(f"{type(self).__name__} has no replay for demonstrations to go into.")

    # What the training loop calls

    @property
    def is_online(self) -> bool:
        """Whether it collects experience. If not, it learns from a dataset and counts updates."""
        return self.schedule.plays

    @property
    def num_updates(self) -> int:
        return self.learner.updates

    @property
    def seconds_compiling(self) -> float:
        """The time that `learn` has spent on compiling, which does not count as training."""
        return self.learner.seconds_compiling

    def may_skip_slow_workers(self) -> bool:
        """Whether it may act for the environments that are ready, without waiting for the rest."""
        if self.schedule.always_overlaps:
            return True
        return (
            self.is_online and self.schedule.lets_workers_lag and self.preset.agent.async_training
        )

    def acting_envs(self, idle: Array) -> Array:
        """Which of the environments that could act now should. The others wait for an update."""
        return self.schedule.playing(idle)

    def compile(self) -> None:
        self.warm_up()

    def load_dataset(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        self.demonstrate(episodes, lengths)

    def update(self) -> Signals | None:
        """Learn if enough experience has come in, and return the metrics to log if so."""
        if not self.preset.train:
            self.schedule.discard()
            return None
        updates_before = self.num_updates
        metrics = self.learn()
        if metrics is not None and self.num_updates == updates_before:
            self.network.mirror.is_stale = True
        return metrics

    def buffer_sizes(self) -> BufferSizes:
        """The memory that its rollouts or its replay will take. This allocates nothing."""
        return BufferSizes()

    def take_notices(self) -> list[str]:
        """What the user should be told, each only once."""
        notices, self.notices = self.notices, []
        return notices

    def describe(self) -> str:
        """Its size, device and precision, for the line that opens a run."""
        count = self.learner.devices
        where = f"{device()} ({count} devices)" if count > 1 else device()
        return (
            f"{self.network.count_trainable():,} parameters on the {where} in "
            f"{self.network.precision}"
        )

    def summary(self, metrics: Signals) -> dict[str, Any]:
        """The agent's entries of `summary.json`, given the latest value of each metric."""
        return {name: value for name, value in metrics.items() if name == "held_out_loss"} | {
            "parameters": self.network.count_trainable(),
            "weights_sha256": self.network.sha256(),
            "device": device(),
            "precision": self.network.precision,
        }

    # Acting

    def act(self, envs: Array, observations: Arrays) -> Array:
        decision = self.decide(envs, observations)
        self.schedule.begin(envs, decision)
        return decision["action"]

    def decide(self, envs: Array, observations: Arrays) -> Arrays:
        self.actor.exploration.steps = self.steps
        return self.actor.act(envs, observations)

    def observe(self, steps: Steps) -> None:
        following = self.actor.inputs(steps.envs, steps.observations)
        self.schedule.store(steps, self.rewards(steps), following)
        if np.count_nonzero(steps.done):
            self.actor.forget(steps.envs[steps.done])
        self.steps += len(steps.envs)

    def anneal(self) -> None:
        """Move the schedules on. Call it after learning, so that a rollout keeps its own values."""
        self.annealing.move_to(self.steps)
        self._anneal_rate()

    def _anneal_rate(self) -> None:
        rates = self.preset.learning_rate, self.preset.final_learning_rate
        self.learner.rate = self.annealing.value(*rates)

    def cut_episodes(self, envs: Array, observations: Arrays | None) -> None:
        """These episodes stop here, as at a time limit. None means that their actions will get no
        answer, and that they stop where they took them."""
        self.schedule.cut(envs, observations and self.actor.inputs(envs, observations))
        self.actor.forget(envs)
        self.rewards.forget(envs)

    def make_actor(self, envs: int, seed: int, *, training: bool = False) -> Actor:
        exploration = self.make_exploration(envs, training=training)
        states = np.zeros((envs, self.network.state_size), np.float32)
        random = np.random.default_rng(seed)
        return Actor(self.network.mirror, self.acts_by, exploration, states, random, self.finish)

    def exploration_class(self, *, training: bool) -> type[Exploration]:
        field = "policy" if training else "evaluation_policy"
        chosen = getattr(self.preset.exploration, field)
        if isinstance(chosen, type) and issubclass(chosen, Exploration):
            return chosen
        for mistake in policy_mistakes(field, chosen, type(self).__name__, self.explores_by):
            raise InputError(mistake)
        return POLICIES[chosen]

    def blank_rollout(self) -> Rollout:
        """One step of the right shapes."""
        actor, env = self.make_actor(envs=1, seed=0), np.zeros(1, int)
        observation, zero = self.env_spec.blank_observations(1), np.zeros(1, np.float32)
        steps = actor.act(env, observation) | {"reward": zero, "discount": zero}
        return Rollout(steps, actor.inputs(env, observation), lengths=np.ones(1, int))

    def action_signals(self, actions: Array) -> Signals:
        """The share of bounded values that lie within 1% of the range from a bound."""
        if not any(self.env_spec.is_bounded):
            return {}
        values = actions[:, len(self.env_spec.discrete_sizes) :].compress(
            self.env_spec.is_bounded, axis=1
        )
        return {"action_saturation": np.count_nonzero(np.abs(values) >= 0.98) / values.size}

    def _check_heads(self) -> None:
        if set(self.network.output_names) - set(self.optional_heads) != set(self.heads):
            raise InputError(
                f"{type(self).__name__} needs the heads {' and '.join(self.heads)}, but "
                f"agent.output_types gives {' and '.join(self.network.output_names) or 'none'}."
            )

    # Checkpoints

    @property
    def layer_seeds(self) -> tuple[Any, ...]:
        """The random streams of a user's Keras layers, such as dropout."""
        weights = set(map(id, self.network.weights))
        return tuple(each for each in self.network.variables if id(each) not in weights)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._anneal_rate()
