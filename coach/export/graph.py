"""A whole policy as one function of tensors, with its weights as constants."""

import itertools
import math
from typing import Any

import numpy as np

from coach import env_spec as keys
from coach.agents import Agent
from coach.agents.parts.action_transforms import (
    ActionTransform,
    ClipTransform,
    IdentityTransform,
    LookupTransform,
    TanhTransform,
)
from coach.agents.parts.actor import Actor
from coach.backend import Tensor, Tensors, tf
from coach.compat import FinishHook
from coach.errors import InputError
from coach.export import actions
from coach.export.check import ScoreTolerance
from coach.export.exploration import graph_form
from coach.export.observations import ObservationGraph
from coach.export.signature import MASK, NEXT_STATE, NOISE, SCORES, STATE, Port, Signature, ports_of
from coach.networks.convolution import plain_convolutions
from coach.networks.dictionary import DictionaryHead
from coach.preprocessing.interface import Interface
from coach.preprocessing.spaces import leaves

MAX_BYTES = 2 * 10**9
"""The limit on the weights. Each format is one protocol buffer or flat buffer, of at most 2 GiB."""
_SIDE_EFFECTS = {
    "PyFunc": "calls back into Python",
    "Random": "draws random numbers",
    "Assign": "changes a variable",
}
"""Words in the names of operations that no file can hold, and what those operations do."""


class PolicyGraph:
    """One step of a policy on tensors: preprocess, run the network, choose, decode the action.

    The file keeps nothing between steps, so its `state` input holds a flag that the episode has
    started, the earlier frames of each stack, and the LSTM's state. Zeros start an episode.

    Args:
        agent: the trained agent. Its weights may be changed, so do not use it afterwards.
        interface: the environment's spaces.
        batch: the fixed batch size, or None for any.
    """

    def __init__(self, agent: Agent, interface: Interface, batch: int | None) -> None:
        actor = agent.make_actor(envs=1, seed=0)
        _require_built_in_acting(actor)
        self._network = agent.network
        self._output_name = actor.exploration.output or actor.output_name
        self._exploration = graph_form(actor.exploration)
        self._transform = _exportable_transform(actor)
        self._action_space = interface.action_space
        self._agent_id = interface.agent_id
        _require_weights_to_fit(agent)
        _fill_empty_dictionaries(agent)

        self._observations = _observation_graphs(agent, interface)
        frame_sizes = [part.state_size for part in self._observations.values()]
        self._state_sizes = [1, *frame_sizes, self._network.state_size]

        self._mask_port = None
        """The input that holds the mask, if that is a part of the observation."""
        if interface.mask_in_observation:
            self._mask_port = self._observations[keys.input_key(keys.MASK)].port

        inputs = self._input_ports(agent)
        self._specs = [
            tf.TensorSpec([batch, *port.shape], port.dtype, port.name) for port in inputs
        ]
        with plain_convolutions():
            step = tf.function(self._step, autograph=False)
            self._traced = step.get_concrete_function(*self._specs)

        self.signature = Signature(
            observation_space=interface.observation_space,
            action_space=interface.action_space,
            inputs={port.name: port for port in inputs},
            outputs={port.name: port for port in self._output_ports()},
            batch=batch,
            frame_skip=agent.preset.env.frame_skip,
        )
        images = [part.image for part in self._observations.values() if part.image]
        self.tolerance = ScoreTolerance.for_policy(
            exact_pixels=all(image.is_exact for image in images),
            has_lookups=bool(self._network.tables),
        )

    def _input_ports(self, agent: Agent) -> list[Port]:
        """List the observation's arrays, then the mask, noise and state if they are needed."""
        ports = [part.port for part in self._observations.values()]
        if agent.env_spec.masked and not self._mask_port:
            ports.append(Port(MASK, "bool", (sum(agent.env_spec.discrete_sizes),)))
        if self._exploration.noise_size():
            ports.append(Port(NOISE, "float32", (self._exploration.noise_size(),)))
        if any(self._state_sizes[1:]):  # the flag alone is of no use
            ports.append(Port(STATE, "float32", (sum(self._state_sizes),)))
        return ports

    def _output_ports(self) -> list[Port]:
        """List the action's arrays, then the scores and any next state."""
        ports = ports_of(self._action_space, "action")
        traced = self._traced.structured_outputs
        for name in (SCORES, NEXT_STATE):
            if name in traced:
                ports.append(Port(name, "float32", tuple(traced[name].shape[1:])))
        return ports

    def _step(self, *arguments: Tensor) -> Tensors:
        """Compute the file's outputs from its inputs, which come in the signature's order."""
        given = {spec.name: x for spec, x in zip(self._specs, arguments, strict=True)}
        state = given.get(STATE, tf.zeros((1, 1)))
        ends = np.cumsum((0, *self._state_sizes)).tolist()
        flag, *frames, lstm_state = [state[:, start:end] for start, end in itertools.pairwise(ends)]

        inputs = {}
        next_state = [flag * 0 + 1]  # the episode has now started
        if MASK in given:
            inputs[keys.MASK] = given[MASK]
        elif port := self._mask_port:
            flags = tf.reshape(tf.cast(given[port.name], tf.float32), [-1, math.prod(port.shape)])
            inputs[keys.MASK] = flags > 0
        for (key, part), earlier in zip(self._observations.items(), frames, strict=True):
            inputs[key], kept = part(given[part.port.name], earlier, flag > 0)
            if part.state_size:
                next_state.append(kept)
        if self._agent_id:
            inputs[keys.input_key(keys.WHICH_AGENT)] = _one_hots(*self._agent_id, like=arguments[0])
        if self._network.state_size:
            inputs[keys.STATE] = lstm_state

        outputs = self._network(inputs)
        if self._network.state_size:
            next_state.append(outputs[keys.STATE])

        scores = outputs[self._output_name]
        chosen = self._exploration.choose(scores, given.get(NOISE))
        results = actions.decode(self._action_space, self._transform.graph(chosen))
        results[SCORES] = scores
        if STATE in given:
            results[NEXT_STATE] = tf.concat(next_state, axis=1)
        return results

    def freeze(self) -> Any:
        """Return the step as a `tf.function` with constant weights and no unused operations."""
        from tensorflow.python.framework.convert_to_constants import (
            convert_variables_to_constants_v2,
        )

        _require_no_side_effects(self._traced.graph.as_graph_def())
        frozen = convert_variables_to_constants_v2(self._traced, lower_control_flow=False)
        pruned = frozen.prune(frozen.inputs, frozen.outputs)
        names = sorted(self.signature.outputs)  # TensorFlow flattens a dict in this order

        def policy(*arguments: Any) -> Tensors:
            return dict(zip(names, pruned(*arguments), strict=True))

        return tf.function(policy, input_signature=self._specs, autograph=False)


