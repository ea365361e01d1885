"""Variants of double DQN that also learn from the returns of finished episodes."""

from coach.agents.off_policy.dqn import DDQNAgent
from coach.backend import Tensor, tf
from coach.losses.temporal import action_gap
from coach.memories import Memory, MemoryContext, Transitions
from coach.memories.returns_buffer import ReturnsBuffer
from coach.parameters import MMC, PAL


class MixedMonteCarloAgent(DDQNAgent):
    """Mixes the episode's return into the target (Ostrovski et al., 2017, arXiv:1703.01310)."""

    params: MMC

    def make_memory(self, context: MemoryContext) -> Memory:
        return ReturnsBuffer(context, horizon=1, network=self.noiseless_outputs)

    def q_targets(self, batch: Transitions) -> Tensor:
        share = self.params.monte_carlo_mixing_rate
        return (1 - share) * self.td_targets(batch) + share * batch.returns[:, tf.newaxis]

    def td_targets(self, batch: Transitions) -> Tensor:
        """The [B, K] one-step targets that the returns are mixed with."""
        return super().q_targets(batch)


class PALAgent(MixedMonteCarloAgent):
    """Advantage learning widens the gap to the best action (Bellemare et al., 2016)."""

    params: PAL

    def td_targets(self, batch: Transitions) -> Tensor:
        actions = self.action_indices(batch)
        gaps = action_gap(self.target(batch.observations).q_copies, actions)
        if self.params.persistent_advantage_learning:  # the same action again, in the next state
            next_gaps = action_gap(self.target(batch.next_observations).q_copies, actions)
            has_next = batch.discounts[:, tf.newaxis] > 0
            gaps = tf.where(has_next, tf.minimum(gaps, next_gaps), gaps)
        return super().td_targets(batch) - self.params.pal_alpha * gaps
