"""What every agent has: a network to act with, a memory, and a `train_step` to learn by."""

import functools
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from coach import compat
from coach.agents.parts import checks, migration, wiring
from coach.agents.parts.action_transforms import ActionTransform, IdentityTransform
from coach.agents.parts.actor import Actor, action_metrics
from coach.agents.parts.named_losses import split_losses
from coach.agents.parts.novelty import NoBonus, NoveltyBonus, make_bonus
from coach.agents.parts.ownership import OwnedParts
from coach.backend import Tensors
from coach.env_spec import (
    Array,
    Arrays,
    Demonstration,
    EnvironmentSpec,
    Steps,
)
from coach.errors import InputError
from coach.exploration import POLICIES, Exploration
from coach.learning.annealing import LinearAnnealing
from coach.learning.compiled_step import Metrics
from coach.learning.devices import Placement
from coach.learning.graph_function import GraphFunction
from coach.learning.inference import Inference
from coach.learning.learner import Learner
from coach.learning.optimizer import MAIN, Optimizer, trainable_weights_of
from coach.learning.target_network import AnyNetwork, TargetNetwork
from coach.memories import Memory, MemoryContext
from coach.memories.dataset_split import split_episodes
from coach.memories.rewards import RewardScaler
from coach.networks import NetworkFactory, NetworkOutputs
from coach.networks.base import BaseNetwork
from coach.networks.modules import Module
from coach.networks.network import Network
from coach.networks.parts import weight_indices
from coach.parameters import PPO, AgentParameters, Preset
from coach.parameters.exploration import policy_mistakes, samples_instead
from coach.parameters.usage import unread_field_warnings
from coach.state import State, Stateful


