"""Trying a device in a child process, where even an abort in native code can be reported.

On a card that is newer than TensorFlow's CUDA build, a kernel can fail with
`CUDA_ERROR_INVALID_PTX`, and XLA can abort the process.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from coach.processes import ChildDiedError, ChildHungError, ChildProcess, connect_to_parent

CHILD_MODULE = "coach.doctor.gpu_probe"
SECONDS_PER_STAGE = 300
"""It is generous, because the driver may first have to compile TensorFlow's kernels."""
CONVOLUTION = "convolution"
XLA = "xla"

_PASSED = b""
_MAX_CAUSE_LENGTH = 300
_FATAL_LINE = re.compile(r"CUDA_ERROR_|CUDNN_STATUS_|LLVM ERROR|Check failed|^F\d{4} |: F ")


@dataclass(frozen=True)
class ProbeFailure:
    """The first stage that failed, and what TensorFlow said about it."""

    stage: str
    cause: str


def probe_device(device: str, stages: Sequence[str]) -> ProbeFailure | None:
    """Run the stages in order on a device such as `'/GPU:0'`. Returns None if all pass."""
    with tempfile.TemporaryFile() as output:
        show_errors = {"TF_CPP_MIN_LOG_LEVEL": "2"}
        child = ChildProcess(CHILD_MODULE, [device, *stages], variables=show_errors, output=output)
        try:
            for stage in stages:
                child.expect_within(SECONDS_PER_STAGE)
                try:
                    answer = child.receive()
                except ChildHungError:
                    return ProbeFailure(stage, f"no answer came in {SECONDS_PER_STAGE} seconds")
                except ChildDiedError as how:
                    output.seek(0)
                    last_words = _most_telling_line(output.read().decode(errors="replace"))
                    return ProbeFailure(stage, f"its process died ({how}). {last_words}".strip())
                if answer != _PASSED:
                    return ProbeFailure(stage, _most_telling_line(answer.decode()))
        finally:
            child.kill()
    return None


def _most_telling_line(text: str) -> str:
    """The first line that names a CUDA error or a fatal one, or else the last line."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    for line in lines:
        if match := _FATAL_LINE.search(line):
            start = max(0, match.start() - _MAX_CAUSE_LENGTH // 2)
            return line[start : start + _MAX_CAUSE_LENGTH]
    return lines[-1][:_MAX_CAUSE_LENGTH] if lines else ""


# The child's side


def _convolve(device: str, *, jit_compile: bool) -> None:
    """Run a small convolution and its gradient, and compare them with the known answer."""
    from coach.backend import tf

    @tf.function(jit_compile=jit_compile)  # type: ignore[untyped-decorator]
    def step(images: Any, kernel: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(kernel)
            features = tf.nn.relu(tf.nn.conv2d(images, kernel, strides=1, padding="VALID"))
        return tf.reduce_mean(features), tf.reduce_mean(tape.gradient(features, kernel))

    tf.config.set_soft_device_placement(False)  # or TensorFlow would quietly use the CPU
    with tf.device(device):
        feature, gradient = step(tf.ones([2, 6, 6, 4]), tf.ones([3, 3, 4, 8]))
    # A feature sums 3 * 3 * 4 ones, and a weight takes part in 2 * 4 * 4 features.
    if abs(float(feature) - 36) < 0.1 and abs(float(gradient) - 32) < 0.1:
        return
    raise ArithmeticError(f"it computed {float(feature)} and {float(gradient)}, not 36 and 32")


def run_stage(device: str, stage: str) -> None:
    """Run one stage in this process, and raise if it fails."""
    _convolve(device, jit_compile=stage == XLA)


def serve(run: Callable[[str, str], None] = run_stage) -> None:
    """Run the stages on the command line, and send the parent the outcome of each."""
    device, *stages, _ = sys.argv[1:]  # the last argument is the connection's
    with connect_to_parent() as parent:
        for stage in stages:
            try:
                run(device, stage)
            except Exception as error:
                parent.send_bytes(f"{type(error).__name__}: {error}".encode(errors="replace"))
                return
            parent.send_bytes(_PASSED)


if __name__ == "__main__":
    serve()
