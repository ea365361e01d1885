"""Heads: each turns features into one named output."""

import math
from collections.abc import Sequence
from typing import Any

from coach.backend import Tensor, tf
from coach.beta import LEAST_CONCENTRATION, beta_moments
from coach.env_spec import EnvironmentSpec
from coach.networks.layers import Composite, LayerFactory
from coach.parameters import AgentParameters

_WIDEST_STD = (1e-9, 1e9)


class Head(Composite):
    """The last layers of a network, which turn features into one named output.

    A subclass makes its layers in `__init__`, and defines `call(features, legal)`:

    - `features`: [B, F] from the middleware.
    - `legal`: the [B, options] action mask, or `None`. Coach masks a `'policy'` by itself.
    - It returns the [B, ...] output, or a dict of outputs.

    Args:
        env_spec: the environment's inputs and actions.
        agent: the preset's agent parameters.
        make: makes layers with the preset's activation, initialisation and seed.
    """

    output_name: str
    """The key of its output, and of its loss in what `Agent.loss` returns."""
    input_names: tuple[str, ...] = ()
    """Parts of the observation that it needs as they are. If there are any, `call` takes a third
    argument, `observations`: a dict of [B, ...] tensors under these names."""
    takes_noise = False
    """Whether `call` takes the `noise` of noisy layers."""
    tables: Sequence[Any] = ()
    """Variables that grow, which are saved beside the weights."""

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(dtype="float32")


class ValueHead(Head):
    """Gives [B] state values."""

    output_name = "value"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        self.value = make.output(1, agent.value_output_gain)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        return self.value(features)[:, 0]

    def rescale(self, factor: float) -> None:
        """Change the last layer so that every value is multiplied by `factor`."""
        for weight in self.value.weights:
            weight.assign(weight * factor)


class PolicyHead(Head):
    """Gives the [B, P] parameters of a `Distribution`, with a std that depends on the state."""

    output_name = "policy"
    std_from_features = True

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        dimensions = len(env_spec.is_bounded)
        self._is_beta = [bounded and env_spec.has_beta_policy for bounded in env_spec.is_bounded]
        stds = dimensions if self.std_from_features or any(self._is_beta) else 0
        self._sizes = (sum(env_spec.discrete_sizes), dimensions, stds)
        self.parameters = make.output(sum(self._sizes), agent.policy_output_gain)
        if not all(self._is_beta):  # some value has a Gaussian
            self._squashed = [
                bounded and agent.squash_policy_mean for bounded in env_spec.is_bounded
            ]
            self._std_bounds, self._initial_std = agent.policy_std_bounds, agent.initial_policy_std
            self._exponential = not self.std_from_features or agent.policy_std_is_exponential
            if not self.std_from_features:
                self.log_std = self.add_weight((dimensions,), "zeros")

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        logits, *raw = tf.split(self.parameters(features), self._sizes, axis=-1)
        if not self._sizes[1]:
            return logits
        if not any(self._is_beta):
            mean, std = self._gaussian(*raw)
        elif all(self._is_beta):
            mean, std = self._beta(*raw)
        else:
            pairs = zip(self._beta(*raw), self._gaussian(*raw), strict=True)
            mean, std = (tf.where(self._is_beta, *pair) for pair in pairs)
        return tf.concat([logits, mean, std], axis=-1)

    def _beta(self, raw_alpha: Tensor, raw_beta: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and std of Betas, from the layer's two outputs for each value."""
        alpha = LEAST_CONCENTRATION + tf.nn.softplus(raw_alpha)
        beta = LEAST_CONCENTRATION + tf.nn.softplus(raw_beta)
        mean, variance = beta_moments(alpha, beta)
        return mean, tf.sqrt(variance)

    def _gaussian(self, mean: Tensor, raw_std: Tensor) -> tuple[Tensor, Tensor]:
        """The same for Gaussians."""
        if not self.std_from_features:
            raw_std = tf.zeros_like(mean) + self.log_std
        if any(self._squashed):
            mean = tf.where(self._squashed, tf.tanh(mean), mean)
        return mean, self._std(raw_std)

    def _std(self, raw_std: Tensor) -> Tensor:
        """Map the layer's output to a std, such that 0 gives `initial_policy_std`."""
        initial, bounds = self._initial_std, self._std_bounds
        if self._exponential:
            low, high = map(math.log, bounds or _WIDEST_STD)
            return tf.exp(tf.clip_by_value(raw_std + math.log(initial), low, high))
        if bounds is None:
            return tf.nn.softplus(raw_std + math.log(math.expm1(initial))) + 1e-6
        low, high = bounds
        shift = math.log((initial - low) / (high - initial))
        return low + (high - low) * tf.sigmoid(raw_std + shift)


class PPOHead(PolicyHead):
    """A policy head whose Gaussians have a log std that is a weight, the same in every state."""

    std_from_features = False


class ActionHead(Head):
    """Gives [B, P]: the logits of every discrete part, then the continuous values themselves."""

    output_name = "policy"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        size = sum(env_spec.discrete_sizes) + len(env_spec.is_bounded)
        self.parameters = make.output(size, agent.policy_output_gain)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        return self.parameters(features)
