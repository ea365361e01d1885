"""A Python function of tensors, called on NumPy arrays: as one graph, through XLA, or eagerly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from coach.backend import tf
from coach.learning.devices import HOST

FlatCall = Callable[[list[Any]], list[Any]]
"""From a flat list of NumPy arrays to one of tensors."""
_ADVICE = "This code is traced into a graph. To see values, run with --eager."
_NO_PRIVATE_INTERFACE = (ImportError, AttributeError, TypeError)


class GraphFunction:
    """Runs a function of tensors on NumPy arrays, and traces it only once.

    Each argument is an array or a flat dict of arrays. Later calls must have the same keys and
    shapes, but for the first axis. The result is likewise an array, or a flat dict or list of them.

    Args:
        device: where it runs.
        eager: do not trace it, so that the function sees values.
        xla: compile it with XLA, which implies `fixed_shapes`.
        fixed_shapes: trace it for exactly the shapes of the first call.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        device: str,
        *,
        eager: bool = False,
        xla: bool = False,
        fixed_shapes: bool = False,
    ) -> None:
        self._function = function
        self._device = device
        self._eager = eager
        self._xla = xla
        self._fixed_shapes = fixed_shapes or xla
        self._call: FlatCall | None = None
        self._concrete: Any = None
        self._keys: list[list[str] | None] = []
        """For each argument that is a dict, its keys in the order of the graph's inputs."""
        self._result_type: type | None = None
        self.output_names: list[str] = []
        """The keys of a dict that it returns, in the order of the graph's outputs."""

    def __call__(self, *args: Any) -> Any:
        if self._eager:
            return self._call_eagerly(args)
        results = [result.numpy() for result in self._call_graph(args)]
        if self._result_type is dict:
            return dict(zip(self.output_names, results, strict=True))
        return results if self._result_type is list else results[0]

    def start(self, *args: Any) -> Any:
        """Call a function that has a single result, and return that as a tensor.

        While TensorFlow queues its operations, this does not wait for the function to end.
        """
        if self._eager:
            with tf.device(self._device):
                return self._function(*map(_to_tensors, args))
        return self._call_graph(args)[0]

    @property
    def needs_tracing(self) -> bool:
        """Whether its next call will be its first as a graph."""
        return self._call is None and not self._eager

    def dry_run(self, *args: Any) -> Callable[[], object]:
        """A call with these arguments that changes nothing, and that any thread may make.

        It runs on stand-ins for the variables. Later real calls find the function compiled.
        """
        if self._call is None:
            self.trace(*args)
        flat = self._flatten(args)
        try:
            with tf.device(self._device):
                captured = [_stand_in(each) for each in self._concrete.captured_inputs]
            handles = [getattr(each, "handle", each) for each in captured]
            call = _direct_caller(self._concrete, self._device, handles)
        except (*_NO_PRIVATE_INTERFACE, ValueError):  # the first real call then compiles it
            return lambda: None
        return lambda keep_alive=captured: call(flat)  # type: ignore[misc]

    def _call_graph(self, args: tuple[Any, ...]) -> list[Any]:
        if self._call is None:
            self.trace(*args)
        assert self._call is not None
        return self._call(self._flatten(args))

    def trace(self, *args: Any) -> Any:
        """Trace the function for arguments like these, and return the concrete function."""
        self._keys = [sorted(arg) if isinstance(arg, dict) else None for arg in args]
        types = [type(arg) for arg in args]

        def flat_function(*flat: Any) -> list[Any]:
            with tf.device(self._device):
                return self._flatten_result(self._function(*self._unflatten(flat, types)))

        function = tf.function(flat_function, autograph=False, jit_compile=self._xla)
        with advising_eager(), tf.device(self._device):
            self._concrete = function.get_concrete_function(*map(self._spec, self._flatten(args)))
        self._call = make_caller(self._concrete, self._device)
        return self._concrete

    def _call_eagerly(self, args: tuple[Any, ...]) -> Any:
        with tf.device(self._device):
            result = self._function(*map(_to_tensors, args))
        if isinstance(result, dict):
            return {key: tf.convert_to_tensor(value).numpy() for key, value in result.items()}
        return tf.nest.map_structure(lambda value: tf.convert_to_tensor(value).numpy(), result)

    def _flatten(self, args: tuple[Any, ...]) -> list[Any]:
        flat = []
        for arg, keys in zip(args, self._keys, strict=True):
            if keys is None:
                flat.append(arg)
            elif len(arg) == len(keys):
                flat += [arg[key] for key in keys]
            else:
                raise KeyError(f"This graph was traced for the keys {keys}, not {sorted(arg)}.")
        return flat

    def _unflatten(self, flat: tuple[Any, ...], types: list[type]) -> list[Any]:
        tensors = iter(flat)
        return [
            next(tensors) if keys is None else cls({key: next(tensors) for key in keys})
            for keys, cls in zip(self._keys, types, strict=True)
        ]

    def _flatten_result(self, result: Any) -> list[Any]:
        if isinstance(result, dict):
            self._result_type = dict
            self.output_names = sorted(result)
            return [result[name] for name in self.output_names]
        self._result_type = list if isinstance(result, list) else None
        return result if isinstance(result, list) else [result]

    def _spec(self, array: Any) -> Any:
        if self._fixed_shapes or not array.ndim:
            return tf.TensorSpec(array.shape, array.dtype)
        return tf.TensorSpec([None, *array.shape[1:]], array.dtype)


