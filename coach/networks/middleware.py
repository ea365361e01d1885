"""The block between the embedders and the heads."""

from typing import Any, Literal

from coach.backend import Tensor, keras, tf
from coach.networks.convolution import with_at_least_two_rows
from coach.networks.layers import Composite, LayerFactory, make_user_layer
from coach.networks.noise import drop_features
from coach.networks.renormalization import BatchRenormalization
from coach.parameters import AgentParameters, MiddlewareTypes

Role = Literal["actor", "critic"] | None
"""Whose layers these are alone, if anyone's."""

DENSE_UNITS = 512
SIMBA_WIDENING = 4
_NORMALIZATIONS = {
    "layer": keras.layers.LayerNormalization,
    "batch": keras.layers.BatchNormalization,
}


def is_recurrent(agent: AgentParameters) -> bool:
    """Whether the preset's middleware ends in an LSTM."""
    if isinstance(agent.middleware_type, MiddlewareTypes):
        return agent.middleware_type == MiddlewareTypes.LSTM
    return agent.lstm_after_own_middleware


def own_layers(agent: AgentParameters, role: Role) -> list[int] | None:
    """The sizes that the preset gives the actor or the critic alone, or None."""
    if role == "actor":
        return agent.actor_layers
    if role == "critic":
        return agent.critic_layers
    return None


class DenseBlock(Composite):
    """A dense layer, then perhaps dropout and normalisation, then its activation.

    A `residual` one is added to its input.
    """

    def __init__(
        self,
        units: int,
        normalization: str | None,
        make: LayerFactory,
        *,
        residual: bool,
        has_dropout: bool,
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)  # the noise's seed needs float32
        self.dense = make.layer(units)
        self.norm = _NORMALIZATIONS[normalization](dtype=make.dtype) if normalization else None
        self._activation = make.activation
        self._residual = residual
        self._dropout_salt = make.next_seed() if has_dropout else None

    def call(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        y = self.dense(x)
        if self._dropout_salt is not None and noise is not None:
            y = tf.cast(drop_features(tf.cast(y, tf.float32), noise, self._dropout_salt), y.dtype)
        if self.norm is not None:
            y = self.norm(y)
        y = self._activation(y)
        return tf.cast(x, y.dtype) + y if self._residual else y


class SimbaBlock(Composite):
    """x + linear(wide(layer_norm(x))) (Lee et al., 2025, arXiv:2410.09754)."""

    def __init__(self, units: int, make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype)
        self.norm = keras.layers.LayerNormalization(dtype=make.dtype)
        self.wide, self.linear = make.hidden([SIMBA_WIDENING * units, units], activate_last=False)

    def call(self, x: Tensor) -> Tensor:
        return x + self.linear(self.wide(self.norm(x)))


def _dense_layers(
    agent: AgentParameters, make: LayerFactory, role: Role, may_drop: bool
) -> list[Any]:
    sizes = own_layers(agent, role)
    if sizes is None:
        sizes = [DENSE_UNITS] if agent.middleware_layers is None else agent.middleware_layers
    if not sizes:
        return []
    if agent.simba_blocks:
        entry = make.layer(sizes[0], gain=1.0)
        blocks = [SimbaBlock(units, make) for units in sizes]
        return [entry, *blocks, keras.layers.LayerNormalization(dtype=make.dtype)]

    normalization = agent.critic_normalization if role == "critic" else None
    normalization = normalization or agent.middleware_normalization
    has_dropout = may_drop and agent.critic_dropout > 0
    if not (normalization or agent.residual_middleware or has_dropout):
        return make.hidden(sizes)

    renormalizes = normalization == "renorm"
    within_block = None if renormalizes else normalization
    layers = [BatchRenormalization(agent.renormalization_warmup)] if renormalizes else []
    for index, units in enumerate(sizes):
        residual = index > 0 and agent.residual_middleware
        block = DenseBlock(units, within_block, make, residual=residual, has_dropout=has_dropout)
        layers.append(block)
        if renormalizes:
            layers.append(BatchRenormalization(agent.renormalization_warmup))
    return layers


class Middleware(Composite):
    """Dense layers, or the user's own layer; then perhaps an LSTM.

    Args:
        role: the actor or the critic, if it serves that one alone.
        may_drop: whether `agent.critic_dropout` applies to it.
    """

    def __init__(
        self,
        agent: AgentParameters,
        make: LayerFactory,
        role: Role = None,
        *,
        may_recur: bool = True,
        may_drop: bool = False,
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        kind = agent.middleware_type
        self._is_users = not isinstance(kind, MiddlewareTypes)
        if isinstance(kind, MiddlewareTypes):
            self.stack = _dense_layers(agent, make, role, may_drop)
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

    def call(
        self, x: Tensor, states: Tensor, first: Tensor | None, noise: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the [B, F] features for the heads, and the LSTM's state after each row.

        Args:
            x: [B, F] features.
            states: [B, state_size] the state before each row, as it was when acting.
            first: [B] where a sequence starts; until the next start, rows follow in time. Only
                the states of those rows are used. `None` makes each row a sequence of its own.
            noise: the network's `NOISE` input. Without it there is no dropout.
        """
        for layer in self.stack:
            if self._is_users:
                x = with_at_least_two_rows(layer, x)
            elif isinstance(layer, DenseBlock):
                x = layer(x, noise=noise)
            else:
                x = layer(x)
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
