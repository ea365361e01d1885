"""Trains with two logical CPUs standing in for GPUs, and prints what happened as JSON.

Logical devices must be made before TensorFlow starts, so this runs in a process of its own.
"""

import json

import numpy as np

import coach
from coach.backend import keras, tf
from coach.export import export_policy
from coach.learning import devices
from coach.runs.checkpoints import Checkpoint
from coach.visualization import learning_curve
from tests.toys import small_preset

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 3
)
GPUS = [devices.HOST.replace("CPU:0", f"CPU:{index}") for index in (1, 2)]
devices.usable_gpus = lambda: GPUS
learning_curve.draw_curve = lambda *_: None
places = set()


class Spy(keras.layers.Dense):
    """Middleware that notes the devices on which it is traced."""

    def call(self, x):
        y = super().call(x)
        if not tf.executing_eagerly() and y.device:
            places.add(y.device[-5:])
        return y


def train(agent, units, steps, **fields):
    if agent is coach.TD3:
        fields |= {"num_heatup_steps": 56, "batch_size": 1}
    else:
        fields |= {
            "agent__num_consecutive_playing_steps": 31,
            "agent__optimization_epochs": 2,
            "agent__standardize_minibatch_advantages": True,
            "agent__step_until_collecting_full_episodes": False,
            "batch_size": 15,
        }
    preset = small_preset("Pendulum-v1", agent, evaluation_episodes=0, use_xla=False, **fields)
    preset.agent.middleware_type, preset.prefetch_batches = Spy, False
    preset.agent.layer_arguments = {"middleware": {"units": units}}
    preset.learning_rate, preset.agent.adam_epsilon = 1e-3, 1e-3
    places.clear()
    with tf.device(GPUS[0]):  # where TensorFlow puts things when it has a GPU
        run = coach.train(preset, steps)
    return run, preset, [run.summary["device"], *sorted(places)]


def weights(run):
    return np.concatenate([each.ravel() for each in Checkpoint.read(run.path, "latest").weights])


results = {
    "small": train(coach.PPO, 8, 0)[2],
    "small, asked for": train(coach.PPO, 8, 0, device="gpu")[2],
    "large, on the cpu": train(coach.PPO, 4200, 0, device="cpu")[2],
}
for agent in (coach.PPO, coach.TD3):
    start = weights(train(agent, 4200, 0)[0])
    one, preset, results[f"{agent.__name__}"] = train(agent, 4200, 62)
    two, _, results[f"{agent.__name__} on two"] = train(agent, 4200, 62, num_gpus=2)
    moved, apart = (np.abs(weights(one) - other).max() for other in (start, weights(two)))
    results[f"{agent.__name__} apart"] = float(apart / moved)

places.clear()
with tf.device(GPUS[0]):
    export_policy(one.path, "policy.onnx", preset=preset)
results["export"] = sorted(places)

print(json.dumps(results))
