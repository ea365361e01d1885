"""TensorFlow and Keras, imported quietly and set up for speed. Import them from here."""

import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from coach.deferred_imports import imports_deferred

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
_QUIET = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"


@contextmanager
def _native_output_held_back() -> Iterator[None]:
    """Hold back what native code writes before its log level applies, unless the block fails."""
    if not _QUIET:
        yield
        return
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            stderr.write(held.read())
            raise
        finally:
            os.dup2(stderr.fileno(), 2)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Pause the garbage collector. An import makes a million objects and next to no garbage.

    Afterwards it ignores all objects that exist by then, the user's too, or each full collection
    would walk them again. They are still freed, unless they are part of a cycle.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()


# Keras imports these for sound files and picture galleries, which takes about a second.
_SELDOM_USED = ("scipy.signal", "matplotlib.pyplot")

with _native_output_held_back(), _garbage_collection_paused(), imports_deferred(*_SELDOM_USED):
    import keras
    import tensorflow as tf

    GPUS = tf.config.list_physical_devices("GPU")

if _QUIET:
    tf.get_logger().setLevel(logging.ERROR)
for _gpu in GPUS:
    with suppress(RuntimeError):  # the user's own code has already started it
        tf.config.experimental.set_memory_growth(_gpu, True)

__all__ = ["Tensor", "Tensors", "keras", "tf"]

Tensor = Any
"""A TensorFlow tensor. TensorFlow ships no types."""
Tensors = dict[str, Tensor]

_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_ISAS_WITHOUT_BFLOAT16 = {
    *("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2"),
    *("AVX512_CORE", "AVX512_CORE_VNNI"),
}
"""Values of `ONEDNN_MAX_CPU_ISA` that keep oneDNN from the processor's bfloat16 instructions."""


def default_device() -> str:
    """The full name of the device that new operations go to, inside any `tf.device` scope."""
    return str(tf.identity(0.0).device)


def has_bfloat16() -> bool:
    """Whether the default device computes in bfloat16. Emulated, it is slower than float32."""
    device = tf.DeviceSpec.from_string(default_device())
    if device.device_type == "GPU":
        card = tf.config.get_visible_devices("GPU")[0]
        details = tf.config.experimental.get_device_details(card)
        return bool(details.get("compute_capability", (0, 0)) >= (8, 0))
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    if os.environ["TF_ENABLE_ONEDNN_OPTS"] != "1" or limit.upper() in _ISAS_WITHOUT_BFLOAT16:
        return False
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and not _BFLOAT16_FLAGS.isdisjoint(cpu.read_text().split())
