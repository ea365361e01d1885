"""The network of a preset: embedders, then middleware, then heads."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, has_bfloat16, tf
from coach.env_spec import (
    FIRST,
    FORBIDDEN,
    MASK,
    STATE,
    Array,
    Arrays,
    EnvironmentSpec,
    Input,
    input_key,
)
from coach.errors import InputError, did_you_mean
from coach.networks import heads, value_heads
from coach.networks.dictionary import DictionaryHead
from coach.networks.embedders import Embedders, is_image
from coach.networks.heads import Head
from coach.networks.layers import Composite, LayerFactory
from coach.networks.middleware import Middleware
from coach.networks.mirror import Mirror
from coach.networks.noise import NOISE, drop_features
from coach.networks.scaling import Normalizer, make_scaler
from coach.parameters import AgentParameters, InputTypes, OutputTypes, Preset

HEADS: dict[OutputTypes, type[Head]] = {
    OutputTypes.Q: value_heads.QHead,
    OutputTypes.DuelingQ: value_heads.DuelingQHead,
    OutputTypes.V: heads.ValueHead,
    OutputTypes.Pi: heads.PolicyHead,
    OutputTypes.MeasurementsPrediction: value_heads.PredictionHead,
    OutputTypes.DNDQ: DictionaryHead,
    OutputTypes.NAF: value_heads.NAFHead,
    OutputTypes.PPO: heads.PPOHead,
    OutputTypes.PPO_V: heads.ValueHead,
    OutputTypes.CategoricalQ: value_heads.CategoricalHead,
    OutputTypes.QuantileRegressionQ: value_heads.QuantileHead,
}


class BaseNetwork(Composite):
    """Maps a dict of inputs to a dict of outputs. A subclass ends `__init__` in `make_weights`."""

    output_names: tuple[str, ...]
    """One for each of `agent.output_types`: the name of its loss."""
    state_size: int

    def __init__(
        self,
        preset: Preset,
        env_spec: EnvironmentSpec,
        seed: int,
        extra_inputs: dict[str, InputTypes],
    ) -> None:
        """`extra_inputs` are those that `agent.input_types` may name beside the observation."""
        super().__init__(dtype="float32", autocast=False)
        _check_inputs(env_spec, preset.agent, extra_inputs)
        self.precision = _precision(preset, env_spec)
        dtype = "mixed_bfloat16" if self.precision == "bfloat16" else "float32"
        self.make = LayerFactory(preset.agent, dtype, seed)
        self._keys = [input_key(name) for name in env_spec.inputs]
        self.scalers = [make_scaler(part, preset, dtype) for part in env_spec.inputs.values()]
        self.normalizes = any(isinstance(scaler, Normalizer) for scaler in self.scalers)
        self.tables: list[Any] = []
        """Variables that grow, and that acting needs beside the weights."""
        self.mirror = Mirror(self)
        """The forward pass on NumPy arrays."""

    def make_weights(self, env_spec: EnvironmentSpec, **others: Tensor) -> None:
        """Keras makes them on first use."""
        blank = env_spec.blank_observations(1) | {STATE: np.zeros((1, self.state_size), np.float32)}
        try:
            self(tf.nest.map_structure(tf.constant, blank) | others)
        except InputError as error:  # Keras has wrapped its message in a listing of arguments
            raise InputError(str(error).partition("\x1b[1m")[2].partition("\x1b")[0]) from None
        self.mirror.watch(self.weights)

    def scaled(self, inputs: Tensors) -> list[Tensor]:
        return [scale(inputs[key]) for key, scale in zip(self._keys, self.scalers, strict=True)]

    def observe(self, inputs: Arrays) -> None:
        """Move the statistics of `normalize_observation`."""
        for key, scaler in zip(self._keys, self.scalers, strict=True):
            if isinstance(scaler, Normalizer):
                scaler.observe(inputs[key])

    @property
    def saved(self) -> list[Any]:
        return [*self.weights, *self.tables]

    def get_weights(self) -> list[Array]:
        return [np.asarray(variable.numpy()) for variable in self.saved]

    def set_weights(self, weights: list[Array]) -> None:
        for variable, value in zip(self.saved, weights, strict=True):
            variable.assign(value)

    def count_trainable(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.trainable_weights)

    def sha256(self) -> str:
        """Of the trainable weights."""
        digest = hashlib.sha256()
        for weight in self.trainable_weights:
            digest.update(weight.numpy().tobytes())
        return digest.hexdigest()


class Torso(Composite):
    """An embedder for each input, and the middleware over their joined features."""

    def __init__(
        self, inputs: dict[str, Input], agent: AgentParameters, make: LayerFactory
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        self.embedders = Embedders(inputs, agent, make)
        self.middleware = Middleware(agent, make)

    def call(self, parts: list[Tensor], states: Tensor, first: Tensor | None) -> Any:
        return self.middleware(self.embedders(parts), states, first)


class Network(BaseNetwork):
    """Gives each head's output."""

    def __init__(
        self,
        preset: Preset,
        env_spec: EnvironmentSpec,
        seed: int,
        known_heads: Mapping[OutputTypes, type[Head]] = HEADS,
    ) -> None:
        super().__init__(preset, env_spec, seed, extra_inputs={"goal": InputTypes.GoalVector})
        agent, make, inputs = preset.agent, self.make, env_spec.inputs
        self._goal = None
        if agent.input_types.get("goal") == InputTypes.GoalVector and "goal" not in inputs:
            self._goal = np.array([agent.goal_vector], np.float32)
            inputs = inputs | {"goal": Input(self._goal.shape[1:], "float32")}
        kinds = agent.output_types
        torsos = len(kinds) if len(kinds) > 1 and agent.use_separate_networks_per_head else 1
        self.torsos = [Torso(inputs, agent, make) for _ in range(torsos)]
        self.heads = [_head_class(kind, known_heads)(env_spec, agent, make) for kind in kinds]
        self.output_names = _output_names(self.heads)
        self.head_layers = [make.hidden(agent.head_layers) for _ in self.heads]
        self._policy_sizes = sum(env_spec.discrete_sizes), len(env_spec.is_bounded)
        self._stop_gradients = tuple(agent.stop_gradients_from_head)
        self.state_size = sum(torso.middleware.state_size for torso in self.torsos)
        self.make_weights(env_spec)
        self.tables += [table for head in self.heads for table in head.tables]

    def call(self, inputs: Tensors) -> Tensors:
        parts = self.scaled(inputs)
        if self._goal is not None:
            parts.append(tf.tile(self._goal, [tf.shape(parts[0])[0], 1]))
        count = len(self.torsos)
        states = tf.split(inputs[STATE], count, axis=-1) if self.state_size else [None] * count
        features, next_states = zip(
            *(
                torso(parts, states=state, first=inputs.get(FIRST))
                for torso, state in zip(self.torsos, states, strict=True)
            ),
            strict=True,
        )
        outputs = {STATE: tf.concat(next_states, axis=-1)} if self.state_size else {}
        for index, (name, head) in enumerate(zip(self.output_names, self.heads, strict=True)):
            x = features[index % count]
            x = tf.stop_gradient(x) if self._stop_gradients[index] else x
            x = drop_features(x, inputs[NOISE]) if NOISE in inputs else x
            for layer in self.head_layers[index]:
                x = layer(x)
            noise = {"noise": inputs.get(NOISE)} if head.takes_noise else {}
            result = head(x, legal=inputs.get(MASK), **noise)
            outputs |= result if isinstance(result, dict) else {name: result}
        if "policy" in outputs:
            outputs["policy"] = self._legal_policy(outputs["policy"], inputs.get(MASK))
        return outputs

    def _legal_policy(self, policy: Tensor, legal: Tensor | None) -> Tensor:
        """Whichever head gave it, a policy has the right width and obeys the mask."""
        logits, values = self._policy_sizes
        if policy.shape[1:] not in ([logits + values], [logits + 2 * values]):
            raise InputError(
                f"The policy head gives the shape {policy.shape[1:]} for each step, but these "
                f"actions need {logits} logits, {values} means and {values} stds, in one row."
            )
        if legal is None:
            return policy
        legal = tf.pad(legal, [[0, 0], [0, policy.shape[1] - logits]], constant_values=True)
        return tf.where(legal, policy, FORBIDDEN)


