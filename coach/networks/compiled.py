"""A function as one TensorFlow graph, traced once for all batch sizes."""

from collections.abc import Callable
from typing import Any

from coach.backend import tf


class Compiled:
    """Takes and returns NumPy arrays, nested in any way. Only their first axis may vary."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graph: Any = None

    def __call__(self, *args: Any) -> Any:
        if self._graph is None:
            self._trace(args)
        results = self._graph(*map(tf.constant, tf.nest.flatten(args)))
        return tf.nest.pack_sequence_as(self._outputs, [result.numpy() for result in results])

    def _trace(self, args: tuple[Any, ...]) -> None:
        structure = tf.nest.map_structure(lambda _: 0, args)

        # TensorFlow binds a flat list of arguments much faster than a nested one.
        def flat_function(*flat: Any) -> Any:
            self._outputs = self._function(*tf.nest.pack_sequence_as(structure, flat))
            return tf.nest.flatten(self._outputs)

        specs = [
            tf.TensorSpec([None, *array.shape[1:]] if array.ndim else [], array.dtype)
            for array in tf.nest.flatten(args)
        ]
        self._graph = tf.function(flat_function, autograph=False).get_concrete_function(*specs)
