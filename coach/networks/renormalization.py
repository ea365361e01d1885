"""Batch renormalisation (Ioffe, 2017, arXiv:1702.03275)."""

from coach.backend import Tensor, keras, tf

MOMENTUM = 0.01
"""The share of each batch in the running moments."""
EPSILON = 1e-3
MAX_RATIO = 3.0
MAX_SHIFT = 5.0


class BatchRenormalization(keras.layers.Layer):  # type: ignore[misc]
    """Batch normalisation whose output in training is, within limits, that of inference.

    Gradients still flow through the batch's own moments.

    Args:
        warmup: for so many training calls it is plain batch normalisation.
    """

    def __init__(self, warmup: int) -> None:
        super().__init__(dtype="float32")
        self._warmup = warmup

    def build(self, x_shape: tuple[int, int]) -> None:
        shape = (x_shape[-1],)
        self.scale = self.add_weight(shape, "ones")
        self.bias = self.add_weight(shape, "zeros")
        self.running_mean = self.add_weight(shape, "zeros", trainable=False)
        self.running_variance = self.add_weight(shape, "ones", trainable=False)
        self.updates = self.add_weight((), "zeros", "int64", trainable=False)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        running_std = tf.sqrt(self.running_variance + EPSILON)
        if not (training and self.trainable):
            return (x - self.running_mean) * (self.scale / running_std) + self.bias

        mean, variance = tf.nn.moments(x, axes=[0])
        std = tf.sqrt(variance + EPSILON)
        ratio = tf.clip_by_value(std / running_std, 1 / MAX_RATIO, MAX_RATIO)
        shift = tf.clip_by_value((mean - self.running_mean) / running_std, -MAX_SHIFT, MAX_SHIFT)
        is_warm = self.updates >= self._warmup
        ratio = tf.stop_gradient(tf.where(is_warm, ratio, 1.0))
        shift = tf.stop_gradient(tf.where(is_warm, shift, 0.0))

        self.running_mean.assign_add(MOMENTUM * (mean - self.running_mean))
        self.running_variance.assign_add(MOMENTUM * (variance - self.running_variance))
        self.updates.assign_add(1)
        return (x - mean) * (self.scale * ratio / std) + (self.scale * shift + self.bias)
