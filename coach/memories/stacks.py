"""Putting stored frames together again."""

import numpy as np

from coach.env_spec import Array

_MOST_MERGED = 4


def side_by_side(frames: Array) -> Array:
    """From [K, B, ..., C] to [B, ..., K * C]."""
    count, *shape, channels = frames.shape
    if frames.dtype == np.uint8 and channels == 1 and count <= _MOST_MERGED and frames.size:
        import cv2  # it interleaves single bytes ten times as fast as NumPy

        merged = cv2.merge(list(frames.reshape(count, shape[0], -1)))
        return merged.reshape(*shape, count)
    return np.concatenate(list(frames), axis=-1)
