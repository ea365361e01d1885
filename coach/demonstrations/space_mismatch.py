"""Comparing the spaces of a dataset or a saved run with those of an environment."""

import numpy as np
from gymnasium import spaces

from coach.preprocessing.spaces import Space, leaves


def find_mismatch(role: str, recorded: Space, live: Space) -> str | None:
    """Describe the first difference between two spaces, or return None if they match.

    Args:
        role: `'observation'` or `'action'`. Only for actions must the bounds match too.
        recorded: the space of the dataset or the saved run.
        live: the environment's space.
    """
    recorded_parts = _parts_by_name(recorded, role)
    live_parts = _parts_by_name(live, role)
    if recorded_parts.keys() != live_parts.keys():
        return f"its {role}s are {recorded}, and the environment's are {live}"
    matches = _same_actions if role == "action" else _same_form
    for name, part in recorded_parts.items():
        if not matches(part, live_parts[name]):
            what = f"{role}s' part {name!r} is" if name else f"{role}s are"
            return f"its {what} {part}, and the environment has {live_parts[name]}"
    return None


def is_in_colour(recorded: Space, live: Space) -> bool:
    """Whether recorded images are the live grey ones in RGB, which preprocessing makes grey."""
    if not isinstance(live, spaces.Box) or len(live.shape) != 2:
        return False
    return recorded.shape == (*live.shape, 3) and recorded.dtype == live.dtype == np.uint8


def _parts_by_name(space: Space, role: str) -> dict[str, Space]:
    return {".".join(map(str, path)): leaf for path, leaf in leaves(space, role)}


def _same_form(one: Space, other: Space) -> bool:
    """Whether two spaces match apart from precision and bounds, which versions may change."""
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
