"""Heads that value actions."""

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import FORBIDDEN, MEASUREMENTS, EnvironmentSpec
from coach.errors import InputError
from coach.joint_actions import JointActions
from coach.networks.heads import Head
from coach.networks.layers import Composite, LayerFactory
from coach.networks.noise import NoisyDense
from coach.parameters import IQN, AgentParameters


class Stream(Composite):
    """An output layer, perhaps after a hidden one: one stream of a dueling head."""

    def __init__(
        self, hidden: int | None, units: int, gain: float, make: LayerFactory, *, noisy: bool
    ) -> None:
        super().__init__(dtype="float32")
        self._activation = make.activation
        self.hidden = NoisyDense(make.layer(hidden), make, noisy=noisy) if hidden else None
        self.last = NoisyDense(make.output(units, gain), make, noisy=noisy)

    def call(self, x: Tensor, noise: Tensor | None) -> Tensor:
        if self.hidden:
            x = self._activation(self.hidden(x, noise=noise))
        return self.last(x, noise=noise)


class ActionValueHead(Head):
    """A head that gives `'q'`: the [B, A] value of each joint action, `FORBIDDEN` if masked."""

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        self.joint_actions = JointActions(env_spec)

    def masked(self, q: Tensor, legal: Tensor | None) -> Tensor:
        """Set the values of illegal actions to `FORBIDDEN`. `q` is [B, A] or [B, K, A]."""
        if legal is None:
            return q
        allowed = tf.reduce_all(tf.gather(legal, self.joint_actions.mask_columns, axis=1), axis=-1)
        return tf.where(allowed if q.shape.rank == 2 else allowed[:, tf.newaxis], q, FORBIDDEN)


class QHead(ActionValueHead):
    """Action values, from K copies of the head with Z atoms for each action.

    Its outputs are the [B, K, A, Z] `'q_atoms'`, their [B, K, A] expectations `'q_copies'`, and
    the [B, A] mean of those, `'q'`. In plain DQN, K and Z are 1.
    """

    output_name = "q"
    takes_noise = True
    always_dueling = False
    has_atoms = False

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        copies = agent.num_output_head_copies
        atoms = agent.atoms if self.has_atoms else 1
        self._shape = (-1, copies, self.joint_actions.count, atoms)
        hidden = agent.dueling_units if agent.dueling or self.always_dueling else None
        gain, noisy = agent.value_output_gain, agent.noisy_layers
        self.actions = Stream(
            hidden, copies * self.joint_actions.count * atoms, gain, make, noisy=noisy
        )
        self.state = Stream(hidden, copies * atoms, gain, make, noisy=noisy) if hidden else None

    def call(self, features: Tensor, legal: Tensor | None, noise: Tensor | None = None) -> Tensors:
        return self.outputs(self.atoms(features, noise), legal)

    def atoms(self, features: Tensor, noise: Tensor | None) -> Tensor:
        """The [B, K, A, Z] atoms of [B, F] features."""
        atoms = tf.reshape(self.actions(features, noise=noise), self._shape)
        if self.state:  # Wang et al., 2016, arXiv:1511.06581, equation 9
            state = tf.reshape(
                self.state(features, noise=noise), (*self._shape[:2], 1, self._shape[3])
            )
            atoms += state - tf.reduce_mean(atoms, axis=2, keepdims=True)
        return atoms

    def outputs(self, atoms: Tensor, legal: Tensor | None) -> Tensors:
        """The atoms, and the masked values that they stand for."""
        copies = self.masked(self.expectation(atoms), legal)
        return {"q": tf.reduce_mean(copies, axis=1), "q_copies": copies, "q_atoms": atoms}

    def expectation(self, atoms: Tensor) -> Tensor:
        """The [B, K, A] values that [B, K, A, Z] atoms stand for."""
        return tf.reduce_mean(atoms, axis=-1)


class DuelingQHead(QHead):
    """Action values as a state value plus centred advantages."""

    always_dueling = True


class QuantileHead(QHead):
    """A Q head whose atoms are quantiles of the return."""

    output_name = "quantile"
    has_atoms = True


