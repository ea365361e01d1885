"""Heads: each turns features into one named output."""

import math

from coach.backend import Tensor, keras, tf
from coach.networks.layers import LayerFactory
from coach.parameters import AgentParameters, OutputTypes
from coach.problem import Problem

FORBIDDEN_LOGIT = -1e9
"""Gives a probability of exactly 0 and, unlike -inf, 0 × log 0 = 0."""


class Head(keras.layers.Layer):  # type: ignore[misc]
    """A subclass makes its layers in `__init__`, and defines `call(features, legal)`."""

    output_name: str
    """The key of its output, and of the loss that `loss_weights` weighs."""

    def __init__(self, problem: Problem, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(dtype="float32")


class ValueHead(Head):
    """[B] the expected return."""

    output_name = "value"

    def __init__(self, problem: Problem, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(problem, agent, make)
        self.value = make.output(1)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        return self.value(features)[:, 0]


class PolicyHead(Head):
    """[B, P] the parameters of a `Distribution`."""

    output_name = "policy"

    def __init__(self, problem: Problem, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(problem, agent, make)
        self._sizes = (sum(problem.choices), len(problem.bounded), len(problem.bounded))
        self.parameters = make.output(sum(self._sizes), agent.policy_output_gain)
        if problem.bounded:
            self._squashed = [bounded and agent.squash_policy_mean for bounded in problem.bounded]
            self._std_bounds, self._initial_std = agent.policy_std_bounds, agent.initial_policy_std

    def call(self, features: Tensor, legal: Tensor | None) -> Tensor:
        logits, mean, spread = tf.split(self.parameters(features), self._sizes, axis=-1)
        if legal is not None:
            logits = tf.where(legal, logits, FORBIDDEN_LOGIT)
        if not self._sizes[1]:
            return logits
        if any(self._squashed):
            mean = tf.where(self._squashed, tf.tanh(mean), mean)
        return tf.concat([logits, mean, self._std(spread)], axis=-1)

    def _std(self, spread: Tensor) -> Tensor:
        """Shifted so that an output of 0 gives the initial std."""
        initial = self._initial_std
        if self._std_bounds is None:
            return tf.nn.softplus(spread + math.log(math.expm1(initial))) + 1e-6
        low, high = self._std_bounds
        return low + (high - low) * tf.sigmoid(
            spread + math.log((initial - low) / (high - initial))
        )


HEADS: dict[OutputTypes, type[Head]] = {OutputTypes.V: ValueHead, OutputTypes.Pi: PolicyHead}
