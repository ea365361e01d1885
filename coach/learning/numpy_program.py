"""A traced graph, repeated in NumPy. A call to TensorFlow takes longer than a small network."""

import copy
import math
from typing import Any, Self

import numpy as np

from coach.backend import tf
from coach.env_spec import Array, Arrays
from coach.learning.numpy_ops import NumpyFunction, UnknownOperationError, identity, in_numpy

NumpyCall = tuple[NumpyFunction, list[int], int]
"""A function, the slots of its arguments, and the slot of its result."""


class NumpyProgram:
    """A graph as a list of NumPy calls, which run on a copy of its weights.

    It is translated from the graph, so no layer has a second definition to keep in step. Each
    tensor has a slot in a list of values. What depends only on the weights is computed when they
    are loaded, and the rest on each call.

    Args:
        function: a concrete function.
        inputs: the names of its arguments, in their order.
        outputs: the names of its results, in their order.

    Raises:
        UnknownOperationError: if the graph has something that cannot be translated.
    """

    def __init__(self, function: Any, inputs: list[str], outputs: list[str]) -> None:
        graph = function.graph
        for op in graph.get_operations():
            if op.op_def.is_stateful and op.type != "ReadVariableOp":
                raise UnknownOperationError(op.type)
        by_handle = {id(variable.handle): variable for variable in graph.variables}
        self._captured = {inner.name: by_handle.get(id(outer)) for outer, inner in graph.captures}

        self._inputs = inputs
        self._slots = {tensor.name: slot for slot, tensor in enumerate(graph.inputs[: len(inputs)])}
        self._input_dependent = set(self._slots.values())
        self._values: list[Any] = [None] * len(inputs)
        self._on_call: list[NumpyCall] = []
        self._on_load: list[NumpyCall] = []
        self._weight_slots: list[tuple[slice, tuple[int, ...], int]] = []
        self.variables: list[Any] = []
        """The weights that it uses, in the order in which `load_weights` takes them."""
        self.size = 0
        """The numbers in those weights."""
        self.weights: Array = np.zeros(0, np.float32)
        """Their values, as `load_weights` took them."""
        self._outputs = dict(zip(outputs, map(self._slot_of, graph.outputs), strict=True))

    def load_weights(self, flat: Array) -> None:
        """Take new values for `variables`, flattened and joined into one vector."""
        self.weights = flat
        for stretch, shape, slot in self._weight_slots:
            self._values[slot] = flat[stretch].reshape(shape)
        _run(self._on_load, self._values)

    def with_weights(self, flat: Array) -> Self:
        """A copy that runs on these weights, whatever this one loads later."""
        twin = copy.copy(self)
        twin._values = self._values.copy()
        twin.load_weights(flat)
        return twin

    def __call__(self, inputs: Arrays) -> Arrays:
        values = self._values.copy()
        values[: len(self._inputs)] = [inputs[key] for key in self._inputs]
        _run(self._on_call, values)
        return {name: values[slot] for name, slot in self._outputs.items()}

    def _slot_of(self, tensor: Any) -> int:
        if tensor.name not in self._slots:
            self._slots[tensor.name] = self._translate(tensor)
        return self._slots[tensor.name]

    def _translate(self, tensor: Any) -> int:
        """Add the calls that compute a tensor, and return its slot."""
        if tensor.dtype == tf.bfloat16:
            raise UnknownOperationError("bfloat16")
        if tensor.op.type == "Const":
            return self._new_slot(tf.get_static_value(tensor))
        if tensor.op.type == "ReadVariableOp":
            return self._add_weight(self._captured.get(tensor.op.inputs[0].name))
        function, inputs = in_numpy(tensor, _constant)
        sources = [self._slot_of(each) for each in inputs]
        if function is identity:
            return sources[0]
        slot = self._new_slot(None)
        if self._input_dependent.isdisjoint(sources):
            self._on_load.append((function, sources, slot))
        else:
            self._input_dependent.add(slot)
            self._on_call.append((function, sources, slot))
        return slot

    def _new_slot(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _add_weight(self, variable: Any) -> int:
        if variable is None or not variable.shape.is_fully_defined():
            raise UnknownOperationError("a table")
        if not variable.dtype.is_floating:
            raise UnknownOperationError(f"a variable of {variable.dtype.name}")
        shape, start = tuple(variable.shape), self.size
        self.size += math.prod(shape)
        self.variables.append(variable)
        slot = self._new_slot(None)
        self._weight_slots.append((slice(start, self.size), shape, slot))
        return slot


@np.errstate(all="ignore")  # as in TensorFlow; the learner reports what is not finite
def _run(calls: list[NumpyCall], values: list[Any]) -> None:
    read = values.__getitem__
    for function, sources, slot in calls:
        values[slot] = function(*map(read, sources))


def _constant(tensor: Any) -> Any:
    if (value := tf.get_static_value(tensor)) is None:
        raise UnknownOperationError("a shape that varies")
    return np.asarray(value).tolist()