def _precision(preset: Preset, env_spec: EnvironmentSpec) -> str:
    if preset.precision != "auto":
        return preset.precision
    sees_images = any(map(is_image, env_spec.inputs.values()))
    return "bfloat16" if sees_images and has_bfloat16() else "float32"


def _output_names(heads: list[Head]) -> tuple[str, ...]:
    """The second head of a kind is that kind's auxiliary one."""
    names = [head.output_name for head in heads]
    return tuple("auxiliary_" * names[:i].count(name) + name for i, name in enumerate(names))


def _head_class(kind: OutputTypes | type, known: Mapping[OutputTypes, type[Head]]) -> type[Head]:
    if isinstance(kind, OutputTypes):
        return known[kind]
    if issubclass(kind, Head):
        return kind
    raise InputError(
        f"agent.output_types has {kind.__name__}, but a head is a member of OutputTypes or a "
        "subclass of coach.agents.Head."
    )


def _check_inputs(
    env_spec: EnvironmentSpec, agent: AgentParameters, extra: dict[str, InputTypes]
) -> None:
    usual = extra | {"observation": InputTypes.Observation}
    for name, kind in agent.input_types.items():
        if usual.get(name) == kind or (name == "action" and name in extra):
            continue
        if name not in env_spec.inputs:
            raise InputError(
                f"agent.input_types names {name!r}, but the environment's inputs are "
                f"{', '.join(map(repr, env_spec.inputs))}.{did_you_mean(name, env_spec.inputs)}"
            )
    convolves = any(not isinstance(spec, int) for spec in agent.embedder_layers or [])
    if convolves and all(len(part.shape) != 3 for part in env_spec.inputs.values()):
        raise InputError(
            "agent.embedder_layers has convolutions, but the environment gives no image. "
            "Keep only dense layers, which are plain ints."
        )
