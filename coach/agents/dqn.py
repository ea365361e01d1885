"""Deep Q-learning (Mnih et al., 2015), and the variants that only set one of its parts."""

import functools

import numpy as np

from coach.agents.from_replay import FromReplay
from coach.agents.targets import WithTarget
from coach.agents.value_optimization import ValueOptimizationAgent, best_parts, of_option
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.losses.value import regression_loss
from coach.memories.batches import NEXT, following
from coach.memories.replay import Replay

_MASK_PATTERNS = 65_537


class DQNAgent(WithTarget, FromReplay, ValueOptimizationAgent):
    """Regresses an action's value on the reward plus the target network's best next value.

    Arrays here are [B, K, Z]: K copies of the head, and Z numbers for each value.
    """

    always_double = False

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        options = self.option_of(batch)
        losses, errors = self.td_loss(batch, of_option(outputs["q_parts"], options))
        if "sharing" in batch:
            losses *= batch["sharing"]
        return {
            self.heads[0]: self.weighted(batch, *(tf.reduce_mean(x, 1) for x in (losses, errors))),
            "mean_q": tf.gather(outputs["q"], options, batch_dims=1),
        }

    def td_loss(self, batch: Tensors, taken: Tensor) -> tuple[Tensor, Tensor]:
        """[B, K] the loss, and the size of the error, by which a replay may be prioritised."""
        values, targets = taken[..., 0], self.q_targets(batch)
        huber = self.preset.agent.replace_mse_with_huber_loss
        return regression_loss(values, targets, huber), tf.abs(targets - values)

    def q_targets(self, batch: Tensors) -> Tensor:
        """[B, K]."""
        return self.backed_up(batch, self.next_parts(batch))[..., 0]

    def next_parts(self, batch: Tensors) -> Tensor:
        """What the target network makes of the best next action.

        With double targets, the online network picks it (van Hasselt et al., 2016).
        """
        valuing = self.target(following(batch))
        double = self.preset.agent.double_targets or self.always_double
        return best_parts(valuing, self.network(following(batch)) if double else valuing)

    @staticmethod
    def backed_up(batch: Tensors, values: Tensor) -> Tensor:
        return batch["reward"][:, None, None] + batch["discount"][:, None, None] * values

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        extras = self.learning_noise(len(ids))
        for key, noise in self.learning_noise(len(ids), for_target=True).items():
            extras[NEXT + key] = noise
        if self.preset.agent.num_output_head_copies > 1:
            extras["sharing"] = self._sharing[ids % _MASK_PATTERNS]
        return extras

    @functools.cached_property
    def _sharing(self) -> Array:
        """Which copies learn from a transition. It follows from its id, and needs no storage."""
        draws = np.random.default_rng(0).random(
            (_MASK_PATTERNS, self.preset.agent.num_output_head_copies)
        )
        share = self.preset.exploration.bootstrapped_data_sharing_probability
        return np.asarray(draws < share, np.float32)


class DDQNAgent(DQNAgent):
    always_double = True


class BootstrappedDQNAgent(DQNAgent):
    """The same agent: `num_output_head_copies` gives it its heads (Osband et al., 2016)."""
