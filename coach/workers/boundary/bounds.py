"""Noticing observations outside their space. A few steps are looked at, so it costs nothing."""

from typing import Any

import numpy as np
from gymnasium import spaces

from coach.preprocessing.observations import holds_pixels
from coach.preprocessing.spaces import Space, leaves, pick


def check_sample(space: Space, observation: Any) -> str | None:
    """Return a warning if an observation, which can be used all the same, misses its space."""
    return _not_whole(space, observation) or _far_outside(space, observation)


def _not_whole(space: Space, observation: Any) -> str | None:
    """Return a warning if a Box of integers, which networks get as floats, cannot hold a value."""
    for path, leaf in leaves(space, "observation"):
        if not isinstance(leaf, spaces.Box) or holds_pixels(leaf) or leaf.dtype.kind == "f":
            continue
        values = np.ravel(pick(observation, path)).astype(np.float64)
        with np.errstate(invalid="ignore"):
            is_lost = values.astype(leaf.dtype) != values
        if is_lost.any():
            name = ".".join(map(str, path)) or "observation"
            return (
                f"The environment gave {values[is_lost][0]:g} in {name}, which is no {leaf.dtype}. "
                f"Coach uses the value as it is, but an exported policy takes only {leaf.dtype}. "
                "Declare a Box of float32."
            )
    return None


def _far_outside(space: Space, observation: Any) -> str | None:
    """Return a warning if a value lies beyond a bound by more than the width of its range.

    Smaller misses are common, also in gymnasium's own tasks, and do no harm.
    """
    for path, leaf in leaves(space, "observation"):
        if not isinstance(leaf, spaces.Box) or leaf.dtype == np.uint8:
            continue
        values = np.ravel(pick(observation, path)).astype(np.float64)
        low = leaf.low.ravel().astype(np.float64)
        high = leaf.high.ravel().astype(np.float64)
        if values.shape != low.shape:
            continue
        with np.errstate(all="ignore"):  # a bound may be infinite
            width = high - low
            is_far = (width > 0) & ((values < low - width) | (values > high + width))
        if is_far.any():
            index = int(is_far.argmax())
            name = ".".join(map(str, path)) or "observation"
            place = [int(each) for each in np.unravel_index(index, leaf.shape)]
            return (
                f"The environment gave {values[index]:g} as {name}{place}, but its space allows "
                f"{low[index]:g} to {high[index]:g}. Coach uses the value as it is. Correct the "
                "value or the bounds, which guide the choice of preprocessing and network."
            )
    return None
