"""From what an exploration policy chose to the actions that are carried out and stored."""

from abc import ABC, abstractmethod

import numpy as np

from coach.backend import Tensor, tf
from coach.env_spec import Array


class ActionTransform(ABC):
    """One mapping in two forms: in NumPy for acting, and in TensorFlow for an exported policy."""

    @abstractmethod
    def __call__(self, chosen: Array) -> Array:
        """The [B, action_size] float32 actions for [B, ...] choices."""

    @abstractmethod
    def graph(self, chosen: Tensor) -> Tensor:
        """The same on tensors."""


class IdentityTransform(ActionTransform):
    """Leaves the choices as they are."""

    def __call__(self, chosen: Array) -> Array:
        return chosen

    def graph(self, chosen: Tensor) -> Tensor:
        return chosen


class ClipTransform(ActionTransform):
    """Clips continuous values to their bounds, so that a replay holds what the environment got."""

    def __call__(self, chosen: Array) -> Array:
        return chosen.clip(-1, 1)

    def graph(self, chosen: Tensor) -> Tensor:
        return tf.clip_by_value(chosen, -1, 1)


class TanhTransform(ActionTransform):
    """Squashes continuous values into their bounds."""

    def __call__(self, chosen: Array) -> Array:
        return np.asarray(np.tanh(chosen))

    def graph(self, chosen: Tensor) -> Tensor:
        return tf.tanh(chosen)


class LookupTransform(ActionTransform):
    """Turns one chosen index into a row of a [choices, action_size] table."""

    def __init__(self, table: Array) -> None:
        self._table = table

    def __call__(self, chosen: Array) -> Array:
        return self._table.take(chosen[:, 0].astype(int), axis=0)

    def graph(self, chosen: Tensor) -> Tensor:
        return tf.gather(self._table, tf.cast(chosen[:, 0], tf.int32))
