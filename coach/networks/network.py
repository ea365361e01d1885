"""The network of most agents: embedders, then middleware, then heads."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import (
    FIRST,
    FORBIDDEN,
    LEVELS,
    MASK,
    NOISE,
    NOISE_SCALES,
    STATE,
    EnvironmentSpec,
    Input,
    input_key,
)
from coach.errors import InputError
from coach.networks import heads, value_heads
from coach.networks.base import BaseNetwork, inputs_by_head, select_inputs, shared_inputs
from coach.networks.branches import BranchedHead
from coach.networks.convolution import guard_convolutions
from coach.networks.dictionary import DictionaryHead
from coach.networks.embedders import Embedders
from coach.networks.heads import Head
from coach.networks.input_prediction import INPUT_PREDICTION, InputPredictor
from coach.networks.layers import Composite, LayerFactory
from coach.networks.middleware import Middleware, Role, own_layers
from coach.networks.noise import drop_features
from coach.networks.state_dependent import StateDependentHead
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
V_HEADS = (OutputTypes.V, OutputTypes.PPO_V)
_ROLES: dict[str, Role] = {"policy": "actor", "value": "critic"}
"""By the name of a head."""


class Encoder(Composite):
    """An embedder for each of its inputs, and the middleware over their joined features."""

    def __init__(
        self, inputs: dict[str, Input], agent: AgentParameters, make: LayerFactory, role: Role
    ) -> None:
        super().__init__(dtype=make.dtype, autocast=False)
        self.embedders = Embedders(inputs, agent, make)
        self.middleware = Middleware(agent, make, role)

    def call(self, parts: list[Tensor], states: Tensor, first: Tensor | None) -> Any:
        """The features and the next recurrent states from `Middleware`, and what it was given."""
        embedded = self.embedders(parts)
        return *self.middleware(embedded, states, first), embedded


class Network(BaseNetwork):
    """The heads of `agent.output_types`, on one encoder or on one each.

    Args:
        without_critic: leave out the V heads, for an agent whose critic is another network.
    """

    def __init__(
        self,
        preset: Preset,
        env_spec: EnvironmentSpec,
        seed: int,
        known_heads: Mapping[OutputTypes, type[Head]] = HEADS,
        *,
        without_critic: bool = False,
    ) -> None:
        super().__init__(preset, env_spec, seed, extra_inputs={"goal": InputTypes.GoalVector})
        agent, make, inputs = preset.agent, self.make, env_spec.inputs
        self._goal = None
        if agent.input_types.get("goal") == InputTypes.GoalVector and "goal" not in inputs:
            self._goal = np.array([agent.goal_vector], np.float32)
            inputs = inputs | {"goal": Input(self._goal.shape[1:], "float32")}

        kinds = dict(enumerate(agent.output_types))
        if without_critic:
            kinds = {index: kind for index, kind in kinds.items() if kind not in V_HEADS}
        classes = [_head_class(kind, known_heads) for kind in kinds.values()]
        classes = [_with_policy_options(cls, env_spec, agent) for cls in classes]
        self.has_state_dependent_noise = StateDependentHead in classes

        # The actor's and the critic's own layers are in their encoders, if each has one.
        roles = [_ROLES.get(name) for name in _output_names(classes)]
        inputs_of_encoders = _inputs_of_encoders(agent, classes, inputs)
        is_shared = len(inputs_of_encoders) < len(classes)
        self.encoders = [
            Encoder(own_inputs, agent, make, None if is_shared else role)
            for own_inputs, role in zip(inputs_of_encoders, roles, strict=False)
        ]
        hidden_sizes = [_head_layers(agent, role if is_shared else None) for role in roles]
        self.heads = [
            _make_head(cls, sizes, env_spec, agent, make)
            for cls, sizes in zip(classes, hidden_sizes, strict=True)
        ]
        self.head_layers = [
            [] if isinstance(head, BranchedHead) else make.hidden(sizes)
            for head, sizes in zip(self.heads, hidden_sizes, strict=True)
        ]
        self.output_names = _output_names(self.heads)
        self._acting_encoder = (
            self.output_names.index("policy") if "policy" in self.output_names else 0
        )
        self._acting_encoder %= len(self.encoders)
        self.predictor = None
        if (target := agent.predicted_input) is not None:
            embedded = self.encoders[self._acting_encoder].embedders.input_names
            self.predictor = InputPredictor(target, inputs, embedded, agent, make)
            self.own_loss_weights[INPUT_PREDICTION] = agent.prediction_loss_weight
        for head in self.heads:
            guard_convolutions(head)
            if head.input_names:
                who = f"{type(head).__name__}.input_names"
                select_inputs(env_spec.inputs, list(head.input_names), who)

        self._policy_sizes = sum(env_spec.discrete_sizes), len(env_spec.is_bounded)
        self._stop_gradients = tuple(agent.stop_gradients_from_head[index] for index in kinds)
        self.state_size = sum(encoder.middleware.state_size for encoder in self.encoders)
        self.build_weights(env_spec)
        self.tables += [table for head in self.heads for table in head.tables]

    def call(self, inputs: Tensors) -> Tensors:
        parts = self._scale(inputs)
        features, next_states, embedded = zip(*self._encode(parts, inputs), strict=True)
        outputs = {STATE: tf.concat(next_states, axis=-1)} if self.state_size else {}
        if self.predictor is not None:
            embedders = self.encoders[self._acting_encoder].embedders
            by_input = embedders.by_input(embedded[self._acting_encoder])
            outputs[INPUT_PREDICTION] = self.predictor(by_input, parts)
        for index, name in enumerate(self.output_names):
            result = self._run_head(index, features[index % len(features)], inputs)
            outputs |= result if isinstance(result, dict) else {name: result}
        if "policy" in outputs:
            outputs["policy"] = self._legal_policy(outputs["policy"], inputs.get(MASK))
        if self.has_state_dependent_noise:
            outputs[NOISE_SCALES] = tf.concat([outputs["policy"], outputs[NOISE_SCALES]], axis=-1)
        return outputs

    def _scale(self, inputs: Tensors) -> Tensors:
        """Each part of the observation, and any goal, as the embedders get it."""
        names = list(self.reader.scalers)
        parts = dict(zip(names, self.reader.scaled(inputs, names), strict=True))
        if self._goal is not None:
            parts["goal"] = tf.tile(self._goal, [tf.shape(parts[names[0]])[0], 1])
        return parts

    def _encode(self, parts: Tensors, inputs: Tensors) -> list[tuple[Tensor, Tensor, Tensor]]:
        """What each `Encoder` returns."""
        states = [None] * len(self.encoders)
        if self.state_size:
            states = tf.split(self.reader.recurrent_state(inputs), len(self.encoders), axis=-1)

        results = []
        for encoder, state in zip(self.encoders, states, strict=True):
            own_parts = [parts[name] for name in encoder.embedders.input_names]
            results.append(encoder(own_parts, states=state, first=inputs.get(FIRST)))
        return results

    def _run_head(self, index: int, features: Tensor, inputs: Tensors) -> Any:
        if self._stop_gradients[index]:
            features = tf.stop_gradient(features)
        if NOISE in inputs:
            features = drop_features(features, inputs[NOISE])
        for layer in self.head_layers[index]:
            features = layer(features)

        head: Any = self.heads[index]
        call = functools.partial(head, legal=inputs.get(MASK))
        if head.takes_noise:
            call = functools.partial(call, noise=inputs.get(NOISE))
        if isinstance(head, value_heads.ImplicitQuantileHead):
            call = functools.partial(call, levels=inputs.get(LEVELS))
        if head.input_names:
            observations = {name: inputs[input_key(name)] for name in head.input_names}
            call = functools.partial(call, observations=observations)
        return call(features)

    def _legal_policy(self, policy: Tensor, legal: Tensor | None) -> Tensor:
        """Check a policy's width, and mask its logits, whichever head gave it."""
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


