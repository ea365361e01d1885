"""Your own embedder, as a Keras layer: `coach -p examples/custom_embedder.py`."""

import keras

from coach.presets import CartPole_ClippedPPO


class Periodic(keras.layers.Layer):
    """Sines and cosines of learned frequencies. Coach makes it without arguments."""

    def __init__(self):
        super().__init__()
        self.frequencies = keras.layers.Dense(32)

    def call(self, observations):
        angles = self.frequencies(observations)
        return keras.ops.concatenate([keras.ops.sin(angles), keras.ops.cos(angles)], axis=-1)


class CartPole_Periodic(CartPole_ClippedPPO):
    def __init__(self):
        super().__init__()
        self.agent.input_types = {"observation": Periodic}
        self.agent.embedder_layers = None
        self.num_env_steps = 8000
