"""Neural episodic control (Pritzel et al., 2017, arXiv:1703.01988)."""

import numpy as np

from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, EnvironmentSpec
from coach.learning.compiled_step import Metrics
from coach.losses.temporal import kernel_mean
from coach.losses.value import regression_loss
from coach.memories import MemoryContext, Transitions
from coach.memories.returns_buffer import ReturnsBuffer
from coach.memories.rollout_buffers import ceil_divide
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.networks.dictionary import Dictionary, DictionaryHead
from coach.parameters import NEC, Preset

_KEYS_PER_FORWARD_PASS = 256


class NECAgent(DiscreteValueAgent):
    """An action's value is the mean return of the most similar states in which it was taken.

    Each finished episode is written into the actions' dictionaries. Replay trains the keys by which
    states are similar, and moves the neighbours that it finds by plain gradient descent.
    """

    params: NEC
    memory: ReturnsBuffer
    heads = ("episodic",)

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        self._head: DictionaryHead = self.network.heads[0]
        self._size = self.params.dnd_size
        self._write_rate = self.params.new_value_shift_coefficient
        self._threshold = self.params.DND_key_error_threshold

    def make_memory(self, context: MemoryContext) -> ReturnsBuffer:
        return ReturnsBuffer(
            context, horizon=0, network=self.noiseless_outputs, on_episode=self.write_episode
        )

    def write_episode(self, ids: Array, returns: Array) -> None:
        """Put each step's key and return into the dictionary of its action (equation 4)."""
        storage = self.memory.storage
        chunks = np.array_split(ids, ceil_divide(len(ids), _KEYS_PER_FORWARD_PASS))
        keys = np.concatenate([self.noiseless_outputs(storage.inputs(c))["key"] for c in chunks])
        actions = storage.ring.read("action", ids) @ self.joint_actions.strides
        for action in np.unique(actions):
            rows = actions == action
            self._head.dictionaries[int(action)].write(
                keys[rows],
                returns[rows],
                now=self.steps,
                size=self._size,
                rate=self._write_rate,
                threshold=self._threshold,
            )

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:
        rows = len(experience.ids)
        now = {"now": np.full(rows, self.steps), "rate": np.full(rows, self.learner.rate)}
        return experience.steps | now | self.learning_noise(rows), {}

    def train_step(self, batch: Transitions) -> Tensors:
        """One gradient step for the network, and one for the entries that its lookups found."""
        metrics = self.main_optimizer.minimize(self.main_loss, batch)
        keys, neighbours = metrics.pop("key", None), metrics.pop("neighbours", None)
        if neighbours is not None:
            batch = batch | {"key": keys, "neighbours": neighbours}
            for action, dictionary in enumerate(self._head.dictionaries):
                rows = tf.where(self.action_indices(batch) == action)
                self._move_neighbours(dictionary, batch, rows)
        return metrics

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        """The regression of each looked-up value on its return, and what the lookups found."""
        head, actions = self._head, self.action_indices(batch)
        values = tf.zeros_like(batch.returns)
        neighbours = tf.zeros((tf.size(values), head.neighbours), tf.int32)
        for action, dictionary in enumerate(head.dictionaries):
            rows = tf.where(actions == action)
            keys = tf.gather_nd(outputs["key"], rows)
            found = dictionary.nearest(keys, head.neighbours)
            entries = tf.gather(dictionary.keys, found), tf.gather(dictionary.values, found)
            values = tf.tensor_scatter_nd_add(values, rows, kernel_mean(keys, *entries, head.delta))
            padded = tf.pad(found, [[0, 0], [0, head.neighbours - tf.shape(found)[1]]])
            neighbours = tf.tensor_scatter_nd_add(neighbours, rows, padded)
        losses = regression_loss(values, batch.returns, self.params.replace_mse_with_huber_loss)
        return {
            "episodic": batch.weights * losses,
            "td_error": values - batch.returns,
            "mean_q": values,
            "key": outputs["key"],
            "neighbours": neighbours,
        }

    def _move_neighbours(self, dictionary: Dictionary, batch: Transitions, rows: Tensor) -> None:
        """Descend the same loss in the keys and values of the entries that these rows found."""
        keys, returns, neighbours, rates, now = (
            tf.gather_nd(batch[name], rows)
            for name in ("key", "return", "neighbours", "rate", "now")
        )
        neighbours = neighbours[:, : tf.size(dictionary.values)]  # a young one has fewer
        tables = dictionary.keys, dictionary.values
        entries = [tf.gather(table, neighbours) for table in tables]
        with tf.GradientTape() as tape:
            tape.watch(entries)
            values = kernel_mean(keys, entries[0], entries[1], self._head.delta)
            losses = regression_loss(values, returns, self.params.replace_mse_with_huber_loss)
            total = tf.reduce_sum(tf.cast(rates, tf.float32) / self.preset.batch_size * losses)
        for table, step in zip(tables, tape.gradient(total, entries), strict=True):
            table.scatter_sub(tf.IndexedSlices(step, neighbours))
        times = tf.broadcast_to(now[:, tf.newaxis], tf.shape(neighbours))
        dictionary.last_used.scatter_update(tf.IndexedSlices(times, neighbours))
