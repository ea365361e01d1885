"""Walking gymnasium spaces, and keeping them as JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.errors import InputError

Space = spaces.Space[Any]
Path = tuple[str | int, ...]
"""The keys and indices that lead through nested Dicts and Tuples to one space."""

MAX_NESTING = 16
_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def leaves(space: Space, role: str, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    """Yield each space inside nested Dicts and Tuples, with the keys that lead to it.

    `role` is 'observation' or 'action'. A part of an observation that cannot be an input, such as
    text, is skipped.
    """
    if len(path) > MAX_NESTING:
        raise InputError(f"The {role} space is nested more than {MAX_NESTING} deep. Flatten it.")
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from leaves(space[key], role, (*path, key))  # type: ignore[index]
    elif isinstance(space, _LEAVES):
        yield path, space
    elif role != "observation" or not path:
        raise InputError(
            f"Coach cannot use {space} in an {role} space. Wrap the environment so that it has "
            "Box, Discrete, MultiDiscrete or MultiBinary spaces, in Dicts and Tuples if need be."
        )


def unusable_parts(space: Space, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    """Yield each part of an observation space that cannot be an input, with its keys."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from unusable_parts(space[key], (*path, key))  # type: ignore[index]
    elif not isinstance(space, _LEAVES):
        yield path, space


def usable_space(space: Space) -> Space:
    """Return an observation space without the parts that cannot be inputs.

    In a Tuple, an empty Tuple takes such a part's place, so that the others keep their indices.

    Raises:
        InputError: if parts are left out, and none remains.
    """
    usable = list(leaves(space, "observation"))
    if not any(unusable_parts(space)):
        return space
    if not usable:
        raise InputError(
            f"Coach cannot use any part of the observation space {space}. Wrap the environment so "
            "that it has a Box, Discrete, MultiDiscrete or MultiBinary space among them."
        )
    return _without_unusable(space)


def _without_unusable(space: Space) -> Space:
    if isinstance(space, spaces.Dict):
        known = (*_LEAVES, spaces.Dict, spaces.Tuple)
        kept = [(key, part) for key, part in space.items() if isinstance(part, known)]
        return spaces.Dict([(key, _without_unusable(part)) for key, part in kept])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_without_unusable, space))
    return space if isinstance(space, _LEAVES) else spaces.Tuple([])


def left_out_notices(space: Space) -> list[str]:
    """Return a sentence for each part of an observation space that `usable_space` leaves out."""
    return [
        f"The observation's part {'.'.join(map(str, path))!r} is left out, since a "
        f"{type(part).__name__} cannot be a network's input."
        for path, part in unusable_parts(space)
    ]


def pick(value: Any, path: Path) -> Any:
    """Return the part of a nested value that `path` leads to."""
    for key in path:
        value = value[key]
    return value


def space_to_json(space: Space) -> dict[str, Any]:
    """Describe a space in plain data, which `space_from_json` turns back into it."""
    match space:
        case spaces.Dict():
            return {"Dict": [[key, space_to_json(part)] for key, part in space.items()]}
        case spaces.Tuple():
            return {"Tuple": [space_to_json(part) for part in space]}
        case spaces.Box():
            fields = {"low": _bound(space.low), "high": _bound(space.high), "shape": space.shape}
            return {"Box": fields | {"dtype": str(space.dtype)}}
        case spaces.Discrete():
            fields = {"n": int(space.n), "start": int(space.start)}
            return {"Discrete": fields | {"dtype": str(space.dtype)}}
        case spaces.MultiDiscrete():
            fields = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"MultiDiscrete": fields | {"dtype": str(space.dtype)}}
        case spaces.MultiBinary():
            return {"MultiBinary": {"n": space.n}}
    raise TypeError(f"{space} has no JSON form")


def _bound(bound: Any) -> Any:
    """Return a Box's bound as text, since JSON has no infinity: one value if all are equal."""
    uniform = bound.size and (bound == bound.flat[0]).all()
    numbers = bound.astype(np.uint8) if bound.dtype == bool else bound
    return str(numbers.flat[0]) if uniform else numbers.astype(str).tolist()


def space_from_json(data: dict[str, Any]) -> Space:
    """Rebuild a space from what `space_to_json` returned."""
    match data:
        case {"Dict": parts}:
            return spaces.Dict([(key, space_from_json(part)) for key, part in parts])
        case {"Tuple": parts}:
            return spaces.Tuple(map(space_from_json, parts))
        case {"Box": {"low": low, "high": high, "shape": shape, "dtype": dtype}}:
            parse_as = "uint8" if dtype == "bool" else dtype
            low, high = (np.full(shape, np.array(b, parse_as), dtype) for b in (low, high))
            return spaces.Box(low, high, tuple(shape), dtype)
        case {"Discrete": fields}:
            return spaces.Discrete(**fields)
        case {"MultiDiscrete": fields}:
            return spaces.MultiDiscrete(**fields)
        case {"MultiBinary": fields}:
            return spaces.MultiBinary(**fields)
    raise ValueError(f"{list(data)} is not a kind of space")
