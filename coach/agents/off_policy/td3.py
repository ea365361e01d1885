"""Twin delayed DDPG (Fujimoto et al., 2018, arXiv:1802.09477)."""

import numpy as np

from coach.agents.off_policy.ddpg import DDPGAgent
from coach.backend import Tensor, Tensors, tf
from coach.learning.compiled_step import Metrics
from coach.memories import Transitions
from coach.memories.sequences import ReplaySample
from coach.networks.modules import EmbeddedOnce


class TD3Agent(DDPGAgent):
    """DDPG with three remedies for a critic that overestimates.

    1. Clipped double Q-learning: of two critics, the lower gives the target.
    2. Delayed policy updates: the actor learns less often than the critics.
    3. Target policy smoothing: the target's action gets noise.
    """

    def train_step(self, batch: Transitions) -> Tensors:
        """Algorithm 1: update the critics; and in every `policy_delay`-th update, the actor."""
        critic_metrics = self.critic_optimizer.minimize(self.main_loss, batch)
        actor_metrics = self.learner.every(
            self.params.policy_delay, lambda: self.actor_optimizer.minimize(self.actor_loss, batch)
        )
        self.target.update()
        return critic_metrics | actor_metrics

    def next_values(self, batch: Transitions) -> Tensor:
        """[B] the lowest of the target critics' values, for a noisy next action (equation 14)."""
        target = self.target.network
        next_observations = EmbeddedOnce(batch.next_observations)
        next_actions = target.actor(next_observations) + batch.next_action_noise
        return target.critics.minimum(next_observations, tf.clip_by_value(next_actions, -1, 1))

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:  # type: ignore[override]
        """Add the smoothing noise: a Gaussian, clipped."""
        batch, metrics = super().prepare(experience)
        shape = batch.actions.shape
        noise = np.zeros(shape, np.float32)
        if self.params.target_policy_noise:
            limit = self.params.target_policy_noise_clip
            noise = self.params.target_policy_noise * self.random.standard_normal(shape, np.float32)
            noise = noise.clip(-limit, limit)
        return batch | {"next/action_noise": noise}, metrics
