"""The Keras optimizer that a preset names: its update rule, and that rule's state."""

from typing import Any

from coach.backend import Tensor, keras, tf
from coach.errors import InputError
from coach.parameters import Preset


class FusedAdam(keras.optimizers.Adam):  # type: ignore[misc]
    """Keras's Adam, with one pass over each weight in place of ten."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=tf.pow(self.beta_1, step),
            beta2_power=tf.pow(self.beta_2, step),
            lr=tf.cast(learning_rate, tf.float32),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def make_keras_optimizer(preset: Preset) -> keras.optimizers.Optimizer:
    """A new optimizer of `agent.optimizer_type`."""
    kind, rate = preset.agent.optimizer_type, float(preset.learning_rate)
    if kind == "Adam":
        return FusedAdam(rate, epsilon=preset.agent.adam_epsilon)
    if kind == "RMSProp":
        return keras.optimizers.RMSprop(
            rate, rho=preset.agent.rmsprop_decay, epsilon=preset.agent.rmsprop_epsilon
        )
    if isinstance(kind, type) and issubclass(kind, keras.optimizers.Optimizer):
        return kind(learning_rate=rate)
    raise InputError(f"agent.optimizer_type is {kind!r}, which is no Keras optimizer class.")
