"""A whole policy as one function of tensors, with its weights as constants."""

import itertools
from typing import Any

import numpy as np

from coach import env_spec as keys
from coach.agents import Agent
from coach.agents.parts.actor import Actor
from coach.backend import Tensors, tf
from coach.errors import InputError
from coach.export import actions
from coach.export.check import Leeway
from coach.export.choosing import ChoiceGraph
from coach.export.observations import PartGraph
from coach.export.signature import MASK, NEXT_STATE, NOISE, SCORES, STATE, Port, Signature, ports_of
from coach.networks.convolution import plain_convolutions
from coach.networks.dictionary import DictionaryHead
from coach.preprocessing.interface import Interface
from coach.preprocessing.spaces import leaves

MAX_BYTES = 2 * 10**9
"""Each format is one protocol buffer or flat buffer, of at most 2 GiB."""


class PolicyGraph:
    """Its state is a flag that the episode has started, the earlier frames, and the LSTM's state.

    So zeros start an episode. It takes over the agent, which is not to be used again.
    """

    def __init__(self, agent: Agent, interface: Interface, batch: int | None) -> None:
        preset, env_spec, actor = agent.preset, agent.env_spec, agent.make_actor(envs=1, seed=0)
        _require_plain(actor)
        self._network, self._choice = agent.network, ChoiceGraph(actor)
        self._action_space, space = interface.action_space, interface.observation_space
        _prepare_weights(agent)

        self._parts = {}
        found = zip(ports_of(space, "observation"), leaves(space, "observation"), strict=True)
        for (name, part), (port, (_, leaf)) in zip(env_spec.inputs.items(), found, strict=True):
            is_labels = name in interface.label_images
            resize = "nearest" if is_labels else preset.rescaling_interpolation_type
            self._parts[keys.input_key(name)] = PartGraph(port, leaf, part, preset.env, resize)
        parts = self._parts.values()
        self._state_sizes = [1, *(part.state_size for part in parts), self._network.state_size]

        inputs = [part.port for part in parts]
        if env_spec.masked:
            inputs.append(Port(MASK, "bool", (sum(env_spec.discrete_sizes),)))
        if self._choice.noise_size:
            inputs.append(Port(NOISE, "float32", (self._choice.noise_size,)))
        if any(self._state_sizes[1:]):
            inputs.append(Port(STATE, "float32", (sum(self._state_sizes),)))
        self._specs = [
            tf.TensorSpec([batch, *each.shape], each.dtype, each.name) for each in inputs
        ]
        with plain_convolutions():
            step = tf.function(self._step, autograph=False)
            self._traced = step.get_concrete_function(*self._specs)

        shapes = {name: x.shape[1:] for name, x in self._traced.structured_outputs.items()}
        outputs = ports_of(self._action_space, "action") + [
            Port(name, "float32", tuple(shapes[name]))
            for name in (SCORES, NEXT_STATE)
            if name in shapes
        ]
        takes, gives = ({port.name: port for port in ports} for ports in (inputs, outputs))
        self.signature = Signature(
            space, self._action_space, takes, gives, batch, preset.env.frame_skip
        )
        self.leeway = Leeway(
            pixels=not all(part.image.is_exact for part in parts if part.image),
            neighbours=bool(self._network.tables),
        )

    def _step(self, *arguments: Any) -> Tensors:
        given = {spec.name: x for spec, x in zip(self._specs, arguments, strict=True)}
        ends = np.cumsum((0, *self._state_sizes)).tolist()
        state = given.get(STATE, tf.zeros((1, 1)))
        flag, *frames, recurrent = (state[:, a:b] for a, b in itertools.pairwise(ends))

        inputs = {keys.MASK: given[MASK]} if MASK in given else {}
        kept = [flag * 0 + 1]
        for (key, part), earlier in zip(self._parts.items(), frames, strict=True):
            inputs[key], earlier = part(given[part.port.name], earlier, flag > 0)
            kept += [earlier] if part.state_size else []
        if self._network.state_size:
            inputs[keys.STATE] = recurrent
        outputs = self._network(inputs)
        kept += [outputs[keys.STATE]] if self._network.state_size else []

        scores = outputs[self._choice.output]
        results = actions.decode(self._action_space, self._choice(scores, given.get(NOISE)))
        results[SCORES] = scores
        return results | ({NEXT_STATE: tf.concat(kept, axis=1)} if STATE in given else {})

    def freeze(self) -> Any:
        """A `tf.function` of the inputs, in their order, with only what the outputs need."""
        from tensorflow.python.framework.convert_to_constants import (
            convert_variables_to_constants_v2,
        )

        _require_pure(self._traced.graph.as_graph_def())
        frozen = convert_variables_to_constants_v2(self._traced, lower_control_flow=False)
        pruned = frozen.prune(frozen.inputs, frozen.outputs)
        names = sorted(self.signature.outputs)

        def policy(*arguments: Any) -> Tensors:
            return dict(zip(names, pruned(*arguments), strict=True))

        return tf.function(policy, input_signature=self._specs, autograph=False)


def _require_plain(actor: Actor) -> None:
    for method in (type(actor).act, type(actor).choose, type(actor).inputs):
        if not method.__module__.startswith("coach.agents."):
            raise InputError(
                f"{method.__qualname__} acts in Python, which no file can hold. Move what it "
                "does into a layer or a head, with TensorFlow."
            )


def _prepare_weights(agent: Agent) -> None:
    size = sum(weight.nbytes for weight in agent.network.get_weights())
    if size > MAX_BYTES:
        raise InputError(
            f"The network holds {size / 1e9:.1f} GB, and a file at most {MAX_BYTES / 1e9:g}. "
            "Train a smaller one; for NEC, with a smaller agent.dnd_size."
        )
    for head in getattr(agent.network, "heads", ()):
        for each in head.dictionaries if isinstance(head, DictionaryHead) else ():
            if not each.values.numpy().size:  # worth 0, as with no entry, which runtimes trip over
                each.keys.assign(tf.zeros((1, each.keys.shape[1])))
                each.values.assign([0.0])


_IMPURE = {
    "PyFunc": "calls back into Python",
    "Random": "draws random numbers",
    "Assign": "changes a variable",
}


def _require_pure(graph: Any) -> None:
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    for node in nodes:
        for word, fault in _IMPURE.items():
            if word in node.op and not node.op.startswith("Stateless"):
                raise InputError(
                    f"The network {fault} while it acts, which no file can do: see {node.op} in "
                    f"{node.name}. Write that layer with TensorFlow, as a function of its input."
                )
