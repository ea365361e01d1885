"""Noticing observations far outside their space. A few steps are looked at, so it costs nothing."""

from typing import Any

import numpy as np
from gymnasium import spaces

from coach.preprocessing.spaces import Space, leaves, pick


def far_outside(space: Space, observation: Any) -> str | None:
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
