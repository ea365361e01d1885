"""The network of a preset: embedders, then middleware, then heads."""

import hashlib
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, has_bfloat16, keras, tf
from coach.errors import InputError, did_you_mean
from coach.networks.embedders import flatten, is_image, make_embedder
from coach.networks.heads import HEADS, Head
from coach.networks.layers import LayerFactory
from coach.networks.middleware import Middleware
from coach.networks.scaling import Normalizer, make_scaler
from coach.parameters import AgentParameters, InputTypes, OutputTypes, Preset
from coach.problem import MASK, Arrays, Problem, input_key

STATE = "recurrent_state"
"""The key of an LSTM's state, both as an input and, one step later, as an output."""
FIRST = "first"
"""The key of the flags that mark where the sequences in a batch start."""


class Torso(keras.layers.Layer):  # type: ignore[misc]
    """An embedder for each input, and the middleware over their joined features."""

    def __init__(self, problem: Problem, agent: AgentParameters, make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        self.embedders = [make_embedder(*named, agent, make) for named in problem.inputs.items()]
        self.middleware = Middleware(agent, make)

    def call(self, parts: list[Tensor], states: Tensor, first: Tensor | None) -> Any:
        features = [
            tf.cast(flatten(embedder(part)), self.compute_dtype)
            for embedder, part in zip(self.embedders, parts, strict=True)
        ]
        return self.middleware(tf.concat(features, axis=-1), states, first)


class Network(keras.layers.Layer):  # type: ignore[misc]
    """Maps a dict of inputs to a dict with each head's output."""

    def __init__(self, preset: Preset, problem: Problem, seed: int) -> None:
        super().__init__(dtype="float32", autocast=False)
        agent = preset.agent
        _check_inputs(problem, agent)
        self.precision = _precision(preset, problem)
        dtype = "mixed_bfloat16" if self.precision == "bfloat16" else "float32"
        make = LayerFactory(agent, dtype, seed)

        self._keys = [input_key(name) for name in problem.inputs]
        self.scalers = [make_scaler(part, preset, dtype) for part in problem.inputs.values()]
        torsos = len(agent.output_types) if agent.use_separate_networks_per_head else 1
        self.torsos = [Torso(problem, agent, make) for _ in range(torsos)]
        self.heads = [_head_class(kind)(problem, agent, make) for kind in agent.output_types]
        self.output_names = _output_names(self.heads)
        self.head_layers = [make.hidden(agent.head_layers) for _ in self.heads]
        self._stop_gradients = tuple(agent.stop_gradients_from_head)
        self.state_size = sum(torso.middleware.state_size for torso in self.torsos)

        blank = problem.blank_observations(1) | {STATE: np.zeros((1, self.state_size), np.float32)}
        self(tf.nest.map_structure(tf.constant, blank))  # Keras makes weights on first use

    def call(self, inputs: Tensors) -> Tensors:
        parts = [scale(inputs[key]) for key, scale in zip(self._keys, self.scalers, strict=True)]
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
        for index, name in enumerate(self.output_names):
            x = features[index % count]
            x = tf.stop_gradient(x) if self._stop_gradients[index] else x
            for layer in self.head_layers[index]:
                x = layer(x)
            outputs[name] = self.heads[index](x, legal=inputs.get(MASK))
        return outputs

    def observe(self, inputs: Arrays) -> None:
        """Move the statistics of `normalize_observation`."""
        for key, scaler in zip(self._keys, self.scalers, strict=True):
            if isinstance(scaler, Normalizer):
                scaler.observe(inputs[key])

    def count_trainable(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.trainable_weights)

    def sha256(self) -> str:
        """Of the trainable weights."""
        digest = hashlib.sha256()
        for weight in self.trainable_weights:
            digest.update(weight.numpy().tobytes())
        return digest.hexdigest()


def _precision(preset: Preset, problem: Problem) -> str:
    if preset.precision != "auto":
        return preset.precision
    sees_images = any(map(is_image, problem.inputs.values()))
    return "bfloat16" if sees_images and has_bfloat16() else "float32"


def _output_names(heads: list[Head]) -> tuple[str, ...]:
    """The second head of a kind is that kind's auxiliary one."""
    names = [head.output_name for head in heads]
    return tuple("auxiliary_" * names[:i].count(name) + name for i, name in enumerate(names))


def _head_class(kind: OutputTypes | type) -> type[Head]:
    if isinstance(kind, OutputTypes) and kind in HEADS:
        return HEADS[kind]
    if isinstance(kind, type) and issubclass(kind, Head):
        return kind
    name = kind.name if isinstance(kind, OutputTypes) else kind.__name__
    raise InputError(
        f"agent.output_types has {name}, but the heads that exist are "
        f"{', '.join(known.name for known in HEADS)}, and subclasses of coach.agents.Head."
    )


def _check_inputs(problem: Problem, agent: AgentParameters) -> None:
    for name, kind in agent.input_types.items():
        if name not in problem.inputs and (name, kind) != ("observation", InputTypes.Observation):
            raise InputError(
                f"agent.input_types names {name!r}, but the environment's inputs are "
                f"{', '.join(map(repr, problem.inputs))}.{did_you_mean(name, problem.inputs)}"
            )
    convolves = any(not isinstance(spec, int) for spec in agent.embedder_layers or [])
    if convolves and all(len(part.shape) != 3 for part in problem.inputs.values()):
        raise InputError(
            "agent.embedder_layers has convolutions, but the environment gives no image. "
            "Keep only dense layers, which are plain ints."
        )
