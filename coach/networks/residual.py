"""IMPALA's residual embedder (Espeholt et al., 2018, arXiv:1802.01561, figure 3)."""

from collections.abc import Sequence

from coach.backend import Tensor, tf
from coach.networks.convolution import run_convolutions
from coach.networks.layers import Composite, LayerFactory

BLOCKS_PER_STAGE = 2


class ResidualEmbedder(Composite):
    """Each stage is a convolution, a pool that halves the image, and two residual blocks."""

    def __init__(self, stages: Sequence[int], make: LayerFactory) -> None:
        super().__init__(dtype=make.dtype)
        # Each block has two convolutions, so together the blocks add a variance of 1.
        gain = (BLOCKS_PER_STAGE * len(stages)) ** -0.25 if stages else 1.0
        self._activation = make.activation
        self.entries = [make.layer((channels, 3, 1), 1.0, padding="same") for channels in stages]
        self.blocks = [
            [
                [
                    make.layer((channels, 3, 1), gain, padding="same", activation=activation)
                    for activation in (make.activation, None)
                ]
                for _ in range(BLOCKS_PER_STAGE)
            ]
            for channels in stages
        ]

    def call(self, x: Tensor) -> Tensor:
        return run_convolutions(self._convolve, x)

    def _convolve(self, x: Tensor) -> Tensor:
        for entry, blocks in zip(self.entries, self.blocks, strict=True):
            # TensorFlow's SAME would pad only the far sides of an even image.
            x = tf.pad(entry(x), [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=-1e30)
            x = tf.nn.max_pool2d(x, ksize=3, strides=2, padding="VALID")
            for first, second in blocks:
                x += second(first(self._activation(x)))
        return self._activation(x)
