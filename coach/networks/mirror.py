"""Acting without a call to TensorFlow, which takes longer than all a small network's arithmetic."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Arrays
from coach.networks.compiled import Compiled
from coach.networks.numpy_ops import Function, UnknownOperationError, in_numpy, same

MOST_PRODUCTS = 1_000_000
"""Rows times weights. Beyond it TensorFlow is as fast, and NumPy would start threads."""


class Mirror:
    """A network's forward pass. Where it is cheap, NumPy repeats the traced graph's operations on
    a copy of the weights. So there is no second definition of any layer to keep in step."""

    def __init__(self, network: Callable[[Tensors], Tensors]) -> None:
        self._network, self._graph = network, Compiled(network)
        self._one_row = Compiled(network, fixed=True)
        self._is_traced = False
        self.program: Program | None = None
        self.is_stale = True
        """A graph that changes the weights must be followed by this, or by `show`."""

    def watch(self, variables: list[Any]) -> None:
        """Notice whenever Python assigns to these Keras variables."""

        def noticing(assign: Callable[[Any], Any], value: Any) -> Any:
            self.is_stale = True
            return assign(value)

        for variable in variables:
            variable.assign = functools.partial(noticing, variable.assign)

    def __call__(self, inputs: Arrays) -> Arrays:
        if not self._is_traced:
            self._trace(inputs)
        program = self.program
        if program is None or len(next(iter(inputs.values()))) > program.most_rows:
            graph = self._one_row if len(next(iter(inputs.values()))) == 1 else self._graph
            outputs: Arrays = graph(inputs)
            return outputs
        if self.is_stale:
            self.show(self._read())
        return program(inputs)

    def _trace(self, inputs: Arrays) -> None:
        self._is_traced, self._read = True, Compiled(self.weights)
        try:
            self.program = Program(self._graph.trace(inputs), sorted(inputs), self._graph.names)
        except UnknownOperationError:
            return
        if not self.program.most_rows:
            self.program = None

    def weights(self) -> Tensor:
        """In a graph: the weights that acting uses, in one row. Empty if there is no copy."""
        variables = self.program.variables if self.program else []
        rows = [tf.reshape(tf.cast(each, tf.float32), [-1]) for each in variables]
        return tf.concat([tf.zeros(0), *rows], axis=0)

    def show(self, weights: Any) -> None:
        """Take what `weights` gave."""
        self.is_stale = not (self.program and weights.size == self.program.size)
        if self.program and not self.is_stale:
            self.program.load(weights)


class Program:
    """A graph as a list of NumPy calls, each of which fills one place among the values."""

    def __init__(self, function: Any, inputs: list[str], outputs: list[str]) -> None:
        graph = function.graph
        for op in graph.get_operations():
            if op.op_def.is_stateful and op.type != "ReadVariableOp":
                raise UnknownOperationError(op.type)
        by_handle = {id(variable.handle): variable for variable in graph.variables}
        self._captured = {inner.name: by_handle.get(id(outer)) for outer, inner in graph.captures}
        self._places = {tensor.name: at for at, tensor in enumerate(graph.inputs[: len(inputs)])}
        self._inputs, self._varying = inputs, set(self._places.values())
        self._values: list[Any] = [None] * len(inputs)
        self._on_call: list[tuple[Function, list[int], int]] = []
        self._on_load: list[tuple[Function, list[int], int]] = []
        self._weights: list[tuple[slice, tuple[int, ...], int]] = []
        self.variables: list[Any] = []
        self.size = 0
        self._outputs = dict(zip(outputs, map(self._place, graph.outputs), strict=True))
        self.most_rows = MOST_PRODUCTS // max(self.size, 1)

    def _place(self, tensor: Any) -> int:
        if tensor.name not in self._places:
            self._places[tensor.name] = self._translate(tensor)
        return self._places[tensor.name]

    def _translate(self, tensor: Any) -> int:
        if tensor.dtype == tf.bfloat16:
            raise UnknownOperationError("bfloat16")
        if tensor.op.type == "Const":
            return self._new(tf.get_static_value(tensor))
        if tensor.op.type == "ReadVariableOp":
            return self._weight(self._captured.get(tensor.op.inputs[0].name))
        function, inputs = in_numpy(tensor, _constant)
        sources = [self._place(each) for each in inputs]
        if function is same:
            return sources[0]
        place, varies = self._new(None), not self._varying.isdisjoint(sources)
        self._varying |= {place} if varies else set()
        (self._on_call if varies else self._on_load).append((function, sources, place))
        return place

    def _new(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _weight(self, variable: Any) -> int:
        if variable is None or not variable.shape.is_fully_defined():
            raise UnknownOperationError("a table")
        if not variable.dtype.is_floating:
            raise UnknownOperationError(f"a variable of {variable.dtype.name}")
        shape, start = tuple(variable.shape), self.size
        self.size += math.prod(shape)
        self.variables.append(variable)
        self._weights.append((slice(start, self.size), shape, self._new(None)))
        return self._weights[-1][-1]

    def load(self, weights: Any) -> None:
        for stretch, shape, place in self._weights:
            self._values[place] = weights[stretch].reshape(shape)
        _run(self._on_load, self._values)

    def __call__(self, inputs: Arrays) -> Arrays:
        values = self._values.copy()
        values[: len(self._inputs)] = [inputs[key] for key in self._inputs]
        _run(self._on_call, values)
        return {name: values[place] for name, place in self._outputs.items()}


@np.errstate(all="ignore")  # as in TensorFlow; the learner reports what is not finite
def _run(calls: list[tuple[Function, list[int], int]], values: list[Any]) -> None:
    read = values.__getitem__
    for function, sources, place in calls:
        values[place] = function(*map(read, sources))


def _constant(tensor: Any) -> Any:
    if (value := tf.get_static_value(tensor)) is None:
        raise UnknownOperationError("a shape that varies")
    return np.asarray(value).tolist()
