"""Checking whether TensorFlow can use this machine's GPU."""

import os

from coach.console.console import Console
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.gpu_probe import CONVOLUTION, XLA, ProbeFailure, probe_device
from coach.gpus import installed_gpus, visible_gpus
from coach.parameters import Preset
from coach.processes import has_process_groups

DEVICE = "/GPU:0"
_INSTALL = (
    "Install the gpu extra, which has CUDA's libraries: pip install \".[gpu]\" in Coach's checkout."
)
_USE_THE_CPU = "Set device = 'cpu' to train without the GPU."


def check_gpu(preset: Preset) -> Remark:
    """Check that this preset would have a working GPU, by trying it in a child process."""
    from coach import backend

    if preset.device == "cpu":
        return Note("device is 'cpu', so no GPU was tried.")
    if backend.GPUS:
        return _try_gpu(preset)
    if cards := installed_gpus():
        return _unseen_gpu(cards[0].name)
    if preset.device == "gpu":
        symptom = "device is 'gpu', but neither TensorFlow nor an NVIDIA driver reports a GPU."
        return Fault("unseen-gpu", symptom, "device", f"Install NVIDIA's driver. {_USE_THE_CPU}")
    return Note("No NVIDIA driver reports a GPU, so the network will run on the CPU.")


def _unseen_gpu(card: str) -> Fault:
    symptom = f"The driver reports {card}, but TensorFlow sees no GPU."
    if visible_gpus():
        fix = f"{_INSTALL} With -v, TensorFlow says which it misses. {_USE_THE_CPU}"
        return Fault("unseen-gpu", symptom, ".[gpu]", fix)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    fix = f"Unset CUDA_VISIBLE_DEVICES, which is {visible!r} and hides every card. {_USE_THE_CPU}"
    return Fault("unseen-gpu", symptom, "CUDA_VISIBLE_DEVICES", fix)


def _try_gpu(preset: Preset) -> Remark:
    if not has_process_groups():
        return Note("TensorFlow sees a GPU. It was not tried, which needs Linux or macOS.")
    cards = visible_gpus()
    gpu = f"the GPU ({cards[0].name})" if cards else "the GPU"
    Console().notice(f"Trying {gpu}. On a new card, that can take minutes.")
    failure = probe_device(DEVICE, [CONVOLUTION, XLA] if preset.use_xla else [CONVOLUTION])
    if failure:
        return _broken_gpu(gpu, failure)
    with_xla = ", also through XLA" if preset.use_xla else ""
    return Note(f"A convolution ran on {gpu}{with_xla}.")


def _broken_gpu(gpu: str, failure: ProbeFailure) -> Fault:
    cause = failure.cause.rstrip(".") + "."
    if "PTX" in cause or "NO_BINARY_FOR_GPU" in cause or "LLVM ERROR" in cause:
        cause += " The usual cause is a card that is newer than this TensorFlow's CUDA build."
    if failure.stage == XLA:
        symptom = f"A convolution runs on {gpu}, but fails through XLA: {cause}"
        fix = "Set use_xla = False. If training still fails, set device = 'cpu'."
        return Fault("broken-gpu", symptom, "use_xla", fix)
    symptom = f"TensorFlow sees {gpu}, but a small convolution fails on it: {cause}"
    return Fault("broken-gpu", symptom, "device", _USE_THE_CPU)
