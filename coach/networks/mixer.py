"""QMIX's mixing network (Rashid et al., 2018, arXiv:1803.11485, figure 2a)."""

from typing import Any

import numpy as np

from coach.backend import Tensor, keras, tf
from coach.env_spec import Array
from coach.networks.layers import Composite
from coach.networks.scaling import Normalizer


class Mixer(Composite):
    """Q_team = ELU(q |W₁(s)| + b₁(s)) |W₂(s)| + V(s), where q is the row of the agents' values.

    Hypernetworks make its weights from the state s. Their absolute values keep it monotonic in q.

    Args:
        units: those of the mixing layer, and of the hidden layer of V.
        hypernetwork_units: those of the hidden layers that give W₁ and W₂.
        normalizes: standardise the state by the moments that `observe` gathers.
    """

    def __init__(
        self,
        agents: int,
        state_size: int,
        units: int,
        hypernetwork_units: int,
        normalizes: bool,
        seed: int,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        seeds = np.random.default_rng(seed)

        def dense(size: int, activation: str | None = None) -> Any:
            own_seed = int(seeds.integers(2**31 - 1))
            # As small as PyTorch's default, with which the paper's results were made.
            initializer = keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform", own_seed)
            return keras.layers.Dense(size, activation, kernel_initializer=initializer)

        self._shape = (-1, agents, units)
        self.normalizer = Normalizer((state_size,)) if normalizes else None
        self.first_weights = [dense(hypernetwork_units, "relu"), dense(agents * units)]
        self.first_bias = dense(units)
        self.second_weights = [dense(hypernetwork_units, "relu"), dense(units)]
        self.state_value = [dense(units, "relu"), dense(1)]
        self(tf.zeros((1, agents)), tf.zeros((1, state_size)))

    def call(self, values: Tensor, states: Tensor) -> Tensor:
        """The team's [B] values, from its agents' [B, K] values in [B, S] states."""
        if self.normalizer is not None:
            states = self.normalizer(states)
        first = tf.reshape(tf.abs(_run(self.first_weights, states)), self._shape)
        second = tf.abs(_run(self.second_weights, states))
        weighted = tf.reduce_sum(values[..., tf.newaxis] * first, axis=1)
        hidden = tf.nn.elu(weighted + self.first_bias(states))
        return tf.reduce_sum(hidden * second, axis=1) + _run(self.state_value, states)[:, 0]

    def observe(self, states: Array) -> None:
        """Add states to the running statistics, if it has any."""
        if self.normalizer is not None:
            self.normalizer.observe(states)


def _run(layers: list[Any], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x
