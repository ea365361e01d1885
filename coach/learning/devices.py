"""Where an agent's networks run, and how TensorFlow is set up for that."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from coach.backend import GPUS, default_device, tf
from coach.errors import InputError
from coach.gpus import process_has_one_run, visible_gpus
from coach.parameters import Preset
from coach.resources import usable_cores

HOST = "/job:localhost/replica:0/task:0/device:CPU:0"
INSTALL_ADVICE = "Install Coach with CUDA's libraries: pip install '.[gpu]' in its folder."

_has_enabled_determinism = False


@dataclass(frozen=True)
class Placement:
    """The devices of one agent. Its weights are on the first, and all share each minibatch."""

    devices: tuple[str, ...]
    is_gpu: bool

    @classmethod
    def current(cls, count: int = 1) -> "Placement":
        """The device of the enclosing `tf.device` scope; for a GPU, with `count - 1` others."""
        first, gpus = default_device(), usable_gpus()
        if first not in gpus:
            return cls((first,), is_gpu=False)
        others = [name for name in gpus if name != first]
        return cls((first, *others[: count - 1]), is_gpu=True)

    def scope(self) -> Any:
        """A context in which variables are made and operations run on the first device."""
        return tf.device(self.devices[0])

    @property
    def kind(self) -> str:
        return "GPU" if self.is_gpu else "CPU"

    def __str__(self) -> str:
        if len(self.devices) == 1:
            return self.kind
        return f"{self.kind} ({len(self.devices)} devices)"


def usable_gpus() -> list[str]:
    """The full names of the GPUs that TensorFlow can use."""
    names = [device.name for device in tf.config.list_logical_devices("GPU")]
    return [f"/job:localhost/replica:0/task:0{name}" for name in names]


def cpu_and_gpu(preset: Preset) -> tuple[str, str | None]:
    """The CPU that an agent would use, and the GPU if it may use one.

    A `tf.device` scope of the user's picks among devices of its kind, and under `'auto'` a scope
    on a CPU rules the GPU out. A run that was trained on a GPU can thus be loaded without one.
    """
    default, gpus = default_device(), usable_gpus()
    if default in gpus:
        return HOST, None if preset.device == "cpu" else default
    return default, gpus[0] if gpus and preset.device == "gpu" else None


def hide_unused_gpus(preset: Preset) -> None:
    """Keep TensorFlow from opening more cards than the preset uses, each of which costs memory.

    That cannot be undone, so it is done only in the command, whose process has no other runs.
    """
    if process_has_one_run.is_set():
        count = 0 if preset.device == "cpu" else preset.num_gpus
        with suppress(RuntimeError):  # the preset's own file has already started TensorFlow
            tf.config.set_visible_devices(GPUS[:count], "GPU")


def require_gpus(preset: Preset) -> None:
    """Refuse a preset that insists on more GPUs than TensorFlow sees."""
    count = len(usable_gpus())
    if preset.device == "gpu" and not count:
        advice = unusable_gpu_notice(preset) or "Set device = 'auto' to use the CPU."
        raise InputError(f"device is 'gpu', but TensorFlow sees none. {advice}")
    if preset.num_gpus > max(count, 1):
        raise InputError(f"num_gpus is {preset.num_gpus}, but TensorFlow sees {count}. Lower it.")


def unusable_gpu_notice(preset: Preset) -> str | None:
    """What to install, if `nvidia-smi` shows a card and TensorFlow has none."""
    if preset.device == "cpu" or usable_gpus():
        return None
    cards = visible_gpus()
    if not cards:
        return None
    return (
        f"This machine has a GPU ({cards[0].name}) that TensorFlow cannot use. {INSTALL_ADVICE} "
        "`coach doctor` checks it, and device = 'cpu' says that the CPU is what you want."
    )


def use_threads(count: int | None) -> bool:
    """Set the threads of each operation. Returns False if TensorFlow has already started.

    `None` leaves a number that the user has given to TensorFlow. Otherwise it is the cores that
    this process may use, since TensorFlow by itself would overlook a CPU quota.
    """
    threading = tf.config.threading
    is_set = threading.get_intra_op_parallelism_threads() or "TF_NUM_INTRAOP_THREADS" in os.environ
    with suppress(RuntimeError):
        # One operation at a time: the order of sums then never depends on timing.
        threading.set_inter_op_parallelism_threads(1)
        if count or not is_set:
            threading.set_intra_op_parallelism_threads(count or usable_cores())
        return True
    return False


def configure_gpu(preset: Preset, *, is_used: bool) -> None:
    """Set the two switches that TensorFlow has for the whole process, as this run needs them."""
    global _has_enabled_determinism
    if is_used:  # TensorFloat-32 multiplies with 10 bits, which is not the float32 asked for
        tf.config.experimental.enable_tensor_float_32_execution(preset.precision != "float32")
    if is_used and preset.seed is not None:  # CPU kernels repeat as they are
        tf.config.experimental.enable_op_determinism()
        _has_enabled_determinism = True
    elif _has_enabled_determinism:  # it is slower, and has no public way back
        from tensorflow.python.framework.config import disable_op_determinism

        disable_op_determinism()
        _has_enabled_determinism = False
