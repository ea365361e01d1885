"""Giving a run's layers the same names, whatever the process has built before."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

_KERAS_STATE = "keras.src.backend.common.global_state"
_COUNTS = "object_name_uids"


@contextmanager
def layers_numbered_from_zero() -> Iterator[None]:
    """Have Keras name the layers that are made here as it would in a new process.

    Keras numbers layers across the process, and TensorFlow's graph optimiser sorts the terms of a
    sum by name. `dense_10` sorts before `dense_9`, so the numbers decide how gradients are rounded.
    The public `clear_session` would also undo the user's own settings of Keras.
    """
    state = sys.modules.get(_KERAS_STATE)
    if state is None:  # Keras is not loaded yet, so it has numbered nothing
        yield
        return
    earlier = state.get_global_attribute(_COUNTS, default={})
    counts: dict[str, int] = defaultdict(int)
    state.set_global_attribute(_COUNTS, counts)
    try:
        yield
    finally:  # the user's later layers must not get the names of their earlier ones
        for name, count in earlier.items():
            counts[name] = max(counts[name], count)
