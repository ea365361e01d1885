"""Encoding field values as JSON data, and decoding them. Code is stored as its import path."""

import functools
import math
import os
import re
import sys
from collections.abc import Mapping
from enum import Enum
from typing import Any

from coach.errors import InputError
from coach.parameters.enums import ENUMS
from coach.parameters.imports import import_object, import_path


def encode(value: Any, exact: bool = False) -> Any:
    """Convert `value` to JSON data.

    A class or function becomes `{"$import": path}`, and a `functools.partial` its function and
    arguments. Any other object that JSON cannot hold becomes `{"$repr": text}`. Of those, only
    a script's or notebook's class can be decoded, and only there.

    Args:
        exact: mark tuples, so that they are decoded as tuples. A field's own tuples need no mark,
            since validation restores them. Inside a dict, such as `env.arguments`, they get one.
    """
    value = recipe_or_self(value)
    if type(value) in ENUMS.values():
        return value.name
    if isinstance(value, Enum):
        path = import_path(type(value))
        return {"$import": f"{path}.{value.name}"} if path else {"$repr": repr(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        items = [encode(item, exact) for item in value]
        return {"$tuple": items} if exact and isinstance(value, tuple) else items
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: encode(item, exact=True) for key, item in value.items()}
    if type(value) is functools.partial:
        return {"$partial": encode([value.func, list(value.args), value.keywords], exact=True)}
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # a NumPy scalar
        return encode(value.item())
    path = import_path(value)
    return {"$import": path} if path else {"$repr": repr(value)[:200]}


def recipe_or_self(value: Any) -> Any:
    """For a callback, the class or `functools.partial` that makes it. Otherwise `value`."""
    return getattr(value, "__dict__", {}).get("_recipe", value)


def can_be_stored(value: Any) -> bool:
    """Whether `decode` can rebuild `value` from its encoding."""
    return not _has_repr(encode(value))


def _has_repr(data: Any) -> bool:
    if isinstance(data, dict):
        return "$repr" in data or any(_has_repr(item) for item in data.values())
    if isinstance(data, list):
        return any(_has_repr(item) for item in data)
    return False


def decode(data: Any) -> Any:
    """Reverse `encode`. Coach's enum members and unmarked tuples are left for validation."""
    match data:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(map(decode, items))
        case {"$import": path}:
            return import_object(path)
        case {"$partial": [function, arguments, keywords]}:
            return functools.partial(decode(function), *decode(arguments), **decode(keywords))
        case {"$repr": text}:
            if cls := _class_of_running_script(text):
                return cls
            raise InputError(f"it was {text}, which has no import path.")
        case dict():
            return {key: decode(item) for key, item in data.items()}
        case list():
            return [decode(item) for item in data]
    return data


def _class_of_running_script(text: str) -> type | None:
    """The class with this `repr` in the script or notebook that is running, as pickle finds it."""
    match = re.fullmatch(r"<class '__main__\.(\w+)'>", str(text))
    found = getattr(sys.modules["__main__"], match[1], None) if match else None
    return found if isinstance(found, type) and repr(found) == text else None
