"""A function as one TensorFlow graph, traced once for all batch sizes."""

from collections.abc import Callable
from typing import Any

from coach.backend import direct_caller, tf


class Compiled:
    """Takes NumPy arrays, nested in any way, of which only the first axis may vary.

    It returns what the function does, as NumPy arrays: one, or a flat dict or list of them.
    """

    def __init__(
        self, function: Callable[..., Any], *, xla: bool = False, fixed: bool = False
    ) -> None:
        """Through XLA, not even the first axis may vary."""
        self._function, self._xla, self._fixed = function, xla, fixed or xla
        self._graph: Any = None
        self.names: list[str] = []
        """The keys of a dict that it returns, in the order of the graph's outputs."""

    def __call__(self, *args: Any) -> Any:
        if self._graph is None:
            self.trace(*args)
        results = self._call(tf.nest.flatten(args))
        if self._form is dict:
            return dict(zip(self.names, results, strict=True))
        return results if self._form is list else results[0]

    def trace(self, *args: Any) -> Any:
        """The concrete function, whose inputs are the flattened `args`."""
        structure = tf.nest.map_structure(lambda _: 0, args)

        def flat_function(*flat: Any) -> Any:
            outputs = self._function(*tf.nest.pack_sequence_as(structure, flat))
            self._form = next((form for form in (dict, list) if isinstance(outputs, form)), None)
            self.names = sorted(outputs) if self._form is dict else []
            return tf.nest.flatten(outputs)

        def spec(array: Any) -> Any:
            is_fixed = self._fixed or not array.ndim
            return tf.TensorSpec(array.shape if is_fixed else [None, *array.shape[1:]], array.dtype)

        function = tf.function(flat_function, autograph=False, jit_compile=self._xla)
        self._graph = function.get_concrete_function(*map(spec, tf.nest.flatten(args)))
        self._call = direct_caller(self._graph)
        return self._graph
