"""The differentiable neural dictionary of neural episodic control (Pritzel et al., 2017)."""

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, EnvironmentSpec
from coach.errors import InputError
from coach.losses.temporal import kernel_mean
from coach.networks.layers import LayerFactory
from coach.networks.value_heads import OptionsHead
from coach.parameters import AgentParameters

MAX_DICTIONARIES = 64


class Dictionary:
    """One action's keys and values. It grows as it is written, and is searched exactly."""

    def __init__(self, width: int) -> None:
        self.keys = tf.Variable(tf.zeros((0, width)), shape=(None, width), trainable=False)
        self.values = tf.Variable(tf.zeros(0), shape=(None,), trainable=False)
        self.used = tf.Variable(tf.zeros(0, tf.int64), shape=(None,), trainable=False)
        """When each entry was last written, or a neighbour in learning."""

    def nearest(self, keys: Tensor, count: int) -> Tensor:
        """[B, K] the places of the nearest entries."""
        stored = tf.stop_gradient(self.keys)
        closeness = 2 * tf.matmul(tf.stop_gradient(keys), stored, transpose_b=True)
        closeness -= tf.einsum("nd,nd->n", stored, stored)
        return tf.math.top_k(closeness, tf.minimum(count, tf.shape(stored)[0]), sorted=False)[1]

    def write(
        self, keys: Array, values: Array, now: int, *, size: int, rate: float, threshold: float
    ) -> None:
        """A known key's value moves by `rate`. A new one is added, or replaces the least used."""
        count = len(self.values.numpy())
        room = max(0, min(len(keys), size - count))
        stored, worth, used = (
            np.concatenate([old, np.zeros((room, *old.shape[1:]), old.dtype)])
            for old in (self.keys.numpy(), self.values.numpy(), self.used.numpy())
        )
        norms = np.einsum("nd,nd->n", stored, stored)
        for key, value in zip(keys, values, strict=True):
            place = int(np.argmin(norms[:count] - 2 * (stored[:count] @ key))) if count else 0
            if count and np.linalg.norm(stored[place] - key) <= threshold:
                worth[place] += rate * (value - worth[place])
            else:
                place = count if count < size else int(used.argmin())
                count += count < size
                stored[place], worth[place], norms[place] = key, value, key @ key
            used[place] = now
        self.keys.assign(stored[:count])
        self.values.assign(worth[:count])
        self.used.assign(used[:count])


class DictionaryHead(OptionsHead):
    """Also gives `'key'`, the features by which it looks values up."""

    output_name = "episodic"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        if self.options.count > MAX_DICTIONARIES:
            raise InputError(
                f"NEC keeps a dictionary for each action, at most {MAX_DICTIONARIES}, and this "
                f"environment has {self.options.count}. Use DQN."
            )
        self.neighbours, self.delta = agent.number_of_knn, agent.l2_norm_added_delta

    def build(self, features_shape: tuple[int, int]) -> None:
        self.dictionaries = [Dictionary(features_shape[-1]) for _ in range(self.options.count)]
        self.tables = [
            table for each in self.dictionaries for table in (each.keys, each.values, each.used)
        ]

    def call(self, features: Tensor, legal: Tensor | None) -> Tensors:
        values = []
        for each in self.dictionaries:
            places = each.nearest(features, self.neighbours)
            found = tf.gather(each.keys, places), tf.gather(each.values, places)
            values.append(kernel_mean(features, *found, self.delta))
        return {"q": self.masked(tf.stack(values, axis=1), legal), "key": features}
