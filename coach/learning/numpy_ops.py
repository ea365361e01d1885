"""The TensorFlow operations that dense networks are made of, in NumPy."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.env_spec import Array

NumpyFunction = Callable[..., Any]


class UnknownOperationError(Exception):
    """A graph has an operation for which there is no NumPy form here."""


def identity(x: Array) -> Array:
    return x


_ELEMENTWISE: dict[str, NumpyFunction] = {
    "AddV2": np.add,
    "BiasAdd": np.add,
    "Cos": np.cos,
    "Elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "Exp": np.exp,
    "Identity": identity,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "RealDiv": np.divide,
    "Relu": lambda x: np.maximum(x, 0),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "SelectV2": np.where,
    "Selu": lambda x: 1.0507009873 * (np.maximum(x, 0) + 1.6732632423 * np.expm1(np.minimum(x, 0))),
    "Sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Sqrt": np.sqrt,
    "Square": np.square,
    "SquaredDifference": lambda x, y: np.square(x - y),
    "StopGradient": identity,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "ZerosLike": np.zeros_like,
}
_REDUCTIONS: dict[str, NumpyFunction] = {
    "All": np.logical_and.reduce,
    "Max": np.maximum.reduce,
    "Mean": np.mean,
    "Sum": np.add.reduce,
}


def in_numpy(tensor: Any, constant: Callable[[Any], Any]) -> tuple[NumpyFunction, Sequence[Any]]:
    """A function that gives this tensor of a graph, and the tensors that it takes.

    `constant` gives the value of a tensor that must not vary, such as an axis.
    """
    op, index = tensor.op, tensor.value_index
    inputs, attribute = list(op.inputs), op.get_attr
    if op.type in _ELEMENTWISE and not (
        op.type == "BiasAdd" and attribute("data_format") != b"NHWC"
    ):
        return _ELEMENTWISE[op.type], inputs
    x, *others = inputs or [None]
    match op.type:
        case "MatMul" if not attribute("transpose_a") and not attribute("transpose_b"):
            return np.dot, inputs
        case "Transpose":
            return operator.methodcaller("transpose", constant(others[0])), [x]
        case "IdentityN":
            return identity, [inputs[index]]
        case "Cast":
            return operator.methodcaller("astype", tensor.dtype.as_numpy_dtype), [x]
        case "LeakyRelu":
            slope = attribute("alpha")
            return lambda a: np.where(a > 0, a, slope * a), [x]
        case "Softmax":
            return _softmax, [x]
        case "Reshape":
            keeps_shape = x.shape.as_list() == tensor.shape.as_list()
            return identity if keeps_shape else operator.methodcaller(
                "reshape", constant(others[0])
            ), [x]
        case "ConcatV2":
            axis = constant(inputs.pop())
            return lambda *parts: np.concatenate(parts, axis), inputs
        case "Split" | "SplitV":
            x, axis = (others[0], x) if op.type == "Split" else (x, others[1])
            return _part(op, index, constant(axis) % x.shape.rank), [x]
        case "Unpack" if attribute("axis") == 0:
            return operator.itemgetter(index), [x]
        case "StridedSlice":
            return operator.itemgetter(_slices(op, *map(constant, others))), [x]
        case "GatherV2" if not attribute("batch_dims"):
            return operator.methodcaller("take", *map(constant, others)), [x]
        case "PadV2":
            widths, value = map(constant, others)
            return lambda a: np.pad(a, widths, constant_values=value), [x]
        case kind if kind in _REDUCTIONS:
            axes, keeps = tuple(np.ravel(constant(others[0])).tolist()), attribute("keep_dims")
            if not keeps and all(x.shape[axis] == 1 for axis in axes):
                return operator.methodcaller("squeeze", axes), [x]
            return lambda a: _REDUCTIONS[kind](a, axis=axes, keepdims=keeps), [x]
    raise UnknownOperationError(op.type)


def _softmax(x: Array) -> Any:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _part(op: Any, index: int, axis: int) -> NumpyFunction:
    """A function that takes one output of a split."""
    sizes = [part.shape[axis] for part in op.outputs]
    if None in sizes:
        raise UnknownOperationError("a split of the batch")
    start = sum(sizes[:index])
    return operator.itemgetter((*[slice(None)] * axis, slice(start, start + sizes[index])))


def _slices(op: Any, begins: list[int], ends: list[int], strides: list[int]) -> tuple[Any, ...]:
    """The NumPy index that a `StridedSlice` operation stands for."""

    def entry(place: int) -> Any:
        def has(mask: str) -> bool:
            return bool(op.get_attr(f"{mask}_mask") >> place & 1)

        if has("ellipsis") or has("new_axis"):
            return ... if has("ellipsis") else None
        if has("shrink_axis"):
            return begins[place]
        begin = None if has("begin") else begins[place]
        end = None if has("end") else ends[place]
        return slice(begin, end, strides[place])

    return tuple(map(entry, range(len(begins))))