def _make_head(
    cls: type[Head],
    hidden_sizes: list[int],
    env_spec: EnvironmentSpec,
    agent: AgentParameters,
    make: LayerFactory,
) -> Head:
    if getattr(cls, "output_name", "") == "policy" and agent.branch_policy_by is not None:
        return BranchedHead(env_spec, agent, make, cls, agent.branch_policy_by, hidden_sizes)
    return cls(env_spec, agent, make)


def _inputs_of_encoders(
    agent: AgentParameters, classes: list[type[Head]], inputs: dict[str, Input]
) -> list[dict[str, Input]]:
    """The inputs of the one shared encoder, or of each head's own."""
    names = _output_names(classes)
    by_head = inputs_by_head(agent, names, inputs)
    if len(classes) > 1 and agent.use_separate_networks_per_head:
        return [by_head.get(name, inputs) for name in names]
    return [shared_inputs(by_head, inputs, "Set agent.use_separate_networks_per_head.")]


def _head_layers(agent: AgentParameters, role: Role) -> list[int]:
    sizes = own_layers(agent, role)
    return agent.head_layers if sizes is None else sizes


def _with_policy_options(
    cls: type[Head], env_spec: EnvironmentSpec, agent: AgentParameters
) -> type[Head]:
    """The head that takes the place of a built-in policy head, or else the head itself."""
    is_built_in_policy = cls in (heads.PolicyHead, heads.PPOHead)
    if is_built_in_policy and env_spec.is_bounded and agent.state_dependent_noise:
        return StateDependentHead
    return cls


def _output_names(heads: list[Any]) -> tuple[str, ...]:
    """The heads' names. A second head of one name gets the prefix `auxiliary_`."""
    names: list[str] = []
    for head in heads:
        name = getattr(head, "output_name", "")  # a head may set it only in its `__init__`
        while name in names:
            name = f"auxiliary_{name}"
        names.append(name)
    return tuple(names)


def _head_class(kind: OutputTypes | type, known: Mapping[OutputTypes, type[Head]]) -> type[Head]:
    if isinstance(kind, OutputTypes):
        return known[kind]
    if issubclass(kind, Head):
        return kind
    raise InputError(
        f"agent.output_types has {kind.__name__}, but a head is a member of OutputTypes or a "
        "subclass of coach.agents.Head."
    )
