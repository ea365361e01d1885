"""Undoing the flattening and the one-hot encoding of observations."""

from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import Array


def raw_frames(frames: Array, space: spaces.Space[Any]) -> Array:
    """The members of `space`, which is not nested, that these [N, ...] frames were made from."""
    if isinstance(space, spaces.Discrete):
        frames = frames.argmax(axis=1) + space.start
    elif isinstance(space, spaces.MultiDiscrete):
        parts = np.split(frames, np.cumsum(space.nvec)[:-1], axis=1)
        frames = np.stack([part.argmax(axis=1) for part in parts], axis=1) + space.start.ravel()
    return frames.reshape(len(frames), *space.shape or ()).astype(space.dtype)
