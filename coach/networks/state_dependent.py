"""The policies of state-dependent exploration, gSDE (Raffin et al., 2021, arXiv:2005.05719).

The noise on an action is the last hidden layer times a matrix of Gaussian weights. So in any one
state the action is a Gaussian, which is all that losses and evaluation need. Only the exploration,
which keeps one matrix for many steps, needs the output `NOISE_SCALES`.
"""

from coach.backend import Tensor, Tensors, keras, tf
from coach.env_spec import NOISE_SCALES, EnvironmentSpec
from coach.networks.heads import Head
from coach.networks.layers import MLP, LayerFactory
from coach.networks.modules import PolicyNetwork, Tower
from coach.parameters import AgentParameters

MIN_VARIANCE = 1e-6
MAX_MEAN_BEFORE_TANH = 2.0


class LinearNoise(keras.layers.Layer):  # type: ignore[misc]
    """Has a learned std σᵢⱼ for the weight from each feature φᵢ to each of D values' noise."""

    def __init__(self, dimensions: int, initial_log_std: float) -> None:
        super().__init__(dtype="float32")
        self._dimensions = dimensions
        self._initial_log_std = initial_log_std

    def build(self, features_shape: tuple[int, int]) -> None:
        start = keras.initializers.Constant(self._initial_log_std)
        # It is a vector, since `l2_regularization` would pull a matrix's stds towards 1.
        self.log_stds = self.add_weight((features_shape[-1] * self._dimensions,), start)

    def call(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The noise's [B, D] std √(Σᵢ φᵢ² σᵢⱼ²), and the [B, F × D] products φᵢ σᵢⱼ."""
        stds = tf.reshape(tf.exp(self.log_stds), [-1, self._dimensions])
        variance = tf.square(features) @ tf.square(stds) + MIN_VARIANCE
        scales = tf.reshape(features[:, :, tf.newaxis] * stds, [-1, self.log_stds.shape[0]])
        return tf.sqrt(variance), scales


class StateDependentHead(Head):
    """The policy head of on-policy agents. The noise's size does not train the features."""

    output_name = "policy"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        self._sizes = (sum(env_spec.discrete_sizes), len(env_spec.is_bounded))
        self._squashed = [bounded and agent.squash_policy_mean for bounded in env_spec.is_bounded]
        self.parameters = make.output(sum(self._sizes), agent.policy_output_gain)
        self.noise = LinearNoise(len(env_spec.is_bounded), agent.initial_noise_log_std)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensors:
        """The network puts the policy before the scales, once it has applied the mask."""
        logits, mean = tf.split(self.parameters(features), self._sizes, axis=-1)
        if any(self._squashed):
            mean = tf.where(self._squashed, tf.tanh(mean), mean)
        std, scales = self.noise(tf.stop_gradient(features))
        return {"policy": tf.concat([logits, mean, std], axis=-1), NOISE_SCALES: scales}


class StateDependentMLP(MLP):
    """The head of SAC's actor. It gives the means, the stds and the noise's scales, in one row."""

    def __init__(self, dimensions: int, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(agent.head_layers, dimensions, agent.policy_output_gain, make)
        self.noise = LinearNoise(dimensions, agent.initial_noise_log_std)

    def call(self, x: Tensor) -> Tensor:
        *hidden_layers, output_layer = self.stack
        for layer in hidden_layers:
            x = layer(x)
        mean = tf.clip_by_value(output_layer(x), -MAX_MEAN_BEFORE_TANH, MAX_MEAN_BEFORE_TANH)
        return tf.concat([mean, *self.noise(x)], axis=-1)


class StateDependentPolicyNetwork(PolicyNetwork):
    """SAC's actor with a `StateDependentMLP`. In learning, each row gets noise of its own."""

    def __init__(self, tower: Tower, dimensions: int) -> None:
        super().__init__(tower, stochastic=True, squashes_mean=False)
        self._dimensions = dimensions

    def outputs(self, observations: Tensors) -> Tensors:
        row = self._run(observations, None, training=False)
        return {"policy": row[:, : 2 * self._dimensions], NOISE_SCALES: row}

    def _gaussian(self, observations: Tensors, training: bool) -> tuple[Tensor, Tensor]:
        row = self._run(observations, None, training)
        mean, std = tf.split(row[:, : 2 * self._dimensions], 2, axis=-1)
        return mean, tf.math.log(std)
