"""The distribution over actions that a policy head describes."""

import math

from coach.backend import Tensor, tf
from coach.env_spec import EnvironmentSpec

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Distribution:
    """Independent parts: a categorical for each discrete choice, a Gaussian for each value.

    `parameters` is [B, P]: the logits of every choice, then the means, then the stds. It is one
    array so that the policy which acted can be stored, and compared with later ones.
    """

    def __init__(self, env_spec: EnvironmentSpec, parameters: Tensor) -> None:
        dimensions = len(env_spec.is_bounded)
        sizes = [*env_spec.discrete_sizes, dimensions, dimensions]
        *logits, mean, std = tf.split(parameters, sizes, axis=-1)
        self.mean = mean
        """[B, D] the means of the continuous values."""
        self.std = std
        """[B, D] their stds."""
        self._log_probs = [tf.nn.log_softmax(each) for each in logits]

    def log_prob(self, actions: Tensor) -> Tensor:
        """The [B] log-probabilities of [B, action_size] actions, as sampled and not clipped."""
        errors = (actions[:, len(self._log_probs) :] - self.mean) / self.std
        total = _sum(-0.5 * tf.square(errors) - tf.math.log(self.std) - _HALF_LOG_2PI)
        for column, log_probs in enumerate(self._log_probs):
            chosen = tf.one_hot(tf.cast(actions[:, column], tf.int32), log_probs.shape[-1])
            total += _sum(chosen * log_probs)
        return total

    def entropy(self) -> Tensor:
        """The [B] entropies, in nats."""
        total = _sum(tf.math.log(self.std) + _HALF_LOG_2PI + 0.5)
        for log_probs in self._log_probs:
            total -= _sum(tf.exp(log_probs) * log_probs)
        return total

    def kl(self, other: "Distribution") -> Tensor:
        """The [B] divergences KL(self ‖ other)."""
        spread = (tf.square(self.std) + tf.square(self.mean - other.mean)) / tf.square(other.std)
        total = _sum(tf.math.log(other.std / self.std) + 0.5 * spread - 0.5)
        for ours, theirs in zip(self._log_probs, other._log_probs, strict=True):
            total += _sum(tf.exp(ours) * (ours - theirs))
        return total


def _sum(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, axis=-1)
