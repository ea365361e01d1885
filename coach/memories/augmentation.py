"""Random changes to images that leave their meaning alone."""

import numpy as np

from coach.env_spec import Array


def augment(images: Array, random: np.random.Generator) -> None:
    """In place: shift a third of [B, H, W, C] pixels, and cover a patch in another third.

    All channels of an image share one geometry, so stacked frames stay aligned. At 64×64, a shift
    is -10 to 9 pixels with black filling in, and a patch of 10 to 29 lies as far from the corner
    as it is large. Both grow with the image.
    """
    count, *size, channels = images.shape
    reach = np.maximum(np.array(size) * 10 // 64, 1)
    kinds = random.integers(3, size=count)
    for image in (images[index] for index in np.flatnonzero(kinds == 0)):
        top, left = random.integers(2 * reach)
        padded = np.zeros((*(size + 2 * reach), channels), images.dtype)
        padded[reach[0] : -reach[0], reach[1] : -reach[1]] = image
        image[...] = padded[top : top + size[0], left : left + size[1]]
    for image in (images[index] for index in np.flatnonzero(kinds == 1)):
        height, width = random.integers(reach, 3 * reach)
        image[height : 2 * height, width : 2 * width] = random.integers(255, size=channels)
