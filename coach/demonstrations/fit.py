"""Whether what a dataset holds is what a run's environment gives and takes."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from coach.preprocessing.spaces import Space, leaves


def difference(role: str, recorded: Space, live: Space) -> str | None:
    """The first thing that sets the two apart. `role` is 'observation' or 'action'."""
    ours, theirs = (
        {".".join(map(str, path)): leaf for path, leaf in leaves(space, role)}
        for space in (recorded, live)
    )
    if ours.keys() != theirs.keys():
        return f"its {role}s are {recorded}, and the environment's are {live}"
    same: Callable[[Space, Space], bool] = _same_actions if role == "action" else _same_form
    for name in ours:
        if not same(ours[name], theirs[name]):
            what = f"{role}s' part {name!r} is" if name else f"{role}s are"
            return f"its {what} {ours[name]}, and the environment has {theirs[name]}"
    return None


def _same_form(one: Space, other: Space) -> bool:
    """Precision and the bounds of observations change with an environment's version."""
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box):
        return one.shape == other.shape and (one.dtype == np.uint8) == (other.dtype == np.uint8)
    if isinstance(one, spaces.Discrete) and isinstance(other, spaces.Discrete):
        return bool(one.n == other.n and one.start == other.start)  # Minari forgets the dtype
    return one == other


def _same_actions(one: Space, other: Space) -> bool:
    if not _same_form(one, other):
        return False
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box):
        return np.allclose(one.low, other.low) and np.allclose(one.high, other.high)
    return True
