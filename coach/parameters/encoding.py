"""Field values as JSON data, and back. Code is stored as its import path, never as bytes."""

import math
import os
from collections.abc import Mapping
from enum import Enum
from typing import Any

from coach.errors import InputError
from coach.parameters.imports import import_object, import_path


def encode(value: Any) -> Any:
    """`value` as JSON data. What JSON cannot hold becomes `{"$import": …}` or `{"$repr": …}`."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: encode(item) for key, item in value.items()}
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        return encode(value.item())
    path = import_path(value)
    return {"$import": path} if path else {"$repr": repr(value)[:200]}


def decode(data: Any) -> Any:
    """The value that `encode` was given, except that tuples are lists and members are names."""
    match data:
        case {"$float": text}:
            return float(text)
        case {"$import": path}:
            return import_object(path)
        case {"$repr": text}:
            raise InputError(f"it was {text}, which has no import path.")
        case dict():
            return {key: decode(item) for key, item in data.items()}
        case list():
            return [decode(item) for item in data]
    return data
