"""Policy, Q and value networks. Each names its inputs, and has its own training flag.

DDPG, TD3 and SAC are made of them, and `NetworkFactory` makes further ones for any agent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FIRST, NOISE
from coach.losses.policy import squashed_log_prob
from coach.networks.embedders import Embedders
from coach.networks.layers import MLP
from coach.networks.middleware import Middleware
from coach.networks.scaling import InputReader

LOG_STD_BOUNDS = (-20.0, 2.0)


class EmbeddedOnce(Tensors):
    """Observations that remember their features, for networks that share their embedders.

    Give one to several calls within a single loss, and the embedders run only once.
    """

    def __init__(self, observations: Tensors) -> None:
        super().__init__(observations)
        self.features: dict[tuple[int, bool], Any] = {}

    def repeated(self, count: int) -> "EmbeddedOnce":
        """Each row `count` times in turn, for the networks that have already embedded these."""

        def repeat(tensor: Tensor) -> Tensor:
            copies = tf.tile(tensor[:, tf.newaxis], [1, count, 1])
            return tf.reshape(copies, [-1, tensor.shape[1]])

        repeated = EmbeddedOnce({NOISE: repeat(self[NOISE])} if NOISE in self else {})
        repeated.features = tf.nest.map_structure(repeat, self.features)
        return repeated


@dataclass(frozen=True)
class Tower:
    """One path from the observation to an output: embedders, middleware and a head."""

    reader: InputReader
    embedders: Embedders
    middleware: Middleware
    head: MLP
    action_embedder: Any = None
    """A critic's. Its features join the observation's before the middleware, or after an LSTM,
    whose state may not depend on which action is being valued."""
    state_offset: int = 0
    """Where its LSTM's state starts, in the state of all the network's towers."""
    borrows_embedders: bool = False
    """Whether the embedders are another network's, which alone trains them."""

    @property
    def layers(self) -> list[Any]:
        """The layers that it trains."""
        layers = [self.middleware, self.head]
        if self.action_embedder is not None:
            layers.append(self.action_embedder)
        return layers if self.borrows_embedders else [self.embedders, *layers]

    def __call__(self, observations: EmbeddedOnce, actions: Tensor, training: bool) -> Tensor:
        if self.middleware.state_size:
            x, _ = self.unroll(observations, training)
            x = self._join_actions(x, actions, training)
        else:
            x = self._join_actions(self._embed(observations, training), actions, training)
            noise = observations.get(NOISE)
            x, _ = self.middleware(x, states=None, first=None, noise=noise, training=training)
        return self.head(x, training=training)

    def unroll(self, observations: EmbeddedOnce, training: bool) -> tuple[Tensor, Tensor]:
        """The output of its LSTM, and its state after each row."""
        key = (id(self.middleware), training)
        if key not in observations.features:
            start = self.state_offset
            states = self.reader.recurrent_state(observations)
            observations.features[key] = self.middleware(
                self._embed(observations, training),
                states=states[:, start : start + self.middleware.state_size],
                first=observations.get(FIRST),
                noise=observations.get(NOISE),
                training=training,
            )
        output, next_states = observations.features[key]
        return output, next_states

    def _embed(self, observations: EmbeddedOnce, training: bool) -> Tensor:
        training = training and not self.borrows_embedders
        key = (id(self.embedders), training)
        if key not in observations.features:
            parts = self.reader.scaled(observations, self.embedders.input_names)
            observations.features[key] = self.embedders(parts, training=training)
        return observations.features[key]

    def _join_actions(self, x: Tensor, actions: Tensor, training: bool) -> Tensor:
        if self.action_embedder is None:
            return x
        embedded = self.action_embedder(actions, training=training)
        return tf.concat([x, tf.cast(embedded, x.dtype)], axis=-1)


