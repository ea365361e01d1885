"""Learning to act as recorded demonstrations do."""

import functools
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from coach.agents.from_replay import FromReplay
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Demonstration
from coach.exploration import POLICIES, Exploration
from coach.losses.policy import cloning_loss
from coach.memories.replay import Replay
from coach.memories.ring import Ring
from coach.networks.compiled import Compiled
from coach.networks.distributions import Distribution
from coach.networks.heads import ActionHead
from coach.networks.learner import Signals
from coach.networks.network import HEADS, Network
from coach.parameters import OutputTypes

_UPDATES_BETWEEN_CHECKS = 10
_HELD_OUT_MEMORY = 4
"""Held-out episodes take at most the replay's memory divided by this."""


class ImitationAgent(FromReplay):
    """Never plays. Some episodes are held out, and show how well it does on unseen ones."""

    heads = ("policy",)
    explores_by = ()
    imitates = True
    horizon = 0
    uses_rewards = False
    _held_out: Replay | None = None
    _next_check = 0
    checkpoint_fields = {"next_check": "_next_check"}

    def make_exploration(self, envs: int, *, training: bool) -> Exploration:
        cls = POLICIES["Greedy"] if training else self.exploration_class(training=False)
        return cls(self.env_spec, self.preset.exploration, envs, training=training)

    def demonstrate(self, episodes: Sequence[Demonstration], lengths: Sequence[int]) -> None:
        share = self.preset.agent.held_out_share
        order = np.random.default_rng(0).permutation(len(episodes))  # the same in every run
        count = min(max(round(share * len(order)), 1), len(order) - 1) if share else 0
        if count:
            rows = sum(lengths[index] + 1 for index in order[:count])
            room = min(rows, self.schedule.affordable // _HELD_OUT_MEMORY)
            ring = Ring(room, grows=False, prioritized=False)
            self._held_out = Replay(self.env_spec, 0, ring, stride=self.schedule.sequence_length)
            for index in order[:count].tolist():
                if ring.end < room:
                    self.feeder.add(self._held_out, episodes[index])
        elif share:
            self.notices.append("The dataset has one episode, so there is no held-out loss.")
        self.feeder.fill(episodes, order[count:])

    def learn(self) -> Signals | None:
        signals = super().learn()
        if signals is None or self._held_out is None or self.steps < self._next_check:
            return signals
        self._next_check = self.steps + _UPDATES_BETWEEN_CHECKS
        starts = self._held_out.draw(self.sequences, self.random, self.schedule.burn_in)
        loss = self._mean_loss(self.batch(self._held_out, starts).steps)
        return signals | {"held_out_loss": float(loss)}

    @functools.cached_property
    def _mean_loss(self) -> Compiled:
        return Compiled(lambda batch: tf.reduce_mean(self.error(batch, self.network(batch))))

    @abstractmethod
    def error(self, batch: Tensors, outputs: Tensors) -> Tensor:
        """[B] how far the network is from the demonstrator."""

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        errors = self.error(batch, outputs)
        return {"policy": self.weighted(batch, errors, errors)}


class BCAgent(ImitationAgent):
    """Behavioural cloning. A Q head gives the action itself, and a Pi head its distribution."""

    def make_network(self, seed: int) -> Network:
        return Network(self.preset, self.env_spec, seed, HEADS | {OutputTypes.Q: ActionHead})

    def error(self, batch: Tensors, outputs: Tensors) -> Tensor:
        if isinstance(self.network.heads[0], ActionHead):
            return cloning_loss(outputs["policy"], batch["action"], self.env_spec.discrete_sizes)
        return -Distribution(self.env_spec, outputs["policy"]).log_prob(batch["action"])
