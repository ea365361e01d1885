"""Neural episodic control (Pritzel et al., 2017, arXiv:1703.01988)."""

import numpy as np

from coach.agents.monte_carlo import WithReturns
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays, EnvironmentSpec
from coach.losses.temporal import kernel_mean
from coach.losses.value import regression_loss
from coach.memories.replay import Replay
from coach.networks.dictionary import Dictionary
from coach.parameters import Preset

_KEYS_IN_ONE_CALL = 256


class NECAgent(WithReturns):
    """An action's value is the mean return of the most similar states in which it was taken.

    Each finished episode is written into the dictionaries. Replay trains the features by which
    states are similar, and moves the neighbours that it finds by plain gradient descent.
    """

    heads = ("episodic",)
    horizon = 0

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._writing = {
            "size": preset.agent.dnd_size,
            "rate": preset.agent.new_value_shift_coefficient,
            "threshold": preset.agent.DND_key_error_threshold,
        }

    def finish_episode(self, replay: Replay, ids: Array) -> None:
        super().finish_episode(replay, ids)
        ids = ids[:-1]
        chunks = np.array_split(ids, -(-len(ids) // _KEYS_IN_ONE_CALL))
        keys = np.concatenate([self.outputs_at(replay, chunk)["key"] for chunk in chunks])
        options = replay.ring.read("action", ids) @ self.options.strides
        returns = replay.ring.read("return", ids)
        for option in np.unique(options):
            own, dictionary = options == option, self.network.heads[0].dictionaries[int(option)]
            dictionary.write(keys[own], returns[own], self.steps, **self._writing)

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        now = {"now": np.full(len(ids), self.steps), "rate": np.full(len(ids), self.learner.rate)}
        return super().extras(replay, ids) | self.learning_noise(len(ids)) | now

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        options, values = self.option_of(batch), tf.zeros_like(batch["return"])
        for option, dictionary in enumerate(self.network.heads[0].dictionaries):
            rows = tf.where(options == option)
            own = {key: tf.gather_nd(batch[key], rows) for key in ("return", "now", "rate")}
            found = self._look_up(dictionary, tf.gather_nd(outputs["key"], rows), own)
            values = tf.tensor_scatter_nd_add(values, rows, found)
        losses = self._regression(values, batch)
        return {
            "episodic": self.weighted(batch, losses, values - batch["return"]),
            "mean_q": values,
        }

    def _regression(self, values: Tensor, batch: Tensors) -> Tensor:
        huber = self.preset.agent.replace_mse_with_huber_loss
        return regression_loss(values, batch["return"], huber)

    def _look_up(self, dictionary: Dictionary, keys: Tensor, batch: Tensors) -> Tensor:
        """The values of these keys. On the way, the entries that gave them learn."""
        head, tables = self.network.heads[0], (dictionary.keys, dictionary.values)
        places = dictionary.nearest(keys, head.neighbours)
        found = [tf.gather(table, places) for table in tables]
        with tf.GradientTape() as tape:
            tape.watch(found)
            values = kernel_mean(keys, found[0], found[1], head.delta)
            rates = tf.cast(batch["rate"], tf.float32) / self.preset.batch_size
            total = tf.reduce_sum(rates * self._regression(values, batch))
        for table, step in zip(tables, tape.gradient(total, found), strict=True):
            table.scatter_sub(tf.IndexedSlices(step, places))
        now = tf.broadcast_to(batch["now"][:, tf.newaxis], tf.shape(places))
        dictionary.used.scatter_update(tf.IndexedSlices(now, places))
        return values
