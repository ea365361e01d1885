"""The distribution over actions that a policy head describes."""

import math

from coach.backend import Tensor, tf
from coach.beta import beta_concentrations
from coach.env_spec import EnvironmentSpec

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_BETA_MARGIN = 1e-6
"""A Beta has no density on its bounds, so an action there counts as this far inside."""


class Distribution:
    """Independent parts: a categorical for each discrete choice, a Gaussian for each value.

    With `agent.policy_distribution = 'Beta'`, each bounded value has a Beta in place of that.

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
        self._is_beta = env_spec.is_bounded
        self._betas = None
        if env_spec.has_beta_policy:  # the other columns get a harmless one, which is not used
            self._betas = Betas(self._where_beta(mean, 0.0), self._where_beta(std, 0.5))

    def log_prob(self, actions: Tensor) -> Tensor:
        """The [B] log-probabilities of [B, action_size] actions, as sampled and not clipped."""
        values = actions[:, len(self._log_probs) :]
        errors = (values - self.mean) / self.std
        densities = -0.5 * tf.square(errors) - tf.math.log(self.std) - _HALF_LOG_2PI
        if self._betas:
            densities = self._where_beta(self._betas.log_prob(values), densities)
        total = _sum(densities)
        for column, log_probs in enumerate(self._log_probs):
            chosen = tf.one_hot(tf.cast(actions[:, column], tf.int32), log_probs.shape[-1])
            total += _sum(chosen * log_probs)
        return total

    def entropy(self) -> Tensor:
        """The [B] entropies, in nats."""
        entropies = tf.math.log(self.std) + _HALF_LOG_2PI + 0.5
        if self._betas:
            entropies = self._where_beta(self._betas.entropy(), entropies)
        total = _sum(entropies)
        for log_probs in self._log_probs:
            total -= _sum(tf.exp(log_probs) * log_probs)
        return total

    def kl(self, other: "Distribution") -> Tensor:
        """The [B] divergences KL(self ‖ other)."""
        spread = (tf.square(self.std) + tf.square(self.mean - other.mean)) / tf.square(other.std)
        divergences = tf.math.log(other.std / self.std) + 0.5 * spread - 0.5
        if self._betas and other._betas:
            divergences = self._where_beta(self._betas.kl(other._betas), divergences)
        total = _sum(divergences)
        for ours, theirs in zip(self._log_probs, other._log_probs, strict=True):
            total += _sum(tf.exp(ours) * (ours - theirs))
        return total

    def _where_beta(self, for_betas: Tensor, for_gaussians: Tensor) -> Tensor:
        return tf.where(self._is_beta, for_betas, for_gaussians)


class Betas:
    """[B, D] Beta distributions, stretched to the range from -1 to 1 (Chou et al., 2017).

    They compute in float64: with a small std, each result is a small difference of large numbers.
    α, β and their sum lie in one tensor, since XLA takes long to compile each gamma function.
    """

    def __init__(self, mean: Tensor, std: Tensor) -> None:
        alpha, beta = beta_concentrations(_double(mean), _double(std))
        self._concentrations = tf.stack([alpha, beta, alpha + beta], axis=-1)
        self._log_normalizer = _sum(tf.math.lgamma(self._concentrations) * [1, 1, -1])

    def log_prob(self, values: Tensor) -> Tensor:
        """The [B, D] log densities of [B, D] values."""
        x = tf.clip_by_value((_double(values) + 1) / 2, _BETA_MARGIN, 1 - _BETA_MARGIN)
        return _single(self._log_density(tf.math.log(tf.stack([x, 1 - x], axis=-1))))

    def entropy(self) -> Tensor:
        """The [B, D] entropies."""
        return _single(-self._log_density(self._expected_logs()))

    def kl(self, other: "Betas") -> Tensor:
        """The [B, D] divergences KL(self ‖ other)."""
        logs = self._expected_logs()
        return _single(self._log_density(logs) - other._log_density(logs))

    def _log_density(self, logs: Tensor) -> Tensor:
        """From [B, D, 2] log x and log(1 - x). It is linear, so their means give its mean."""
        unnormalized = _sum((self._concentrations[..., :2] - 1) * logs)
        return unnormalized - self._log_normalizer - math.log(2)  # the range is 2 wide

    def _expected_logs(self) -> Tensor:
        """The [B, D, 2] means of log x and log(1 - x), for x from 0 to 1."""
        digammas = tf.math.digamma(self._concentrations)
        return digammas[..., :2] - digammas[..., 2:]


def _sum(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, axis=-1)


def _double(x: Tensor) -> Tensor:
    return tf.cast(x, tf.float64)


def _single(x: Tensor) -> Tensor:
    return tf.cast(x, tf.float32)
