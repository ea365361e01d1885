"""Learning to act as recorded demonstrations do."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from coach.agents.agent import Agent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Demonstration, EnvironmentSpec
from coach.exploration import Exploration
from coach.exploration.policies import Greedy
from coach.learning.compiled_step import Metrics
from coach.losses.policy import cloning_loss
from coach.memories import MemoryContext, ReplayBuffer, Transitions
from coach.memories.balanced_replay import BalancedReplay
from coach.memories.dataset_split import split_by_share
from coach.memories.replay_storage import ReplayStorage
from coach.memories.ring import Ring
from coach.networks import Distribution, NetworkOutputs
from coach.networks.heads import ActionHead
from coach.networks.network import HEADS, Network
from coach.parameters import BC, OutputTypes, Preset

_UPDATES_BETWEEN_CHECKS = 10
_HELD_OUT_MEMORY_SHARE = 0.25
"""Held-out episodes take at most this share of the memory that a replay may."""


class ImitationAgent(Agent):
    """Learns from a demonstrator's actions. Some of a dataset is held out, for validation."""

    memory: ReplayBuffer
    heads = ("policy",)
    explores_by = BC._explores_by
    uses_rewards = False
    checkpoint_fields = {"next_check": "_next_check"}

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._held_out: ReplayStorage | None = None
        self._next_check = 0
        self._compiled_mean_error = self.graph_function(self._mean_error)

    def make_memory(self, context: MemoryContext) -> ReplayBuffer:
        if (selector := self.params.balance_batches_by) is not None:
            return BalancedReplay(context, selector, horizon=0, imitates=True)
        return ReplayBuffer(context, horizon=0, imitates=True)

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        cls = Greedy if training else self.exploration_class(training=False)
        return cls(self.env_spec, self.preset.exploration, envs, training=training)

    @abstractmethod
    def error(self, batch: Transitions, outputs: NetworkOutputs) -> Tensor:
        """[B] how far the network's outputs are from the demonstrator's actions."""

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        errors = self.error(batch, outputs)
        if self.memory.is_prioritized:
            return {"policy": batch.weights * errors, "td_error": errors}
        return {"policy": errors}

    # The held-out loss

    def load_dataset(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        training, held_out = split_by_share(len(episodes), self.params.held_out_share)
        if held_out.size:
            self._hold_out(episodes, lengths, held_out)
        elif self.params.held_out_share:
            self.notices.append("The dataset has one episode, so there is no held-out loss.")
        self.memory.load_dataset(episodes, training)

    def _hold_out(
        self, episodes: Sequence[Demonstration], lengths: Sequence[int], chosen: Array
    ) -> None:
        rows = sum(lengths[index] + 1 for index in chosen)
        room = min(rows, int(_HELD_OUT_MEMORY_SHARE * self.memory.capacity.affordable))
        ring = Ring(room, grows=False, prioritized=False)
        self._held_out = ReplayStorage(self.env_spec, 0, ring, stride=self.memory.reader.length)
        for index in chosen.tolist():
            if ring.end < room:
                self.memory.loader.add(self._held_out, episodes[index])

    def learn(self) -> Metrics | None:
        metrics = super().learn()
        if metrics is None or self._held_out is None or self.steps < self._next_check:
            return metrics
        self._next_check = self.steps + _UPDATES_BETWEEN_CHECKS
        memory = self.memory
        starts = self._held_out.sample(
            memory.sequences_per_update, self.random, memory.reader.burn_in
        )
        batch, _ = self.prepare(memory.read(self._held_out, starts))
        return metrics | {"held_out_loss": float(self._compiled_mean_error(batch))}

    def _mean_error(self, batch: Transitions) -> Tensor:
        return tf.reduce_mean(self.error(batch, self.network(batch)))

    def summary_entries(self, metrics: Metrics) -> dict[str, Any]:
        if "held_out_loss" not in metrics:
            return super().summary_entries(metrics)
        return {"held_out_loss": metrics["held_out_loss"]} | super().summary_entries(metrics)


class BCAgent(ImitationAgent):
    """Behavioural cloning. A Q head gives the action itself, and a Pi head its distribution."""

    params: BC
    network: Network

    def make_network(self, seed: int) -> Network:
        return Network(self.preset, self.env_spec, seed, HEADS | {OutputTypes.Q: ActionHead})

    def error(self, batch: Transitions, outputs: NetworkOutputs) -> Tensor:
        if self.params.output_types[0] == OutputTypes.Q:
            choices = self.env_spec.discrete_sizes
            absolute = bool(self.env_spec.is_bounded) and self.params.absolute_cloning_error
            return cloning_loss(outputs.policy, batch.actions, choices, absolute=absolute)
        return -Distribution(self.env_spec, outputs.policy).log_prob(batch.actions)
