"""CrossQ (Bhatt et al., 2024, arXiv:1902.05605)."""

from coach.agents.off_policy.sac import SACAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FIRST
from coach.losses.value import critic_losses
from coach.memories import Transitions
from coach.parameters import CrossQ


class CrossQAgent(SACAgent):
    """SAC without a target network, whose networks have batch renormalisation.

    The critics value a transition's start and its end in one batch, so that both are normalised by
    the same statistics. `critic_loss` does that, in place of SAC's `loss` and `next_values`.
    """

    params: CrossQ
    has_target = False

    def train_step(self, batch: Transitions) -> Tensors:
        """Update the critics; and in every `policy_delay`-th update, the actor and temperature."""
        critic_metrics = self.critic_optimizer.minimize(self.critic_loss, batch)
        actor_metrics = self.learner.every(self.params.policy_delay, lambda: self.actor_step(batch))
        return critic_metrics | actor_metrics

    def critic_loss(self, batch: Transitions) -> tuple[Tensors, Tensors]:
        """SAC's loss, with the next values from the same forward pass, without a gradient."""
        next_actions, next_log_probs = self.network.actor.sample(
            batch.next_observations, batch.next_action_noise
        )
        actions = tf.concat([batch.actions, tf.stop_gradient(next_actions)], axis=0)
        both_values = self.network.critics(_starts_and_ends(batch), actions, training=True)
        values, next_values = tf.split(both_values, 2)

        soft_values = tf.reduce_min(next_values, axis=-1) - self.temperature * next_log_probs
        targets = batch.rewards + batch.discounts * soft_values
        losses, errors = critic_losses(values, targets, self.params.replace_mse_with_huber_loss)
        return {"value": batch.weights * 0.5 * losses}, {"td_error": errors, "mean_q": values[:, 0]}


def _starts_and_ends(batch: Transitions) -> dict[str, Tensor]:
    """The network's inputs in 2B rows: the observations, and then the next observations."""
    starts, ends = batch.observations, batch.next_observations
    if FIRST in starts:  # each end has its own recurrent state, and so is a sequence by itself
        ends[FIRST] = tf.ones_like(starts[FIRST])
    return {key: tf.concat([starts[key], ends[key]], axis=0) for key in starts}
