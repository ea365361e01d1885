"""Deep Q-learning (Mnih et al., 2015): double and Munchausen targets, and bootstrapped heads."""

import functools

import numpy as np

from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.losses.temporal import bellman_backup, mix_actions, munchausen_bonus, select_actions
from coach.losses.value import regression_loss
from coach.memories import Transitions
from coach.memories.batches import NEXT
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.parameters import DQN, MMC, Preset

_MASK_PATTERNS = 65_537


class DQNAgent(DiscreteValueAgent):
    """Regresses an action's value on the reward plus the target network's best next value.

    Its network is a `Network` with a `QHead`.

    Values here are [B, K, Z]: K copies of the head, with Z atoms each. Both are 1 in plain DQN.
    With K above 1 it is bootstrapped DQN (Osband et al., 2016, arXiv:1602.04621): each copy has its
    own target, and its own share of the data.
    """

    params: DQN | MMC

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self.target = self.make_target(self.network)
        """The target network."""

    def train_step(self, batch: Transitions) -> Tensors:
        """One gradient step on the TD error, and then the target network's update."""
        metrics = self.main_optimizer.minimize(self.main_loss, batch)
        self.target.update()
        return metrics

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        actions = self.action_indices(batch)
        losses, errors = self.td_loss(batch, select_actions(outputs.q_atoms, actions))
        if "bootstrap_mask" in batch:
            losses *= batch["bootstrap_mask"]
        return {
            self.heads[0]: batch.weights * tf.reduce_mean(losses, axis=1),
            "td_error": tf.reduce_mean(errors, axis=1),
            "mean_q": tf.gather(outputs.q, actions, batch_dims=1),
        }

    def td_loss(self, batch: Transitions, taken: Tensor) -> tuple[Tensor, Tensor]:
        """The [B, K] losses and TD errors, from the [B, K, Z] values of the actions taken."""
        values, targets = taken[..., 0], self.q_targets(batch)
        losses = regression_loss(values, targets, self.params.replace_mse_with_huber_loss)
        return losses, tf.abs(targets - values)

    def q_targets(self, batch: Transitions) -> Tensor:
        """The [B, K] targets r + γ max Q⁻(s′, a′). A variant of DQN overrides this."""
        return self.target_atoms(batch)[..., 0]

    def target_atoms(self, batch: Transitions) -> Tensor:
        """The [B, K, Z] targets for atoms that are returns: a single value, or quantiles."""
        if self.params.munchausen_targets:
            rewards, next_atoms, next_policy = self.munchausen_terms(batch)
            return bellman_backup(rewards, batch.discounts, mix_actions(next_atoms, next_policy))
        return bellman_backup(batch.rewards, batch.discounts, self.next_values(batch))

    def next_values(self, batch: Transitions) -> Tensor:
        """The target network's [B, K, Z] values of the best legal next action."""
        target_outputs = self.target(batch.next_observations)
        best_actions = tf.argmax(self.next_action_scores(batch, target_outputs), axis=-1)
        return select_actions(target_outputs.q_atoms, best_actions)

    def next_action_scores(self, batch: Transitions, target_outputs: NetworkOutputs) -> Tensor:
        """The [B, K, A] values that choose the next action: the target network's own, as a rule."""
        if self.params.double_targets:
            return self.network(batch.next_observations).q_copies
        return target_outputs.q_copies

    def munchausen_terms(self, batch: Transitions) -> tuple[Tensor, Tensor, Tensor]:
        """The parts of a Munchausen target (Vieillard et al., 2020, arXiv:2007.14430, equation 2).

        Returns:
            The [B, K] rewards r + α τ log π(a|s) + γ τ H(π(s′)), for π = softmax(Q⁻ / τ); the
            target network's [B, K, A, Z] atoms in s′; and the [B, K, A] π(s′) that mixes them.
        """
        params, temperature = self.params, self.params.munchausen_temperature
        q, actions = self.target(batch.observations).q_copies, self.action_indices(batch)
        bonus = munchausen_bonus(q, actions, temperature, params.munchausen_clip)

        target_outputs = self.target(batch.next_observations)
        next_policy = tf.nn.softmax(self.next_action_scores(batch, target_outputs) / temperature)
        next_entropy = -tf.reduce_sum(tf.math.xlogy(next_policy, next_policy), axis=-1)

        rewards = batch.rewards[:, tf.newaxis] + params.munchausen_weight * bonus
        rewards += batch.discounts[:, tf.newaxis] * temperature * next_entropy
        return rewards, target_outputs.q_atoms, next_policy

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:
        """Add the noise of noisy layers, and the masks of bootstrapped heads."""
        batch, rows = experience.steps, len(experience.ids)
        batch.update(self.learning_noise(rows))
        for key, noise in self.learning_noise(rows, for_target=True).items():
            batch[NEXT + key] = noise
        if self.params.num_output_head_copies > 1:
            batch["bootstrap_mask"] = self._bootstrap_masks[experience.ids % _MASK_PATTERNS]
        return batch, {}

    @functools.cached_property
    def _bootstrap_masks(self) -> Array:
        """Which copies learn from a transition. It follows from its id, and needs no storage."""
        shape = (_MASK_PATTERNS, self.params.num_output_head_copies)
        share = self.preset.exploration.bootstrapped_data_sharing_probability
        return np.asarray(np.random.default_rng(0).random(shape) < share, np.float32)


class DDQNAgent(DQNAgent):
    """Double DQN (van Hasselt et al., 2016, arXiv:1509.06461)."""

    def next_action_scores(self, batch: Transitions, target_outputs: NetworkOutputs) -> Tensor:
        """The online network picks the next action, and the target network only values it."""
        return self.network(batch.next_observations).q_copies
