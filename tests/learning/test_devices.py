"""Minibatches split among devices, on logical CPUs. Those must exist before TensorFlow starts."""

import json

SCRIPT = """
import json, numpy as np
from coach.backend import tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
import coach
from coach.networks import learner
from coach.runs.checkpoints import Checkpoint
from tests.toys import small_preset

def placed(graph):
    functions = graph.as_graph_def().library.function
    return {node.device[-5:] for each in functions for node in each.node_def}

both, results = learner.learning_devices, {}
for name, level, fields in [
    ("ClippedPPO", "CartPole-v1", dict(
        agent__num_consecutive_playing_steps=31, agent__optimization_epochs=2, batch_size=15,
        agent__standardize_minibatch_advantages=True,
        agent__step_until_collecting_full_episodes=False)),
    ("TD3", "Pendulum-v1", dict(num_heatup_steps=56, batch_size=1)),
]:
    weights, devices = [], []

    class Spy(getattr(__import__("coach.agents").agents, name + "Agent")):
        def warm_up(self):
            super().compile()
            devices.append(placed(self.learner._compiled[self.loss]._graph.graph) - {""})

    for count, steps in (1, 0), (1, 62), (2, 62):
        learner.learning_devices = lambda: both()[:count]
        preset = small_preset(level, getattr(coach, name), evaluation_episodes=0, **fields)
        preset.agent.type, preset.agent.middleware_layers = Spy, [4200]
        preset.learning_rate, preset.agent.adam_epsilon = 1e-3, 1e-3
        run = coach.train(preset, steps)
        saved = Checkpoint.read(run.path, "latest").weights
        weights.append(np.concatenate([each.ravel() for each in saved]))
    moved, apart = (float(np.abs(weights[1] - weights[i]).max()) for i in (0, 2))
    results[name] = moved, apart, sorted(devices[2])
print(json.dumps(results))
"""


def test_two_devices_make_the_update_that_one_makes(python):
    output, errors = python("-c", SCRIPT).communicate()
    assert "CPU (2 devices)" in output, errors
    for moved, apart, devices in json.loads(output.splitlines()[-1]).values():
        assert devices == ["CPU:0", "CPU:1"]
        assert apart < 1e-3 * moved