@contextmanager
def advising_eager() -> Iterator[None]:
    """Mention `--eager` if code that is traced here fails because it wants a tensor's value."""
    try:
        yield
    except (AttributeError, TypeError, NotImplementedError) as error:
        if "symbolic" in str(error).lower() and _ADVICE not in getattr(error, "__notes__", ()):
            error.add_note(_ADVICE)
        raise


def _stand_in(captured: Any) -> Any:
    """For a variable's handle, a new variable of its shape. Any other tensor stays as it is.

    Raises:
        ValueError: for another kind of resource, or a variable without a fixed shape.
    """
    from tensorflow.python.ops.resource_variable_ops import get_eager_safe_handle_data

    if captured.dtype != tf.resource:
        return captured
    (held,) = get_eager_safe_handle_data(captured).shape_and_type
    return tf.Variable(tf.zeros(tf.TensorShape(held.shape), tf.as_dtype(held.dtype)))


def _to_tensors(arg: Any) -> Any:
    if isinstance(arg, dict):
        return type(arg)({key: tf.constant(array) for key, array in arg.items()})
    return tf.constant(arg)


def make_caller(concrete: Any, device: str) -> FlatCall:
    """The fastest way to call a concrete function on `device` that this TensorFlow has.

    Its inputs are made on the host, so that frames cross to a GPU once, where they are needed.
    """
    try:
        return _direct_caller(concrete, device, concrete.captured_inputs)
    except _NO_PRIVATE_INTERFACE:
        return _public_caller(concrete, device)


def _public_caller(concrete: Any, device: str) -> FlatCall:
    def call(arrays: list[Any]) -> list[Any]:
        with tf.device(HOST):
            inputs = [tf.constant(array) for array in arrays]
        with tf.device(device):
            return list(concrete(*inputs))

    return call


def _direct_caller(concrete: Any, device: str, captured: list[Any]) -> FlatCall:
    """A call through TensorFlow's private interface.

    The public one spends twice as long on checking its arguments as a small network takes.
    """
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import core
    from tensorflow.python.eager.context import context
    from tensorflow.python.framework.ops import EagerTensor

    runtime = context()
    runtime.ensure_initialized()
    handle, execute = runtime._handle, pywrap_tfe.TFE_Py_Execute
    failure, to_exception = core._NotOkStatusException, core._status_to_exception
    options = runtime.function_call_options.as_attrs()
    attributes = tuple(each for pair in options.items() for each in pair)
    name, count = concrete.name, len(concrete.outputs)
    execute(handle, HOST, "Identity", [EagerTensor(0.0, HOST, None)], ("T", 1), 1)  # or raise

    def call(arrays: list[Any], keep_alive: Any = concrete) -> list[Any]:
        inputs = [EagerTensor(array, HOST, None) for array in arrays] + captured
        try:
            results = execute(handle, device, name, inputs, attributes, count)
        except failure as error:
            raise to_exception(error) from None
        return results or []

    return call
