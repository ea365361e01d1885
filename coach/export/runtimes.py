"""Writing each format, and running it as its users will."""

import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coach.backend import tf
from coach.errors import CoachError, InputError
from coach.export.check import LoadedFile
from coach.export.formats import ONNX, SAVED_MODEL, TFLITE, Format
from coach.export.signature import Signature

# Otherwise onnxruntime reports to its makers. It reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

OPSET = 17
METADATA = "coach"
"""The name under which a file holds its description."""
_LONGEST_REASON = 400
"""How many characters of a converter's error are shown."""


@dataclass(frozen=True)
class Runtime:
    """Writes and loads one format, and turns its libraries' errors into refusals."""

    format: Format
    _write: Callable[[Any, Signature, Path], None]
    _load: Callable[[Path], LoadedFile]

    def write(self, function: Any, signature: Signature, path: Path) -> None:
        """Convert a frozen `tf.function`, and write it with its description."""
        with self._explaining_errors():
            self._write(function, signature, path)

    def load(self, path: Path) -> LoadedFile:
        """Open a file as a function from named inputs to named outputs."""
        with self._explaining_errors():
            file = self._load(path)

        def run(inputs: Any) -> Any:
            with self._explaining_errors():  # some operations are refused only at their first use
                return file(inputs)

        return run

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Hide the libraries' messages, and raise their errors as `InputError`."""
        try:
            with _silenced():
                yield
        except (CoachError, OSError):
            raise
        except Exception as error:  # each of these libraries has classes of its own
            missing = re.findall(r"'tf\.(\w+)' op is neither", str(error))  # TFLite's wording
            if missing:
                raise _missing_operations(self.format, missing) from error
            reason = " ".join(str(error).split())[:_LONGEST_REASON]
            raise InputError(
                f"{self.format.name} cannot hold this policy ({reason}). Try another format."
            ) from error


def _missing_operations(file_format: Format, operations: list[str]) -> InputError:
    """Return the refusal of a policy that uses operations which the format lacks."""
    return InputError(
        f"{file_format.name} cannot hold this policy, as it has no operation for TensorFlow's "
        f"{', '.join(sorted(set(operations)))}. Write that layer otherwise, or export a "
        "SavedModel, which has them all."
    )


@contextmanager
def _silenced() -> Iterator[None]:
    """Hide logs, warnings and native code's output to stderr, unless -v was given."""
    is_verbose = os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3"
    if is_verbose:
        yield
        return
    sys.stderr.flush()
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as stderr:
        level = logging.root.manager.disable
        logging.disable()
        os.dup2(nowhere.fileno(), 2)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            os.dup2(stderr.fileno(), 2)
            logging.disable(level)


def _write_saved_model(function: Any, signature: Signature, path: Path) -> None:
    module = tf.Module()
    module.policy = function
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), function, options)
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / f"{METADATA}.json").write_text(signature.to_json())


def _load_saved_model(path: Path) -> LoadedFile:
    module = tf.saved_model.load(str(path))

    def run(inputs: Any) -> Any:
        tensors = tf.nest.map_structure(tf.constant, inputs)
        outputs = module.signatures["serving_default"](**tensors)
        return {name: output.numpy() for name, output in outputs.items()}

    return run


def _write_tflite(function: Any, signature: Signature, path: Path) -> None:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        _write_saved_model(function, signature, Path(folder))
        converted = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(converted))
    # A metadata entry holds the index of a buffer, which holds the data.
    buffer = schema.BufferT()
    buffer.data = signature.to_json().encode()
    entry = schema.MetadataT()
    entry.name = METADATA
    entry.buffer = len(model.buffers)
    model.buffers.append(buffer)
    model.metadata.append(entry)
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _load_tflite(path: Path) -> LoadedFile:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    return lambda inputs: runner(**inputs)


def _write_onnx(function: Any, signature: Signature, path: Path) -> None:
    import onnx
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=OPSET)
    graph = model.graph
    _repair_onnx_nodes(graph)
    # tf2onnx leaves an operation that it does not know as it was.
    missing = [node.op_type for node in graph.node if not onnx.defs.has(node.op_type)]
    if missing:
        raise _missing_operations(ONNX, missing)
    # Declare the inputs and outputs again: in the signature's order, and with a named batch axis.
    for values, ports in ((graph.input, signature.inputs), (graph.output, signature.outputs)):
        types = {value.name: value.type.tensor_type.elem_type for value in values}
        del values[:]
        values.extend(
            onnx.helper.make_tensor_value_info(name, types[name], ["batch", *port.shape])
            for name, port in ports.items()
        )
    model.metadata_props.add(key=METADATA, value=signature.to_json())
    path.write_bytes(model.SerializeToString())


def _repair_onnx_nodes(graph: Any) -> None:
    """Rewrite the two kinds of node that tf2onnx converts wrongly or not at all."""
    from onnx.helper import make_node

    # Go backwards, so that inserting a node does not move those that are still to come.
    for index, node in reversed(list(enumerate(graph.node))):
        added = f"{node.name}/mended"
        if node.op_type == "Pad" and len(node.input) > 2:
            # tf2onnx casts a boolean tensor to floats to pad it, but not the value it pads with.
            graph.node.insert(index, make_node("CastLike", [node.input[2], node.input[0]], [added]))
            node.input[2] = added
        elif node.op_type == "Erfc":
            # GELU uses erfc(x), which ONNX lacks. It is 1 - erf(x).
            one = f"{added}/one"
            graph.node.insert(index, make_node("Erf", node.input, [added]))
            graph.node.insert(index, make_node("Constant", [], [one], value_float=1.0))
            node.CopyFrom(make_node("Sub", [one, added], node.output, node.name))


def _load_onnx(path: Path) -> LoadedFile:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


RUNTIMES = {
    ONNX: Runtime(ONNX, _write_onnx, _load_onnx),
    TFLITE: Runtime(TFLITE, _write_tflite, _load_tflite),
    SAVED_MODEL: Runtime(SAVED_MODEL, _write_saved_model, _load_saved_model),
}
