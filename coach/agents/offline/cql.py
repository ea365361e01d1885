"""Conservative Q-learning (Kumar et al., 2020, arXiv:2006.04779), as CQL(H) on top of SAC."""

import math

import numpy as np

from coach.agents.off_policy.discrete_sac import DiscreteSACAgent
from coach.agents.off_policy.sac import SACAgent
from coach.backend import Tensor, Tensors, tf
from coach.learning.compiled_step import Metrics
from coach.losses.offline import conservative_penalty
from coach.losses.policy import squashed_log_prob
from coach.memories import Memory, MemoryContext, Transitions
from coach.memories.mixed_replay import offline_replay
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.networks.modules import EmbeddedOnce
from coach.parameters import CQL


class CQLAgent(SACAgent):
    """SAC, whose critics are penalised for valuing other actions above the dataset's.

    The targets have no entropy term. The actor and the temperature learn as in SAC.
    """

    params: CQL

    def make_memory(self, context: MemoryContext) -> Memory:
        return offline_replay(context)

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """Equation 4: the critics' regression, plus the weighted penalty."""
        terms = super().loss(batch, outputs)
        observations = EmbeddedOnce(batch.observations)
        logged_values = self.network.critics(observations, batch.actions)
        penalty = conservative_penalty(self.action_scores(batch, observations), logged_values)
        total = terms["value"] + batch.weights * self.params.conservative_weight * penalty
        return terms | {"value": total, "conservative_penalty": penalty}

    def next_values(self, batch: Transitions) -> Tensor:
        """[B] the lowest target critic's value of an action that the actor samples."""
        observations = batch.next_observations
        actions, _ = self.network.actor.sample(observations, batch.next_action_noise)
        return self.target.network.critics.minimum(observations, actions)

    def action_scores(self, batch: Transitions, observations: EmbeddedOnce) -> Tensor:
        """[B, critics, 3N] Q(s, a) less the log density of a, for sampled actions (appendix F).

        Args:
            observations: the batch's, which the critics have already embedded.
        """
        size = self.env_spec.action_size
        uniform = batch["uniform_actions"]
        proposals = [
            (uniform, tf.fill(tf.shape(uniform)[:2], -size * math.log(2))),
            self._sample_many(batch.observations, batch["policy_noise"]),
            self._sample_many(batch.next_observations, batch["next_policy_noise"]),
        ]
        actions = tf.concat([each for each, _ in proposals], axis=1)
        log_densities = tf.concat([each for _, each in proposals], axis=1)
        count = actions.shape[1]
        values = self.network.critics(observations.repeated(count), tf.reshape(actions, [-1, size]))
        values = tf.transpose(tf.reshape(values, [-1, count, values.shape[1]]), [0, 2, 1])
        return values - log_densities[:, tf.newaxis]

    def _sample_many(self, observations: Tensors, noise: Tensor) -> tuple[Tensor, Tensor]:
        """[B, N, D] actions of the policy and their [B, N] log densities, without gradients."""
        policy = tf.stop_gradient(self.network.actor(observations))
        means, stds = tf.split(policy[:, tf.newaxis], 2, axis=-1)
        samples = means + stds * noise
        return tf.tanh(samples), squashed_log_prob(samples, noise, tf.math.log(stds))

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:  # type: ignore[override]
        """Add what the penalty's actions are drawn from, each [B, N, D]."""
        batch, metrics = super().prepare(experience)
        shape = (len(batch.actions), self.params.conservative_samples, self.env_spec.action_size)
        draws = {
            "uniform_actions": 2 * self.random.random(shape, np.float32) - 1,
            "policy_noise": self.random.standard_normal(shape, np.float32),
            "next_policy_noise": self.random.standard_normal(shape, np.float32),
        }
        return batch | draws, metrics


class DiscreteCQLAgent(DiscreteSACAgent):
    """`CQL` becomes this in a discrete space. It sums over the legal actions, and samples none."""

    params: CQL

    def make_memory(self, context: MemoryContext) -> Memory:
        return offline_replay(context)

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """Equation 4, with the exact logsumexp over the actions that are not masked."""
        terms = super().loss(batch, outputs)
        critics, observations = self.network.critics, EmbeddedOnce(batch.observations)
        logged_values = critics(observations, batch.actions)
        penalty = conservative_penalty(critics.legal_values(observations), logged_values)
        total = terms["value"] + batch.weights * self.params.conservative_weight * penalty
        return terms | {"value": total, "conservative_penalty": penalty}

    def next_values(self, batch: Transitions) -> Tensor:
        """[B] Σ π(a′ | s′) min Q⁻(s′, a′)."""
        observations = batch.next_observations
        probabilities = tf.exp(self.network.actor.log_probs(observations))
        values = self.target.network.critics.all_values(observations)  # type: ignore[attr-defined]
        return tf.reduce_sum(probabilities * tf.reduce_min(values, axis=1), axis=-1)