class ImplicitQuantileHead(QHead):
    """IQN's head: its atoms are the return's quantiles at Z levels, which it embeds as an input.

    They are the network's [B, Z] input `LEVELS`, or without that evenly spaced.
    """

    output_name = "quantile"

    def __init__(self, env_spec: EnvironmentSpec, agent: IQN, make: LayerFactory) -> None:
        super().__init__(env_spec, agent, make)
        self._make = make
        self._even_levels = ((np.arange(agent.atoms) + 0.5) / agent.atoms).astype(np.float32)
        self._frequencies = np.pi * np.arange(agent.quantile_cosines, dtype=np.float32)
        self.hidden = [] if self.state else make.hidden([agent.quantile_head_units])

    def build(self, features_shape: tuple[int, int]) -> None:
        self.embedding = self._make.layer(features_shape[-1], activation="relu", dtype="float32")

    def call(
        self,
        features: Tensor,
        legal: Tensor | None,
        noise: Tensor | None = None,
        levels: Tensor | None = None,
    ) -> Tensors:
        levels = tf.transpose(self._even_levels[np.newaxis] if levels is None else levels)
        x = features * self.embedding(tf.cos(levels[..., tf.newaxis] * self._frequencies))
        # That is [Z, B, F], as noisy layers need it. Only as plain rows can it act in NumPy.
        if noise is None:
            x = tf.reshape(x, (-1, x.shape[-1]))
        for layer in self.hidden:
            x = layer(x)
        atoms = tf.reshape(self.atoms(x, noise), (len(self._even_levels), *self._shape[:3]))
        return self.outputs(tf.transpose(atoms, (1, 2, 3, 0)), legal)


class CategoricalHead(QHead):
    """A Q head whose atoms are the logits of its `support`: returns from `v_min` to `v_max`."""

    output_name = "categorical"
    has_atoms = True

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        self.support = np.linspace(agent.v_min, agent.v_max, agent.atoms, dtype=np.float32)

    def expectation(self, atoms: Tensor) -> Tensor:
        return tf.reduce_sum(tf.nn.softmax(atoms) * self.support, axis=-1)


class PredictionHead(ActionValueHead):
    """DFP's head. Beside `'q'` it gives `'prediction'`: [B, A, T, M] how each of M measurements
    will have changed after each of T offsets."""

    output_name = "prediction"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        if MEASUREMENTS not in env_spec.inputs or len(env_spec.inputs[MEASUREMENTS].shape) > 1:
            raise InputError(
                "Predicting measurements needs a vector of them. Add 'measurements': "
                "InputTypes.Measurements to agent.input_types."
            )
        (count,) = env_spec.inputs[MEASUREMENTS].shape
        if len(agent.goal_vector) != count:
            raise InputError(
                f"agent.goal_vector has {len(agent.goal_vector)} weights, but the environment's "
                f"measurements number {count}. Give one for each."
            )
        offsets = np.zeros(agent.num_predicted_steps_ahead)
        offsets[-len(agent.future_measurements_weights) :] = agent.future_measurements_weights
        self._scores = np.outer(offsets, agent.goal_vector).astype(np.float32)
        size, hidden, gain = self._scores.size, agent.dueling_units, agent.value_output_gain
        self.actions = Stream(hidden, self.joint_actions.count * size, gain, make, noisy=False)
        self.state = Stream(hidden, size, gain, make, noisy=False)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensors:
        shape = self._scores.shape
        each = tf.reshape(
            self.actions(features, noise=None), (-1, self.joint_actions.count, *shape)
        )
        expected = tf.reshape(self.state(features, noise=None), (-1, 1, *shape))
        prediction = expected + each - tf.reduce_mean(each, axis=1, keepdims=True)
        q = tf.reduce_sum(prediction * self._scores, axis=(2, 3))
        return {"q": self.masked(q, legal), "prediction": prediction}


class NAFHead(Head):
    """Gives the best action as `'policy'`, its `'value'`, and the [B, D, D] `'triangle'` L that
    says how fast Q falls away from it."""

    output_name = "naf"

    def __init__(
        self, env_spec: EnvironmentSpec, agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(env_spec, agent, make)
        if env_spec.discrete_sizes:
            raise InputError("The NAF head needs continuous actions, and no discrete ones.")
        self._size = len(env_spec.is_bounded)
        self.best = make.output(self._size, agent.policy_output_gain)
        self.value = make.output(1, agent.value_output_gain)
        self.triangle = make.output(self._size**2, agent.policy_output_gain)

    def call(self, features: Tensor, legal: Tensor | None) -> Tensors:
        square = tf.reshape(self.triangle(features), (-1, self._size, self._size))
        diagonal = tf.exp(tf.minimum(tf.linalg.diag_part(square), 10.0))
        return {
            "policy": tf.tanh(self.best(features)),
            "value": self.value(features)[:, 0],
            "triangle": tf.linalg.set_diag(tf.linalg.band_part(square, -1, 0), diagonal),
        }
