"""Run folders with random weights, which cost no training, and files driven as users drive them."""

import os

import numpy as np

from coach.parameters.validation import validate
from coach.preprocessing.interface import Interface
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import write_config
from coach.training.builder import build_agent

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

SUFFIXES = (".onnx", ".tflite", ".savedmodel")


def random_run(folder, preset, observations, actions, *, masked=False, labels=(), spread=0.5):
    """Its weights are far from the initial ones, so that its actions depend on what it sees."""
    preset, random = validate(preset), np.random.default_rng(0)
    interface = Interface(observations, actions, masked, frozenset(labels))
    *_, env_spec = interface.translators(preset.env, preset.rescaling_interpolation_type)
    network = build_agent(preset, env_spec, envs=1, seed=0).network
    for weight in network.trainable_weights:
        scale = spread / np.sqrt(np.prod(weight.shape[:-1]))
        weight.assign_add(random.normal(0, scale, weight.shape).astype(np.float32))
    blank = env_spec.blank_observations(9)
    network.reader.observe(
        {key: random.normal(0.3, 2, array.shape) for key, array in blank.items()}
    )
    folder.mkdir()
    write_config(folder, preset, interface, seed=0)
    Checkpoint(network.get_weights(), {}).write(folder, "latest")
    return folder


def open_file(path):
    """A function from named inputs to named outputs, with nothing of Coach's in it."""
    if path.suffix == ".onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))
    if path.suffix == ".tflite":
        from ai_edge_litert.interpreter import Interpreter

        return Interpreter(str(path)).get_signature_runner()
    import tensorflow as tf

    module = tf.saved_model.load(str(path))
    return lambda **inputs: {
        name: output.numpy()
        for name, output in module.signatures["serving_default"](**inputs).items()
    }
