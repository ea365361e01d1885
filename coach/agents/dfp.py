"""Direct future prediction (Dosovitskiy and Koltun, 2017, arXiv:1611.01779)."""

import numpy as np

from coach.agents.from_replay import FromReplay
from coach.agents.value_optimization import ValueOptimizationAgent
from coach.backend import Tensors, tf
from coach.env_spec import MEASUREMENTS, Array, Arrays, input_key
from coach.losses.value import regression_loss
from coach.memories.replay import Replay


class DFPAgent(FromReplay, ValueOptimizationAgent):
    """Predicts how the measurements will have changed in 1, 2, 4 … steps, and acts for the goal.

    After a terminal state they stay as they were. What lies beyond a time limit, or has not been
    played yet, is not learned from.
    """

    heads = ("prediction",)
    horizon = 0
    uses_rewards = False

    def extras(self, replay: Replay, ids: Array) -> Arrays:
        agent, ring = self.preset.agent, replay.ring
        offsets = 2 ** np.arange(agent.num_predicted_steps_ahead)
        path = replay.walk(ids, int(offsets[-1]))
        moved = path[:, 1:] != path[:, :-1]
        terminated = np.cumsum(moved & (ring.read("discount", path[:, :-1]) == 0), axis=1) > 0
        reach = np.minimum(offsets, 1 + (~terminated).sum(axis=1, keepdims=True))  # a life's end
        rows = ids, np.take_along_axis(path, reach, axis=1)
        now, later = (ring.read(input_key(MEASUREMENTS), at).astype(np.float32) for at in rows)
        return self.learning_noise(len(ids)) | {
            "change": (later - now[:, np.newaxis]) / np.float32(agent.measurement_scale),
            "known": (moved | terminated)[:, offsets - 1].astype(np.float32),
        }

    def loss(self, batch: Tensors, outputs: Tensors) -> Tensors:
        predicted = tf.gather(outputs["prediction"], self.option_of(batch), batch_dims=1)
        huber = self.preset.agent.replace_mse_with_huber_loss
        each = batch["known"][..., tf.newaxis] * regression_loss(predicted, batch["change"], huber)
        losses = tf.reduce_sum(each, axis=(1, 2))
        return {"prediction": self.weighted(batch, losses, tf.sqrt(tf.stop_gradient(losses)))}
