"""Soft actor-critic for discrete actions (Christodoulou, 2019, arXiv:1910.07207)."""

import math

from coach.agents.off_policy.sac import SACAgent
from coach.agents.parts.action_transforms import IdentityTransform
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import MASK, EnvironmentSpec
from coach.errors import InputError
from coach.memories import Transitions
from coach.networks.discrete_actor_critic import DiscreteActorCriticNetwork
from coach.networks.modules import EmbeddedOnce


class DiscreteSACAgent(SACAgent):
    """SAC with sums over all actions in place of samples. `SAC` becomes this in a discrete space.

    A masked action has a probability of exactly 0, and so no share in any sum.
    """

    network: DiscreteActorCriticNetwork
    action_transform = IdentityTransform()

    def check_actions(self, env_spec: EnvironmentSpec) -> None:
        if env_spec.is_bounded:
            raise InputError(
                f"{type(self).__name__} sums over all actions, so they must be discrete, and this "
                "environment has continuous ones. Use ClippedPPO; or with no discrete part, SAC."
            )

    def make_network(self, seed: int) -> DiscreteActorCriticNetwork:
        return DiscreteActorCriticNetwork(self.preset, self.env_spec, seed, stochastic=True)

    def next_values(self, batch: Transitions) -> Tensor:
        """The soft value Σ π(a′ | s′) (min Q⁻(s′, a′) − α log π(a′ | s′))."""
        observations = batch.next_observations
        log_probs = self.network.actor.log_probs(observations)
        all_values = self.target.network.critics.all_values(observations)  # type: ignore[attr-defined]
        soft_values = tf.reduce_min(all_values, axis=1) - self.temperature * log_probs
        return tf.reduce_sum(tf.exp(log_probs) * soft_values, axis=-1)

    def actor_loss(self, batch: Transitions) -> tuple[Tensor, Tensors]:
        """The expected loss Σ π(a | s) (α log π(a | s) − min Q(s, a))."""
        observations = EmbeddedOnce(batch.observations)
        log_probs = self.network.actor.log_probs(observations, training=True)
        values = tf.reduce_min(self.network.critics.all_values(observations), axis=1)
        probabilities = tf.exp(log_probs)
        entropy = -tf.reduce_sum(probabilities * log_probs, axis=-1)
        loss = -self.temperature * entropy - tf.reduce_sum(probabilities * values, axis=-1)
        return loss, {"entropy": entropy, "temperature": self.temperature}

    def entropy_target(self, batch: Transitions) -> Tensor:
        """It never exceeds what the legal actions allow, or α would rise without end."""
        sizes, given = self.env_spec.discrete_sizes, self.params.target_entropy
        highest: Tensor = math.log(math.prod(sizes))
        if given is not None and not 0 <= given <= highest:
            raise InputError(
                f"agent.target_entropy is {given}, but the entropy of these discrete actions lies "
                f"between 0 and {highest:.3g}. Change it, or set it to None."
            )
        if MASK in batch:
            choices = tf.split(tf.cast(batch[MASK], tf.float32), sizes, axis=-1)
            counts = [tf.maximum(tf.reduce_sum(is_legal, axis=-1), 1) for is_legal in choices]
            highest = tf.add_n([tf.math.log(count) for count in counts])
        if given is None:
            return self.params.target_entropy_share * highest
        return tf.minimum(float(given), highest)
