"""Runs every kind of convolution on single rows, for a test that reads oneDNN's log."""

import numpy as np
from gymnasium import spaces

import coach
from coach.agents import ActorCriticAgent
from coach.backend import keras, tf
from coach.cli.main import main
from coach.visualization import learning_curve
from tests.toys import Spaces, small_preset

PICTURE = spaces.Box(0, 255, (40, 40, 3), np.uint8)


def pictures():
    return Spaces(PICTURE, spaces.Discrete(2))


def steering():
    return Spaces(PICTURE, spaces.Box(-1, 1, (1,)))


class OwnEmbedder(keras.layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight((3, 3, 3, 8))

    def call(self, x):
        return tf.nn.conv2d(x, tf.cast(self.kernel, x.dtype), 4, "SAME")


class OwnModel(ActorCriticAgent):
    def __init__(self, *args):
        super().__init__(*args)
        self.model = keras.Sequential(
            [
                keras.Input(PICTURE.shape),
                keras.layers.Conv2D(8, 3, 4),
                keras.layers.SeparableConv2D(8, 3),
                keras.layers.Conv2DTranspose(8, 3),
                keras.layers.Reshape((-1, 8)),
                keras.layers.Conv1D(8, 3),
            ]
        )
        self.target_model = self.make_target(self.model)

    def train_step(self, batch):
        metrics = super().train_step(batch)
        self.target_model.update()
        return metrics

    def loss(self, batch, outputs):
        pixels = tf.cast(batch.observations.part(), tf.float32) / 255
        features = self.model(pixels) - self.target_model(pixels)
        return super().loss(batch, outputs) | {"model": tf.reduce_mean(features, axis=(1, 2))}


# An episode has seven steps, so a fragment of one follows one of six.
FRAGMENTS = {"agent__num_steps_between_gradient_updates": 6}
SHALLOW = FRAGMENTS | {"agent__embedder_layers": None}
CASES = {
    "shallow": small_preset(pictures, precision="bfloat16", **SHALLOW),  # falls back to float32
    "eager": small_preset(pictures, eager=True, **SHALLOW),
    "passes": small_preset(pictures, agent__max_pass_size=1, **SHALLOW),
    "wide": small_preset(pictures, agent__embedder_layers=[(32, 3, 1), (8, 3, 1)], **FRAGMENTS),
    "residual": small_preset(pictures, agent__residual_stages=[8], **SHALLOW),
    "own": small_preset(
        pictures, agent__input_types={"observation": OwnEmbedder}, agent__type=OwnModel, **SHALLOW
    ),
    "replay": small_preset(
        steering, coach.TD3, agent__embedder_layers=None, num_heatup_steps=4, batch_size=1
    ),
}

if __name__ == "__main__":
    learning_curve.draw_curve = lambda *_: None
    for name, preset in CASES.items():
        print(f"case {name}", flush=True)
        preset.evaluation_episodes = 1
        run = coach.train(preset, 8, experiment_path=name)
        coach.load_policy(run, preset=preset).act(PICTURE.sample())
    print("case film", flush=True)
    small = "evaluation_episodes=0; stop_at_return=None; visualization.dump_gifs=False"
    assert main(["-p", "Carla_A3C_Small", "--steps", "1", "-ep", "car", "-cp", small]) == 0
    assert main(["video", "car", "--steps", "2", "-o", "car.gif"]) == 0
