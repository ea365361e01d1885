"""Truncated quantile critics (Kuznetsov et al., 2020, arXiv:2005.04269)."""

from coach.agents.off_policy.sac import SACAgent
from coach.backend import Tensor, Tensors, tf
from coach.losses.temporal import bellman_backup, quantile_loss
from coach.memories import Transitions
from coach.networks import NetworkOutputs
from coach.networks.quantile_critics import QuantileActorCriticNetwork
from coach.parameters import TQC


class TQCAgent(SACAgent):
    """SAC whose critics learn quantiles of the return, from a target without its highest ones.

    Dropping a few quantiles curbs overestimation more finely than the lower of two critics does.
    """

    params: TQC
    network: QuantileActorCriticNetwork

    def make_network(self, seed: int) -> QuantileActorCriticNetwork:
        return QuantileActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=True)

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:  # type: ignore[override]
        """The quantile Huber loss, averaged over all pairs of a quantile and a target."""
        quantiles = outputs["quantiles"]  # [B, C, Z]
        next_values = self.next_values(batch)[:, tf.newaxis]  # [B, 1, K], the same for each critic
        targets = bellman_backup(batch.rewards, batch.discounts, next_values)
        losses = tf.reduce_mean(quantile_loss(quantiles, targets), axis=1) / self.params.atoms
        errors = tf.abs(tf.reduce_mean(targets, axis=-1) - outputs.value)
        return {
            "value": batch.weights * losses,
            "td_error": tf.reduce_mean(errors, axis=1),
            "mean_q": tf.reduce_mean(outputs.value, axis=1),
        }

    def next_values(self, batch: Transitions) -> Tensor:
        """[B, K] the lowest of all the target critics' quantiles, each with the entropy bonus."""
        params, observations = self.params, batch.next_observations
        actions, log_probs = self.network.actor.sample(observations, batch.next_action_noise)
        quantiles = self.target.network.critics.quantiles(observations, actions)  # type: ignore[attr-defined]
        pooled = tf.reshape(quantiles, [-1, params.num_critics * params.atoms])
        kept = params.num_critics * (params.atoms - params.dropped_quantiles)
        return tf.sort(pooled, axis=-1)[:, :kept] - self.temperature * log_probs[:, tf.newaxis]

    def action_values(self, observations: Tensors, actions: Tensor) -> Tensor:
        """[B] the mean of all quantiles. The targets have already been truncated."""
        return tf.reduce_mean(self.network.critics(observations, actions), axis=-1)