@compat.keeps_released_names
class Agent(Stateful, ABC):
    """The base of all agents.

    A subclass defines `make_memory`, and `loss` or a whole `train_step`. Networks that it holds
    as attributes are trained, saved and resumed. Any other attribute that changes in
    training goes into its `checkpoint_fields`.

    Args:
        preset: the validated experiment.
        env_spec: the environment's inputs and actions.
        envs: how many environments it acts for in training.
        seed: of its initial weights and all its random choices.
    """

    heads: tuple[str, ...] = ()
    """The heads that its loss needs."""
    acts_by = "policy"
    """The network's output from which the exploration chooses."""
    explores_by: tuple[str, ...] = PPO._explores_by
    """The names of the exploration policies that it can learn from."""
    action_transform: ActionTransform = IdentityTransform()
    """From the exploration's choices to actions."""
    uses_rewards = True

    checkpoint_fields = {
        "steps": "steps",
        "random": "random",
        "layer_seeds": "_layer_seeds",
        "learner": "learner",
        "actor": "actor",
        "heatup": "_heatup",
        "rewards": "rewards",
        "annealing": "annealing",
        "schedule": "memory",
    }

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        self.preset = preset
        """The validated experiment."""
        self.params: AgentParameters = preset.agent
        """The preset's agent parameters."""
        self.env_spec = wiring.with_policy_distribution(env_spec, preset.agent)
        """The environment's `inputs`, each with a `shape`; the `discrete_sizes` of an action's
        discrete parts; and for each continuous part, whether it `is_bounded`."""
        self.envs = envs
        self.steps = 0
        """Environment steps so far; or updates, if it does not collect."""
        self.notices: list[str] = []
        """What the loop is to tell the user."""
        self._warnings: set[str] = set()
        self._new_warnings: list[str] = []
        seeds = np.random.default_rng(seed).integers(2**31 - 1, size=4).tolist()
        self.random = np.random.default_rng(seeds[1])
        """For whatever it draws in Python. A checkpoint saves it."""

        self.placement = Placement.current(preset.num_gpus)
        self.network = self.make_network(seeds[0])
        """The main network, which acts. It maps a batch to `NetworkOutputs`."""
        self.network.inference = Inference(self.network, preset, self.placement.devices[0])
        checks.require_heads(self)
        self.networks = NetworkFactory(preset, env_spec, seeds[3])
        """The `NetworkFactory` that makes further networks."""
        self.learner = Learner(preset, self.network, self.placement, self.warn_user)
        """Runs `train_step`."""
        self.main_optimizer = self.learner.optimizers[MAIN]
        """Trains all the weights that its loss reaches, and that no other optimizer has."""
        weights = zip(self._loss_names(), self.params.loss_weights, strict=True)
        self.main_optimizer.loss_weights = dict(weights) | self.network.own_loss_weights
        self.annealing = LinearAnnealing(preset)

        self.actor = self.make_actor(envs, seeds[2], training=True)
        self.rewards = RewardScaler(preset if self.uses_rewards else None, envs)
        self.memory = self.make_memory(wiring.memory_context(self))
        self.learner.usual_batch_size = self.memory.usual_batch_size
        self.learner.returns_td_errors = self.memory.is_prioritized
        self._heatup = wiring.make_heatup(self)
        self._trains = preset.train
        self._bonus: NoveltyBonus | NoBonus = NoBonus()
        """Only training needs a bonus on its rewards, so `compile_training` makes any."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("coach.agents."):
            compat.accept_plain_dicts(cls)

    # What an algorithm defines

    @abstractmethod
    def make_memory(self, context: MemoryContext) -> Memory:
        """Its memory, which decides when it learns and from what."""

    def make_network(self, seed: int) -> BaseNetwork:
        """Its main network."""
        return Network(self.preset, self.env_spec, seed)

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        """The exploration policy for training, or for an evaluation."""
        cls = self.exploration_class(training=training)
        return cls(self.env_spec, self.preset.exploration, envs, training=training)

    def prepare(self, experience: Any) -> tuple[Any, Metrics]:
        """In NumPy: from what the memory gave to the batch for `train_step`, and metrics to log."""
        return experience.steps, {}

    def train_step(self, batch: Any) -> Tensors:
        """Make one update, and return metrics to log: scalars, or [B] tensors to be averaged.

        It is traced into a graph, unless `eager` is set. By default it takes one step on `loss`.

        Args:
            batch: one minibatch of tensors: a `RolloutBatch`, or `Transitions`.
        """
        return self.main_optimizer.minimize(self.main_loss, batch)

    def loss(self, batch: Any, outputs: NetworkOutputs) -> Tensors:
        """The main optimizer's losses, each with a value for each row or already their mean.

        Args:
            batch: as in `train_step`.
            outputs: the main network's for that batch, in training mode.

        Returns:
            A loss under the name of each head, and of each attribute that holds a network to train.
            Any other entry is only logged. `'td_error'` sets the priorities in a replay.
        """
        raise InputError(f"{type(self).__name__} must define loss or train_step.")

    def anneal(self) -> None:
        """Move the schedules on. It is called before the first step, and after each learning."""
        self.annealing.move_to(self.steps)
        self._anneal_learning_rate()

    def estimate_values(self, decisions: Arrays) -> Array | None:
        """The [B] values of the states of some decisions, in scaled rewards; or None."""
        values = decisions.get("value")
        return None if values is None else values.reshape(len(values), -1).min(axis=1)

    @property
    def return_scale(self) -> float:
        """The running scale by which its critic's targets are now divided. It is 1 without one."""
        return self.rewards.std

    # What an algorithm calls

    def main_loss(
        self, batch: Any, loss: Callable[[Any, NetworkOutputs], Tensors] | None = None
    ) -> tuple[Tensors, Tensors]:
        """Run the main network in training mode, and return the losses and metrics of `loss`."""
        outputs = self.network(batch, training=True)
        terms = (loss or self.loss)(batch, outputs)
        losses, metrics = split_losses(
            terms, self.network.output_names, self._parts.loss_names, self.warn_user
        )
        own_losses = {name: outputs[name] for name in self.network.own_loss_weights}
        return losses | own_losses, metrics

    def make_optimizer(
        self, name: str, *parts: Any, learning_rate: float | None = None
    ) -> Optimizer:
        """A further optimizer, of the preset's kind. Call it in `__init__`.

        Args:
            name: the prefix of its metrics, and its key in a checkpoint.
            parts: the networks, Keras layers and variables that it trains.
            learning_rate: where it differs from the preset's. Schedules scale both alike.
        """
        return self.learner.add_optimizer(name, parts, learning_rate)

    def make_target(self, network: AnyNetwork) -> TargetNetwork[AnyNetwork]:
        """A target network that follows `network`, at the preset's pace. Call it in `__init__`."""
        make_copy = wiring.copier(self, network)
        period = self.params.num_steps_between_copying_online_weights_to_target
        rate = self.params.rate_for_copying_weights_to_target
        target = TargetNetwork(self.learner, network, make_copy, period, rate)
        self.learner.add_target(target)
        return target

    def graph_function(self, function: Callable[..., Any]) -> GraphFunction:
        """A function of tensors, to be called on NumPy arrays outside `train_step`."""
        return GraphFunction(function, self.placement.devices[0], eager=self.preset.eager)

    def warn_user(self, warning: str) -> None:
        """Have the run show a warning, once."""
        if warning not in self._warnings:
            self._warnings.add(warning)
            self._new_warnings.append(warning)

    # Acting

    def act(self, envs: Array, observations: Arrays) -> Array:
        """Choose the training actions of these environments, and remember them."""
        heatup_steps = self.memory.heatup_steps
        self.actor.exploration.steps = max(self.steps - heatup_steps, 0)
        if self.steps < heatup_steps:
            decision = self._heatup.act(envs, observations)
        else:
            decision = self.actor.act(envs, observations)
        self.memory.begin(envs, decision)
        return decision["action"]

    def observe(self, steps: Steps) -> None:
        """Remember what came of those actions."""
        self.memory.complete(steps, self.actor.inputs(steps.envs, steps.observations))
        if np.count_nonzero(steps.done):
            self.actor.start_episodes(steps.envs[steps.done])
        self.steps += len(steps.envs)

    def cut_episodes(self, envs: Array, observations: Arrays | None) -> None:
        """Truncate these episodes: at `observations`, or with None where they last acted."""
        inputs = None if observations is None else self.actor.inputs(envs, observations)
        self.memory.truncate(envs, inputs)
        self.actor.start_episodes(envs)
        self.rewards.start_episodes(envs)

    def make_actor(self, envs: int, seed: int, *, training: bool = False) -> Actor:
        """An actor with its own exploration, recurrent states and random stream."""
        overlap = self.learner.overlap if training else None
        return Actor(
            forward=overlap or self.network.inference,
            output_name=self.acts_by,
            exploration=self.make_exploration(envs, training=training),
            states=np.zeros((envs, self.network.state_size), np.float32),
            random=np.random.default_rng(seed),
            transform=compat.action_transform_of(self),
        )

    def exploration_class(self, *, training: bool) -> type[Exploration]:
        """The class that the preset names, unless this agent cannot learn from it."""
        field = "policy" if training else "evaluation_policy"
        chosen = getattr(self.preset.exploration, field)
        if isinstance(chosen, type) and issubclass(chosen, Exploration):
            return chosen
        if training and samples_instead(self.preset.exploration, self.preset.agent._explores_by):
            return POLICIES["ContinuousEntropy"]
        mistakes = list(policy_mistakes(field, chosen, type(self).__name__, self.explores_by))
        if mistakes:
            raise InputError(mistakes[0])
        return POLICIES[chosen]

    # Learning

    def learn(self) -> Metrics | None:
        """Learn from whatever the memory has ready, and return the metrics; or None."""
        metrics = None
        for experience in self.memory.take():
            if not self.is_online:
                self.steps += len(self.memory.minibatches(experience))
            if experience.ends_round:
                self.learner.steps = self.steps
            experience, bonus_metrics = self._bonus.add_to(experience)
            metrics = self.learn_from(experience) | bonus_metrics
            if self.is_online:
                metrics |= action_metrics(self.env_spec, experience.steps["action"])
        if metrics is not None:
            self.anneal()
        return metrics

    def learn_from(self, experience: Any) -> Metrics:
        """Call `train_step` on each minibatch of one rollout, or of one sample from a replay."""
        batch, metrics = self.prepare(experience)
        result = self.learner.update(self.train_step, batch, self.memory.minibatches(experience))
        if result.td_errors is not None:
            self.memory.update_priorities(experience, result.td_errors)
        elif self.memory.is_prioritized:
            self.warn_user(
                "agent.prioritized_replay has no effect: train_step returns no 'td_error'."
            )
        return metrics | result.metrics

    def compile_training(self) -> None:
        """Check and compile all that training will call, without learning anything."""
        checks.check_hardware(self)
        compat.warn_of_removed_hooks(self)
        self.actor.transform = compat.action_transform_of(self)  # __init__ may have changed it
        self.anneal()
        example = self.example_experience()
        checks.check_overlap(self)
        self._bonus = make_bonus(self)
        if self.preset.eager and not self.has_other_networks:
            return
        random_state = self.random.bit_generator.state
        batch, _ = self.prepare(example)
        self.random.bit_generator.state = random_state
        if self.has_other_networks:
            self._parts.give_to_main_optimizer(
                self.learner, self.train_step, batch, self.notices.append
            )
        self.learner.other_variables = self._parts.managed_variables()
        self.compile_steps(batch)
        checks.check_all_is_trained(self)
        self._parts.check_networks_are_trained(self.learner, self.warn_user)

    def compile_steps(self, batch: Any) -> None:
        """Compile each function that it gives to `learner.update`, for batches like this one."""
        self.learner.compile(self.train_step, batch)

    def example_experience(self) -> Any:
        """A rollout or a sample of one step with an observation of zeros, for compiling."""
        actor, env = self.make_actor(envs=1, seed=0), np.zeros(1, int)
        observation = self.env_spec.blank_observations(1)
        return self.memory.example(actor.act(env, observation), actor.inputs(env, observation))

    def load_dataset(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        """Take in the dataset of `load_memory_from_file_path`, with its episodes' lengths."""
        training, _ = split_episodes(self.preset, len(episodes))
        self.memory.load_dataset(episodes, training)

    # What the training loop calls

    @property
    def is_online(self) -> bool:
        """Whether it collects experience. If not, it learns from a dataset and counts updates."""
        return self.memory.is_online

    @property
    def num_updates(self) -> int:
        return self.learner.updates

    @property
    def seconds_compiling(self) -> float:
        """The time that learning has spent on compiling, which does not count as training."""
        return self.learner.seconds_compiling

    def may_skip_slow_workers(self) -> bool:
        """Whether it may act for the environments that are ready, without waiting for the rest."""
        if self.memory.ignores_worker_order:
            return True
        return self.is_online and self.memory.allows_async_training and self.params.async_training

    def acting_envs(self, idle: Array) -> Array:
        """Which of the environments that could act now should. The others wait for an update."""
        return self.memory.acting_envs(idle)

    def learn_if_due(self) -> Metrics | None:
        """Call `learn`, unless the preset does not train."""
        if not self._trains:
            self.memory.discard()
            return None
        updates_before = self.learner.updates
        metrics = self.learn()
        if metrics is not None and self.learner.updates == updates_before:
            self.network.inference.is_stale = True  # a subclass has trained by its own means
            if self.learner.overlap:
                self.warn_user("collect_while_learning has no effect without a train_step.")
        return metrics

    def learning_in_background(self) -> AbstractContextManager[None]:
        """A context for the whole loop, in which `collect_while_learning` takes effect."""
        return self.learner.in_background()

    def unread_field_warnings(self, *, has_ended: bool) -> list[str] | None:
        """Warnings of the fields that were set in vain, or None if it is too early to know."""
        return list(unread_field_warnings(self.preset))

    def pass_on_messages(self, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        """Hand over the notices and warnings that the user has not yet been given."""
        while self.notices:
            say(self.notices.pop(0))
        while self._new_warnings:
            warn(self._new_warnings.pop(0))

    def trainable_weights(self) -> list[Any]:
        """Those of all its networks, and any other variables that its optimizers train."""
        optimized = [part for each in self.learner.optimizers.values() for part in each.parts]
        return trainable_weights_of([self.network, *self._parts.networks.values(), *optimized])

    def count_parameters(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.trainable_weights())

    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        with self.placement.scope():
            for weight in self.trainable_weights():
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()

    def describe_networks(self) -> str:
        """Its size, device and precision, for the line that opens a run."""
        count, precision = self.count_parameters(), self.network.precision
        return f"{count:,} parameters on the {self.placement} in {precision}"

    def summary_entries(self, metrics: Metrics) -> dict[str, Any]:
        """Its entries of `summary.json`, given the latest value of each metric."""
        return {
            "parameters": self.count_parameters(),
            "weights_sha256": self.weights_sha256(),
            "device": self.placement.kind,
            "precision": self.network.precision,
        }

    # Checkpoints

    def checkpoint_entries(self) -> dict[str, Any]:
        """What every checkpoint holds of it, also one without its `state`."""
        return {
            "weights": self.network.get_weights(),
            "return_scale": self.return_scale,
            "parts": weight_indices(self.network),
        }

    def state(self) -> State:
        with self.placement.scope():
            return super().state() | {"parts": self._parts.state()} | self._bonus.entries()

    def restore(self, state: State) -> None:
        with self.placement.scope():
            self._restore(state)

    def _restore(self, state: State) -> None:
        is_version_1 = migration.is_version_1(state)
        if is_version_1:
            state = migration.upgraded_state(self, state)
        super().restore(state)
        if is_version_1:
            migration.unstandardize_replay(self)
        self._parts.restore(state["parts"], self.warn_user)
        self._bonus.restore_entries(state)
        self._anneal_learning_rate()

    @property
    def has_other_networks(self) -> bool:
        """Whether it has anything to train beside its main network."""
        return self._parts.has_anything_to_train

    def load_other_networks(self, state: State) -> None:
        """After `compile_training`: take those from the `state` of another run's agent."""
        self._parts.restore(state.get("parts", {}), self.warn_user, with_optimizers=False)
        for target in self.learner.targets:
            target.synchronize()

    @property
    def _layer_seeds(self) -> tuple[Any, ...]:
        """The random streams of a user's Keras layers in the main network, such as dropout."""
        weights = set(map(id, self.network.weights))
        return tuple(each for each in self.network.variables if id(each) not in weights)

    # Wiring

    @functools.cached_property
    def _parts(self) -> OwnedParts:
        """Found on first use, when every subclass's `__init__` has run."""
        declared = {
            *self.declared_fields("checkpoint_fields").values(),
            *self.declared_fields("episode_fields").values(),
        }
        optimized = {name: each.parts for name, each in self.learner.optimizers.items()}
        return OwnedParts(vars(self) | {"optimized": optimized}, declared, self.network)

    def _loss_names(self) -> list[str]:
        """The name of the loss of each of `agent.output_types`."""
        return list(self.network.output_names)

    def _anneal_learning_rate(self) -> None:
        preset = self.preset
        self.learner.rate = self.annealing.value(preset.learning_rate, preset.final_learning_rate)

    def update_normalizers(self, observations: Arrays) -> None:
        """Add observations to the running statistics of each of its networks."""
        others = [each.reader for each in self._parts.networks.values() if isinstance(each, Module)]
        for reader in (self.network.reader, *others):
            if reader.normalizes:
                with self.placement.scope():
                    reader.observe(observations)
