"""Checking a value against a field's annotation, and describing an annotation in words."""

import collections.abc
import math
import numbers
import os
import types
import typing
from contextlib import suppress
from enum import IntEnum
from typing import Annotated, Any, get_args, get_origin

from coach.parameters.kinds import EnvInstance, OneOf, Range

_UNIONS = (types.UnionType, typing.Union)
_WORDS: dict[Any, str] = {
    type(None): "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "a string",
    type: "a class",
    collections.abc.Callable: "a callable",
    EnvInstance: "an environment",
}


class MismatchError(Exception):
    """The value does not fit the annotation."""


def conform(value: Any, hint: Any) -> Any:
    """Check `value`, and return its standard form: `1e6` as an int, `'gae'` as `'GAE'`.

    Raises:
        MismatchError: if it does not fit `hint`. An unsupported hint accepts any value.
    """
    origin = get_origin(hint) or hint
    args = get_args(hint)
    if origin in _UNIONS:
        for option in args:
            with suppress(MismatchError):
                return conform(value, option)
        raise MismatchError
    if origin is Annotated:
        return _constrain(conform(value, args[0]), args[1])
    if origin is list and args:
        _require(isinstance(value, list | tuple))
        return [conform(item, args[0]) for item in value]
    if origin is tuple and args and Ellipsis not in args:
        _require(isinstance(value, list | tuple) and len(value) == len(args))
        return tuple(map(conform, value, args))
    if origin is dict and args:
        _require(isinstance(value, dict))
        return {conform(key, args[0]): conform(item, args[1]) for key, item in value.items()}
    if isinstance(origin, type) and issubclass(origin, IntEnum):
        return _member(value, origin)
    if origin in _WORDS:
        return _scalar(value, origin)
    return value


def _require(condition: bool) -> None:
    if not condition:
        raise MismatchError


def _constrain(value: Any, constraint: Any) -> Any:
    if isinstance(constraint, OneOf):
        spellings = {name.lower(): name for name in constraint.names}
        _require(value.lower() in spellings)
        return spellings[value.lower()]
    if isinstance(constraint, Range):
        _require(value in constraint)
    return value


def _member(value: Any, enum: type[IntEnum]) -> IntEnum:
    """The member that `value` is, names or numbers. A member of another enum does not count."""
    for member in enum:
        by_name = isinstance(value, str) and value.lower() == member.name.lower()
        by_number = type(value) in (int, enum) and value == member
        if by_name or by_number:
            return member
    raise MismatchError


def _scalar(value: Any, kind: Any) -> Any:
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind in (int, float):
        _require(isinstance(value, numbers.Real) and not isinstance(value, bool))
        _require(abs(value) < 1e300)  # which also rules out NaN
        if kind is float:
            return value
        _require(value == math.floor(value))
        return int(value)
    _require(isinstance(value, kind))
    return value


def describe(hint: Any) -> str:
    """Describe the values that fit `hint`, as a phrase to follow "must be"."""
    origin = get_origin(hint) or hint
    args = get_args(hint)
    if origin in _UNIONS:
        return " or ".join(map(describe, args))
    if origin is Annotated and isinstance(args[1], OneOf):
        return "one of " + ", ".join(map(repr, args[1].names))
    if origin is Annotated:
        return f"{describe(args[0])} {args[1]}"
    if origin is list:
        return f"a list in which each item is {describe(args[0])}"
    if origin is tuple and len(set(args)) > 1:
        return f"a tuple ({', '.join(map(describe, args))})"
    if origin is tuple:
        return f"a tuple of {len(args)}, each {describe(args[0])}"
    if origin is dict:
        return f"a dict from names to {describe(args[1])}"
    if isinstance(origin, type) and issubclass(origin, IntEnum):
        return f"a member of {origin.__name__} ({', '.join(origin.__members__)})"
    return _WORDS.get(origin, "any value")
