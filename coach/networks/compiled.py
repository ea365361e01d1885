"""A function as one TensorFlow graph, traced once for all batch sizes."""

from collections.abc import Callable
from typing import Any

from coach.backend import direct_caller, tf


class Compiled:
    """Takes NumPy arrays, nested in any way, of which only the first axis may vary.

    It returns what the function does, as NumPy arrays: one, or a flat dict or list of them.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._call: Callable[[list[Any]], list[Any]] | None = None

    def __call__(self, *args: Any) -> Any:
        if self._call is None:
            self._call = direct_caller(self._trace(args))
        results = self._call(tf.nest.flatten(args))
        if isinstance(self._outputs, dict):
            return dict(zip(self._outputs, results, strict=True))
        return results if isinstance(self._outputs, list) else results[0]

    def _trace(self, args: tuple[Any, ...]) -> Any:
        structure = tf.nest.map_structure(lambda _: 0, args)

        def flat_function(*flat: Any) -> Any:
            outputs = self._function(*tf.nest.pack_sequence_as(structure, flat))
            self._outputs = dict(sorted(outputs.items())) if isinstance(outputs, dict) else outputs
            return tf.nest.flatten(outputs)

        specs = [
            tf.TensorSpec([None, *array.shape[1:]] if array.ndim else [], array.dtype)
            for array in tf.nest.flatten(args)
        ]
        return tf.function(flat_function, autograph=False).get_concrete_function(*specs)
