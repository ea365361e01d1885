"""The differentiable neural dictionary of neural episodic control (Pritzel et al., 2017)."""

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, EnvironmentSpec
from coach.errors import InputError
from coach.losses.temporal import kernel_mean
from coach.networks.layers import LayerFactory
from coach.networks.value_heads import ActionValueHead
from coach.parameters import AgentParameters

MAX_DICTIONARIES = 64


class Dictionary:
    """One action's keys and values. It grows as it is written, and is searched exactly."""

    def __init__(self, width: int) -> None:
        self.keys = tf.Variable(tf.zeros((0, width)), shape=(None, width), trainable=False)
        self.values = tf.Variable(tf.zeros(0), shape=(None,), trainable=False)
        self.last_used = tf.Variable(tf.zeros(0, tf.int64), shape=(None,), trainable=False)
        """When each entry was last written, or a neighbour in learning."""

    def nearest(self, keys: Tensor, count: int) -> Tensor:
        """The [B, K] indices of the entries nearest to [B, D] keys: `count`, or all there are."""
        stored = tf.stop_gradient(self.keys)
        closeness = 2 * tf.matmul(tf.stop_gradient(keys), stored, transpose_b=True)
        closeness -= tf.einsum("nd,nd->n", stored, stored)
        return tf.math.top_k(closeness, tf.minimum(count, tf.shape(stored)[0]), sorted=False)[1]

    def write(
        self, keys: Array, values: Array, now: int, *, size: int, rate: float, threshold: float
    ) -> None:
        """Store [N, D] keys with their [N] values, at the step `now`.

        The value of a key within `threshold` of a known one moves that entry by `rate`. Any other
        key is added; or with `size` entries, it replaces the least recently used.
        """
        count = len(self.values.numpy())
        room = max(0, min(len(keys), size - count))
        stored_keys, stored_values, used = (
            np.concatenate([old, np.zeros((room, *old.shape[1:]), old.dtype)])
            for old in (self.keys.numpy(), self.values.numpy(), self.last_used.numpy())
        )
        norms = np.einsum("nd,nd->n", stored_keys, stored_keys)
        for key, value in zip(keys, values, strict=True):
            place = int(np.argmin(norms[:count] - 2 * (stored_keys[:count] @ key))) if count else 0
            if count and np.linalg.norm(stored_keys[place] - key) <= threshold:
                stored_values[place] += rate * (value - stored_values[place])
            else:
                if count < size:
                    place = count
                    count += 1
                else:
                    place = int(used.argmin())
                stored_keys[place], stored_values[place], norms[place] = key, value, key @ key
            used[place] = now
        self.keys.assign(stored_keys[:count])
        self.values.assign(stored_values[:count])
        self.last_used.assign(used[:count])


class DictionaryHead(ActionValueHead):
    """NEC's head. Beside `'q'` it gives `'key'`, the features by which it looks values up."""

    output_name = "episodic"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        if self.joint_actions.count > MAX_DICTIONARIES:
            raise InputError(
                f"NEC keeps a dictionary for each action, at most {MAX_DICTIONARIES}, and this "
                f"environment has {self.joint_actions.count}. Use DQN."
            )
        self.neighbours, self.delta = agent.number_of_knn, agent.l2_norm_added_delta

    def build(self, features_shape: tuple[int, int]) -> None:
        self.dictionaries = [
            Dictionary(features_shape[-1]) for _ in range(self.joint_actions.count)
        ]
        self.tables = [
            table
            for each in self.dictionaries
            for table in (each.keys, each.values, each.last_used)
        ]

    def call(self, features: Tensor, legal: Tensor | None) -> Tensors:
        values = []
        for each in self.dictionaries:
            places = each.nearest(features, self.neighbours)
            found = tf.gather(each.keys, places), tf.gather(each.values, places)
            values.append(kernel_mean(features, *found, self.delta))
        return {"q": self.masked(tf.stack(values, axis=1), legal), "key": features}
