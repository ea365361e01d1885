"""The block between the embedders and the heads."""

from coach.backend import Tensor, keras, tf
from coach.networks.layers import Composite, LayerFactory, own_layer
from coach.parameters import AgentParameters, MiddlewareTypes

DENSE_UNITS = 512


def is_recurrent(agent: AgentParameters) -> bool:
    if isinstance(agent.middleware_type, MiddlewareTypes):
        return agent.middleware_type == MiddlewareTypes.LSTM
    return agent.lstm_after_own_middleware


class Middleware(Composite):
    """Dense layers, or the user's own layer; then perhaps an LSTM."""

    def __init__(self, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        kind = agent.middleware_type
        if isinstance(kind, MiddlewareTypes):
            specs = agent.middleware_layers
            self.stack = make.hidden([DENSE_UNITS] if specs is None else specs)
        else:
            self.stack = [own_layer(kind, "agent.middleware_type")]
        self.state_size = 2 * agent.lstm_units if is_recurrent(agent) else 0
        if self.state_size:
            self.cell = keras.layers.LSTMCell(
                agent.lstm_units,
                kernel_initializer=keras.initializers.GlorotUniform(make.next_seed()),
                recurrent_initializer=keras.initializers.Orthogonal(seed=make.next_seed()),
                dtype="float32",
            )

    def call(self, x: Tensor, states: Tensor, first: Tensor | None) -> tuple[Tensor, Tensor]:
        """Features, and the LSTM's state after each row.

        Args:
            x: [B, F] features.
            states: [B, state_size] the state before each row, as it was when acting.
            first: [B] where a sequence starts; until the next start, rows follow in time. Only
                the states of those rows are used. `None` makes each row a sequence of its own.
        """
        for layer in self.stack:
            x = layer(x)
        x = tf.cast(x, tf.float32)
        if not self.state_size:
            return x, states
        states = self._advance(states, x) if first is None else self._unroll(states, x, first)
        return states[:, : self.state_size // 2], states

    def _advance(self, states: Tensor, x: Tensor) -> Tensor:
        return tf.concat(self.cell(x, tf.split(states, 2, axis=-1))[1], axis=-1)

    def _unroll(self, states: Tensor, x: Tensor, first: Tensor) -> Tensor:
        """Pad the sequences to one length, run them side by side, and drop the padding again."""
        starts = tf.cast(tf.where(first)[:, 0], tf.int32)
        sequence = tf.cumsum(tf.cast(first, tf.int32)) - 1
        time = tf.range(tf.size(first)) - tf.gather(starts, sequence)
        places = tf.stack([time, sequence], axis=-1)
        padded = tf.scatter_nd(places, x, [tf.reduce_max(time) + 1, tf.size(starts), x.shape[-1]])
        return tf.gather_nd(tf.scan(self._advance, padded, tf.gather(states, starts)), places)
