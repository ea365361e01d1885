"""Direct future prediction (Dosovitskiy and Koltun, 2017, arXiv:1611.01779)."""

import numpy as np

from coach.agents.value_optimization import DiscreteValueAgent
from coach.backend import Tensors, tf
from coach.env_spec import MEASUREMENTS, input_key
from coach.learning.compiled_step import Metrics
from coach.losses.value import regression_loss
from coach.memories import Memory, MemoryContext, ReplayBuffer, Transitions
from coach.memories.sequences import ReplaySample
from coach.networks import NetworkOutputs
from coach.parameters import DFP


class DFPAgent(DiscreteValueAgent):
    """Predicts how the measurements will have changed in 1, 2, 4 … steps, and acts for the goal.

    After a terminal state they stay as they were. What lies beyond a time limit, or has not been
    played yet, is not learned from.
    """

    params: DFP
    heads = ("prediction",)
    uses_rewards = False

    def make_memory(self, context: MemoryContext) -> Memory:
        return ReplayBuffer(context, horizon=0)

    def prepare(self, experience: ReplaySample) -> tuple[Transitions, Metrics]:
        """Add the [B, T, M] `'change'` of the measurements, and [B, T] whether it is `'known'`."""
        storage, ids = experience.storage, experience.ids
        offsets = 2 ** np.arange(self.params.num_predicted_steps_ahead)
        path = storage.walk(ids, int(offsets[-1]))
        is_step = path[:, 1:] != path[:, :-1]
        is_terminal = is_step & (storage.ring.read("discount", path[:, :-1]) == 0)
        has_terminated = np.cumsum(is_terminal, axis=1) > 0
        # A lost life is terminal too, although the path goes on.
        steps_to_terminal = 1 + (~has_terminated).sum(axis=1, keepdims=True)
        later_ids = np.take_along_axis(path, np.minimum(offsets, steps_to_terminal), axis=1)

        now = storage.ring.read(input_key(MEASUREMENTS), ids).astype(np.float32)
        later = storage.ring.read(input_key(MEASUREMENTS), later_ids).astype(np.float32)
        targets = {
            "change": (later - now[:, np.newaxis]) / np.float32(self.params.measurement_scale),
            "known": (is_step | has_terminated)[:, offsets - 1].astype(np.float32),
        }
        return experience.steps | targets | self.learning_noise(len(ids)), {}

    def loss(self, batch: Transitions, outputs: NetworkOutputs) -> Tensors:
        """Equation 3: the squared error of the prediction for the action that was taken."""
        predicted = tf.gather(outputs["prediction"], self.action_indices(batch), batch_dims=1)
        errors = regression_loss(
            predicted, batch["change"], self.params.replace_mse_with_huber_loss
        )
        losses = tf.reduce_sum(batch["known"][..., tf.newaxis] * errors, axis=(1, 2))
        return {"prediction": batch.weights * losses, "td_error": tf.sqrt(tf.stop_gradient(losses))}
