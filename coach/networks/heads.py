"""Heads: each turns features into one named output."""

import math
from collections.abc import Sequence
from typing import Any

from coach.backend import Tensor, tf
from coach.env_spec import EnvironmentSpec
from coach.networks.layers import Composite, LayerFactory
from coach.parameters import AgentParameters

_WIDEST_STD = (1e-9, 1e9)


class Head(Composite):
    """A subclass makes its layers in `__init__`, and defines `call(features, legal)`."""

    output_name: str
    """The key of its output, and of the loss that `loss_weights` weighs. A head may also return
    a dict of outputs."""
    takes_noise = False
    tables: Sequence[Any] = ()

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(dtype="float32")


class ValueHead(Head):
    """[B] the expected return."""

    output_name = "value"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        self.value = make.output(1, agent.value_output_gain)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        return self.value(features)[:, 0]


class PolicyHead(Head):
    """[B, P] the parameters of a `Distribution`, with a std that depends on the state."""

    output_name = "policy"
    std_from_features = True

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        dimensions = len(env_spec.is_bounded)
        self._sizes = (
            sum(env_spec.discrete_sizes),
            dimensions,
            dimensions * self.std_from_features,
        )
        self.parameters = make.output(sum(self._sizes), agent.policy_output_gain)
        if dimensions:
            self._squashed = [
                bounded and agent.squash_policy_mean for bounded in env_spec.is_bounded
            ]
            self._std_bounds, self._initial_std = agent.policy_std_bounds, agent.initial_policy_std
            self._exponential = not self.std_from_features or agent.policy_std_is_exponential
            if not self.std_from_features:
                self.spread = self.add_weight((dimensions,), "zeros")

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        logits, mean, spread = tf.split(self.parameters(features), self._sizes, axis=-1)
        if not self._sizes[1]:
            return logits
        if not self.std_from_features:
            spread = tf.zeros_like(mean) + self.spread
        if any(self._squashed):
            mean = tf.where(self._squashed, tf.tanh(mean), mean)
        return tf.concat([logits, mean, self._std(spread)], axis=-1)

    def _std(self, spread: Tensor) -> Tensor:
        """Shifted so that an output of 0 gives the initial std."""
        initial, bounds = self._initial_std, self._std_bounds
        if self._exponential:
            low, high = map(math.log, bounds or _WIDEST_STD)
            return tf.exp(tf.clip_by_value(spread + math.log(initial), low, high))
        if bounds is None:
            return tf.nn.softplus(spread + math.log(math.expm1(initial))) + 1e-6
        low, high = bounds
        shift = math.log((initial - low) / (high - initial))
        return low + (high - low) * tf.sigmoid(spread + shift)


class PPOHead(PolicyHead):
    """The same, with a log std that is a weight of its own."""

    std_from_features = False


class ActionHead(Head):
    """[B, P] the logits of every choice, then the continuous values themselves."""

    output_name = "policy"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        size = sum(env_spec.discrete_sizes) + len(env_spec.is_bounded)
        self.parameters = make.output(size, agent.policy_output_gain)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        return self.parameters(features)