class Module:
    """A network made of towers. An optimizer can train it, and a target network can follow it."""

    make_copy: Callable[[], Self] | None = None
    """Makes another of the same shape. Only a network that stands alone has it."""

    def __init__(self, towers: Sequence[Tower]) -> None:
        self.towers = towers
        self.reader = towers[0].reader
        self.input_names = towers[0].embedders.input_names
        """The parts of the observation that it reads."""

    @property
    def trainable(self) -> bool:
        """Set it to `False` in the agent's `__init__`, to freeze the network."""
        return bool(self.trainable_weights)

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        for tower in self.towers:
            for layer in tower.layers:
                layer.trainable = trainable

    @property
    def trainable_weights(self) -> list[Any]:
        return self._collect("trainable_weights")

    @property
    def weights(self) -> list[Any]:
        return self._collect("weights")

    @property
    def variables(self) -> list[Any]:
        return self._collect("variables")

    @property
    def losses(self) -> list[Tensor]:
        """The penalties of its layers' regularisers."""
        return self._collect("losses")

    def _collect(self, attribute: str) -> list[Any]:
        layers = [*self.reader.scalers.values()]
        layers += [layer for tower in self.towers for layer in tower.layers]
        each_once = {id(layer): layer for layer in layers}.values()
        return [item for layer in each_once for item in getattr(layer, attribute)]

    def _run(self, observations: Tensors, actions: Tensor, training: bool) -> Tensor:
        """The outputs of all towers, side by side."""
        shared = _embedded_once(observations)
        return tf.concat([tower(shared, actions, training) for tower in self.towers], axis=-1)


def _embedded_once(observations: Tensors) -> EmbeddedOnce:
    return observations if isinstance(observations, EmbeddedOnce) else EmbeddedOnce(observations)


class ValueNetwork(Module):
    """V(s): numbers that depend on the observation alone."""

    def __call__(self, observations: Tensors, *, training: bool = False) -> Tensor:
        """[B] values; or [B, outputs], if it was made with more than one output."""
        values = self._run(observations, None, training)
        return values[:, 0] if values.shape[1] == 1 else values


class QNetwork(Module):
    """Q(s, a): one or more critics of an observation and an action."""

    def __call__(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        """[B, critics] each critic's value of [B, action_size] actions."""
        return self._run(observations, actions, training)

    def first(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        """[B] the first critic's values, without running the others."""
        return self.towers[0](_embedded_once(observations), actions, training)[:, 0]

    def minimum(self, observations: Tensors, actions: Tensor, *, training: bool = False) -> Tensor:
        """[B] the lowest of the critics' values."""
        return tf.reduce_min(self(observations, actions, training=training), axis=-1)

    def outputs(self, observations: Tensors, actions: Tensor, training: bool) -> Tensors:
        """Its entries in the outputs of the agent's network."""
        return {"value": self(observations, actions, training=training)}


class PolicyNetwork(Module):
    """An actor for continuous actions: deterministic, or a Gaussian through a tanh."""

    def __init__(self, tower: Tower, *, stochastic: bool, squashes_mean: bool) -> None:
        super().__init__([tower])
        self._stochastic = stochastic
        self._squashes_mean = squashes_mean

    def __call__(self, observations: Tensors, *, training: bool = False) -> Tensor:
        """[B, D] actions; or if it is stochastic, [B, 2D] their means and stds before the tanh."""
        if self._stochastic:
            mean, log_std = self._gaussian(observations, training)
            return tf.concat([mean, tf.exp(log_std)], axis=-1)
        mean = self._run(observations, None, training)
        return tf.tanh(mean) if self._squashes_mean else mean

    def sample(
        self, observations: Tensors, noise: Tensor, *, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Sample a stochastic policy, with gradients through the sample (reparameterisation).

        Args:
            noise: [B, D] standard normal numbers.

        Returns:
            [B, D] actions between -1 and 1, and their [B] log-probabilities.
        """
        mean, log_std = self._gaussian(observations, training)
        samples = mean + tf.exp(log_std) * noise
        return tf.tanh(samples), squashed_log_prob(samples, noise, log_std)

    def outputs(self, observations: Tensors) -> Tensors:
        """Its entries in the outputs of the agent's network."""
        return {"policy": self(observations)}

    def _gaussian(self, observations: Tensors, training: bool) -> tuple[Tensor, Tensor]:
        mean, log_std = tf.split(self._run(observations, None, training), 2, axis=-1)
        return mean, tf.clip_by_value(log_std, *LOG_STD_BOUNDS)
