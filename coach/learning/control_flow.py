"""Loops and branches that work eagerly and in a graph, on nested dicts and lists of tensors."""

from collections.abc import Callable
from typing import Any

from coach.backend import Tensor, tf


def sum_over(term: Callable[[Tensor], Any], count: Tensor, rows: Tensor = 0) -> Any:
    """`term(0) + … + term(count - 1)`, strictly in turn.

    Args:
        rows: the length of any result whose first axis is not known when it is traced.
    """
    if tf.executing_eagerly():
        total = term(tf.constant(0))
        for index in range(1, int(count)):
            total = add(total, term(tf.constant(index)))
        return total

    traced = _trace(term, tf.TensorSpec([], tf.int32))

    def add_next(index: Tensor, total: Any) -> tuple[Tensor, Any]:
        return index + 1, add(total, traced(index))

    start = (0, _zeros_like_results(traced, rows))
    return tf.while_loop(lambda index, _: index < count, add_next, start, parallel_iterations=1)[1]


def result_or_zeros(condition: Tensor, function: Callable[[], Any], rows: Tensor = 0) -> Any:
    """`function()` where the condition holds, and otherwise zeros; or eagerly, `None`."""
    if tf.executing_eagerly():
        return function() if condition else None
    traced = _trace(lambda: function())
    return tf.cond(condition, lambda: traced(), lambda: _zeros_like_results(traced, rows))


def add(first: Any, second: Any) -> Any:
    """The sum of two results. A dict's entry that only one of them has is kept as it is."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict):
        return {key: add(first.get(key), second.get(key)) for key in {**first, **second}}
    if isinstance(first, list | tuple):
        return type(first)(add(*pair) for pair in zip(first, second, strict=True))
    return first + second


def _trace(function: Callable[..., Any], *specs: Any) -> Any:
    """Trace a function ahead of a loop or a branch, which must know what it returns."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _zeros_like_results(traced: Any, rows: Tensor) -> Any:
    def zeros(tensor: Tensor) -> Tensor:
        if tensor.shape.is_fully_defined():
            return tf.zeros(tensor.shape, tensor.dtype)
        return tf.ensure_shape(tf.zeros([rows, *tensor.shape[1:]], tensor.dtype), tensor.shape)

    return tf.nest.map_structure(zeros, traced.structured_outputs)