def _one_hots(number: int, count: int, like: Tensor) -> Tensor:
    """[B, count] the same one-hot for each row of `like`."""
    one_hot = np.array([np.arange(count) == number], np.float32)
    return tf.tile(one_hot, [tf.shape(like)[0], 1])


def _observation_graphs(agent: Agent, interface: Interface) -> dict[str, ObservationGraph]:
    """Build the preprocessing of each array of the observation, by the network's key for it."""
    preset = agent.preset
    ports = ports_of(interface.observation_space, "observation")
    spaces = [leaf for _, leaf in leaves(interface.observation_space, "observation")]
    parts = dict(agent.env_spec.inputs)
    if interface.agent_id:  # the file holds it as a constant
        del parts[keys.WHICH_AGENT]
    graphs = {}
    for (name, part), port, space in zip(parts.items(), ports, spaces, strict=True):
        is_labels = name in interface.label_images
        interpolation = "nearest" if is_labels else preset.rescaling_interpolation_type
        graph = ObservationGraph(port, space, part, preset.env, interpolation)
        graphs[keys.input_key(name)] = graph
    return graphs


def _require_built_in_acting(actor: Actor) -> None:
    """Refuse an actor that overrides a method which the graph stands in for."""
    for method in (type(actor).act, type(actor).choose, type(actor).inputs):
        if not method.__module__.startswith("coach.agents."):
            raise InputError(
                f"{method.__qualname__} acts in Python, which no file can hold. Move what it "
                "does into a layer or a head, with TensorFlow."
            )


def _exportable_transform(actor: Actor) -> ActionTransform:
    """Return the agent's action transform, or refuse one that has no TensorFlow form."""
    transform: Any = actor.transform
    if isinstance(transform, FinishHook):
        known = [IdentityTransform(), ClipTransform(), TanhTransform()]
        name = transform.finish.__qualname__
        transform = transform.equivalent(actor.exploration.env_spec, LookupTransform, known)
    else:
        name = getattr(transform, "__qualname__", type(transform).__name__)
    if not isinstance(transform, ActionTransform):
        raise InputError(
            f"{name} changes the actions in Python, which no file can hold. Set the agent's "
            "action_transform to a coach.agents.ActionTransform, which has a TensorFlow form."
        )
    return transform


def _require_weights_to_fit(agent: Agent) -> None:
    """Refuse a network that is too large for a file."""
    size = sum(weight.nbytes for weight in agent.network.get_weights())
    if size > MAX_BYTES:
        raise InputError(
            f"The network holds {size / 1e9:.1f} GB, and a file at most {MAX_BYTES / 1e9:g}. "
            "Train a smaller one; for NEC, with a smaller agent.dnd_size."
        )


def _fill_empty_dictionaries(agent: Agent) -> None:
    """Give each empty dictionary of NEC one entry, as the runtimes fail on an empty lookup.

    The entry's value is 0, which is also what an empty dictionary answers.
    """
    for head in getattr(agent.network, "heads", ()):
        if not isinstance(head, DictionaryHead):
            continue
        for dictionary in head.dictionaries:
            if dictionary.values.numpy().size == 0:
                dictionary.keys.assign(tf.zeros((1, dictionary.keys.shape[1])))
                dictionary.values.assign([0.0])


def _require_no_side_effects(graph: Any) -> None:
    """Refuse a `GraphDef` whose outputs depend on more than its inputs, or that changes state."""
    nodes = list(graph.node)
    for function in graph.library.function:
        nodes.extend(function.node_def)
    for node in nodes:
        for word, effect in _SIDE_EFFECTS.items():
            if word in node.op and not node.op.startswith("Stateless"):
                raise InputError(
                    f"The network {effect} while it acts, which no file can do: see {node.op} in "
                    f"{node.name}. Write that layer with TensorFlow, as a function of its input."
                )
