"""The forward pass with which an agent acts, by the fastest way that its network allows."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from coach.backend import Tensor, tf
from coach.env_spec import Array, Arrays
from coach.learning.graph_function import GraphFunction
from coach.learning.numpy_ops import UnknownOperationError
from coach.learning.numpy_program import NumpyProgram
from coach.networks.base import BaseNetwork
from coach.networks.convolution import plain_convolutions
from coach.parameters import Preset

MAX_NUMPY_PRODUCTS = 500_000
"""Rows times weights. From 2**19 on, OpenBLAS starts threads on a CPU without AVX-512, and a
product then takes hundreds of times as long whenever the other cores are busy."""


class Inference:
    """Maps NumPy inputs to a network's NumPy outputs.

    A small dense network runs in NumPy, on a copy of its weights, unless `numpy_inference` is off.
    Any other runs as a graph; with convolutions, a single row has a graph of its own.
    """

    def __init__(self, network: BaseNetwork, preset: Preset, device: str) -> None:
        self._network = network
        self._device = device
        self._graph = GraphFunction(network, device, eager=preset.eager)
        convolves = any(len(weight.shape) > 2 for weight in network.trainable_weights)
        self._single_row: GraphFunction | None = self._graph
        if convolves and not preset.eager:
            self._single_row = None
        self._may_use_xla = preset.use_xla and network.precision == "float32" and not network.tables
        self._may_translate = preset.numpy_inference and not preset.eager and not convolves
        self._read_weights = GraphFunction(self.flat_weights, device)
        self._max_numpy_rows = 0
        self.program: NumpyProgram | None = None
        """The network in NumPy, from the first call on, if it has such a form."""
        self.is_stale = True
        """Whether NumPy's copy of the weights is out of date. Coach's updates and any `assign` in
        Python see to this. Set it after a `tf.function` of your own has changed the weights."""
        self._version = 0
        for variable in network.weights:
            variable.assign = functools.partial(self._assign, variable.assign)

    def __call__(self, inputs: Arrays) -> Arrays:
        if self._may_translate:
            self._translate(inputs)
        rows = len(next(iter(inputs.values())))
        if self.program is None or rows > self._max_numpy_rows:
            graph = self._graph if rows != 1 else self._single_row or self._for_single_rows(inputs)
            outputs: Arrays = graph(inputs)
            return outputs
        if self.is_stale:
            self.current_weights()
        return self.program(inputs)

    def current_weights(self) -> Array:
        """Bring NumPy's copy of the weights up to date, and return it as one vector."""
        assert self.program
        if self.is_stale:
            self.load_weights(self._read_weights(), self._version)
        return self.program.weights

    def note_change(self) -> int:
        """Mark NumPy's copy as out of date, and return a number for the weights as they now are."""
        self.is_stale = True
        self._version += 1
        return self._version

    def flat_weights(self) -> Tensor:
        """The weights that NumPy uses, as one vector. It is empty where NumPy does not act."""
        variables = self.program.variables if self.program else []
        vectors = [tf.reshape(tf.cast(variable, tf.float32), [-1]) for variable in variables]
        return tf.concat([tf.zeros(0), *vectors], axis=0)

    def load_weights(self, flat: Array, version: int) -> None:
        """Take a value of `flat_weights`, unless the weights have changed since that `version`.

        A graph that was traced before the first call here returned no weights, and leaves it stale.
        """
        if self.program and flat.size == self.program.size and version == self._version:
            self.program.load_weights(flat)
            self.is_stale = False

    def _for_single_rows(self, inputs: Arrays) -> GraphFunction:
        """Make the graph for one image, and compile it with XLA if the network is small.

        Small means that each convolution in the graph has become a matrix product (im2col).
        XLA's own convolutions are faster still at that size.
        """
        self._single_row = GraphFunction(self._network, self._device, fixed_shapes=True)
        operations = self._single_row.trace(inputs).graph.get_operations()
        if self._may_use_xla and not any("Conv" in op.type for op in operations):
            compiled = GraphFunction(self._network, self._device, xla=True)
            # If XLA fails, the uncompiled graph is used, which is a little slower.
            with suppress(tf.errors.OpError), plain_convolutions():
                compiled(inputs)
                self._single_row = compiled
        return self._single_row

    def _assign(self, assign: Callable[[Any], Any], value: Any) -> Any:
        self.note_change()
        return assign(value)

    def _translate(self, inputs: Arrays) -> None:
        self._may_translate = False
        graph = GraphFunction(self._network, self._device)
        with plain_convolutions():
            concrete = graph.trace(inputs)
        try:
            program = NumpyProgram(concrete, sorted(inputs), graph.output_names)
        except UnknownOperationError:
            return
        self._max_numpy_rows = MAX_NUMPY_PRODUCTS // max(program.size, 1)
        if self._max_numpy_rows:
            self.program = program
