"""The block between the embedders and the heads."""

from typing import Any

from coach.backend import Tensor, keras, tf
from coach.networks.convolution import with_at_least_two_rows
from coach.networks.layers import Composite, LayerFactory, make_user_layer
from coach.parameters import AgentParameters, MiddlewareTypes

DENSE_UNITS = 512
_NORMALIZATIONS = {
    "layer": keras.layers.LayerNormalization,
    "batch": keras.layers.BatchNormalization,
}


def is_recurrent(agent: AgentParameters) -> bool:
    """Whether the preset's middleware ends in an LSTM."""
    if isinstance(agent.middleware_type, MiddlewareTypes):
        return agent.middleware_type == MiddlewareTypes.LSTM
    return agent.lstm_after_own_middleware


class DenseBlock(Composite):
    """A dense layer, perhaps normalised before its activation, perhaps added to its input."""

    def __init__(
        self, units: int, normalization: str | None, make: LayerFactory, *, residual: bool
    ) -> None:
        super().__init__(dtype=make.dtype)
        self.dense = make.layer(units)
        self.norm = _NORMALIZATIONS[normalization](dtype=make.dtype) if normalization else None
        self._activation = make.activation
        self._residual = residual

    def call(self, x: Tensor) -> Tensor:
        y = self.dense(x)
        if self.norm is not None:
            y = self.norm(y)
        y = self._activation(y)
        return x + y if self._residual else y


def _dense_layers(agent: AgentParameters, make: LayerFactory) -> list[Any]:
    sizes = [DENSE_UNITS] if agent.middleware_layers is None else agent.middleware_layers
    if not sizes or not (agent.middleware_normalization or agent.residual_middleware):
        return make.hidden(sizes)
    normalization = agent.middleware_normalization
    return [
        DenseBlock(units, normalization, make, residual=index > 0 and agent.residual_middleware)
        for index, units in enumerate(sizes)
    ]


class Middleware(Composite):
    """Dense layers, or the user's own layer; then perhaps an LSTM."""

    def __init__(
        self, agent: AgentParameters, make: LayerFactory, *, may_recur: bool = True
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        kind = agent.middleware_type
        self._is_users = not isinstance(kind, MiddlewareTypes)
        if isinstance(kind, MiddlewareTypes):
            self.stack = _dense_layers(agent, make)
        else:
            self.stack = [make_user_layer(kind, "agent.middleware_type", "middleware", agent)]
        self.state_size = 2 * agent.lstm_units if may_recur and is_recurrent(agent) else 0
        if self.state_size:
            self.cell = keras.layers.LSTMCell(
                agent.lstm_units,
                kernel_initializer=keras.initializers.GlorotUniform(make.next_seed()),
                recurrent_initializer=keras.initializers.Orthogonal(seed=make.next_seed()),
                dtype="float32",
            )
            make.budget.guard(self.cell)

    def call(self, x: Tensor, states: Tensor, first: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the [B, F] features for the heads, and the LSTM's state after each row.

        Args:
            x: [B, F] features.
            states: [B, state_size] the state before each row, as it was when acting.
            first: [B] where a sequence starts; until the next start, rows follow in time. Only
                the states of those rows are used. `None` makes each row a sequence of its own.
        """
        for layer in self.stack:
            x = with_at_least_two_rows(layer, x) if self._is_users else layer(x)
        x = tf.cast(x, tf.float32)
        if not self.state_size:
            return x, states
        states = self._advance(states, x) if first is None else self._unroll(states, x, first)
        return states[:, : self.state_size // 2], states

    def _advance(self, states: Tensor, x: Tensor) -> Tensor:
        """One step of the LSTM. A state is its output and its cell, side by side."""
        return tf.concat(self.cell(x, tf.split(states, 2, axis=-1))[1], axis=-1)

    def _unroll(self, states: Tensor, x: Tensor, first: Tensor) -> Tensor:
        """Pad the sequences to one length, run them side by side, and drop the padding again."""
        starts = tf.cast(tf.where(first)[:, 0], tf.int32)
        sequence = tf.cumsum(tf.cast(first, tf.int32)) - 1
        time = tf.range(tf.size(first)) - tf.gather(starts, sequence)
        places = tf.stack([time, sequence], axis=-1)
        padded = tf.scatter_nd(places, x, [tf.reduce_max(time) + 1, tf.size(starts), x.shape[-1]])
        return tf.gather_nd(tf.scan(self._advance, padded, tf.gather(states, starts)), places)
