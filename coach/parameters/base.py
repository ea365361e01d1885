"""`Parameters`: class attributes that each instance copies, and whose use it records."""

import copy
import inspect
import json
import sys
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from coach.parameters.encoding import encode


class Assignment(NamedTuple):
    """The last time that a field was set."""

    author: str
    """A class or a flag. It is empty where Coach itself handed on a default."""
    value: Any
    """Encoded, so that a later change inside a list or a dict shows."""


class Parameters:
    """A group of fields. Declare a field as a class attribute, and set it on an instance."""

    __slots__ = ("__dict__", "_assigned", "_read")
    _assigned: dict[str, Assignment]
    _read: set[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._read = set()
        self._assigned = {}
        vars(self).update({name: own_copy(value) for name, value in defaults(cls).items()})
        return self

    if not TYPE_CHECKING:  # or type checkers would accept every misspelt field

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            object.__getattribute__(self, "_read").add(name)
            return value

        def __setattr__(self, name: str, value: Any) -> None:
            object.__setattr__(self, name, value)
            if not name.startswith("_") and name in vars(self):
                credit(self, name, _author(sys._getframe(1)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy of which nothing has been read yet."""
        twin = type(self).__new__(type(self))
        vars(twin).update({name: own_copy(value) for name, value in vars(self).items()})
        twin._assigned = dict(self._assigned)
        return twin

    def __str__(self) -> str:
        return json.dumps(as_json(self), indent=4)

    def _mistakes(self) -> Iterator[str]:
        """Mistakes that involve several fields. Asked only once each field is valid by itself."""
        yield from ()


class FieldGroup(Parameters):
    """Related fields, which `AgentParameters` or `GeneralParameters` inherits beside other groups.

    Groups only organise the source and the reference page. Field names stay flat.
    """


def credit(parameters: Parameters, name: str, author: str) -> None:
    """Record who gave a field the value that it has now."""
    value = vars(parameters)[name]
    try:
        kept = encode(value) if isinstance(value, list | dict) else None
    except RecursionError:  # it holds itself, which is for validation to judge
        kept = None
    parameters._assigned[name] = Assignment(author, kept)


def assignments(parameters: Parameters) -> dict[str, Assignment]:
    """Of the fields that have been set on this instance, or on the one that it is a copy of."""
    return parameters._assigned


def _author(setter: FrameType) -> str:
    """The class whose `__init__` is running, even if that has called on a helper."""
    if setter.f_globals.get("__name__") == "coach.parameters.preset":
        return ""
    frame: FrameType | None = setter
    while frame and frame.f_code.co_name != "__init__":
        frame = frame.f_back
    names = (frame or setter).f_code.co_qualname.split(".")
    return names[-2] if frame and len(names) > 1 else names[-1]


def own_copy(value: Any) -> Any:
    """A deep copy. A callable, or a live object such as a lock, can only be shared."""
    if callable(value):
        return value
    if type(value) is dict:
        return {key: own_copy(item) for key, item in value.items()}
    try:
        return copy.deepcopy(value)
    except TypeError:
        return value


def defaults(cls: type) -> dict[str, Any]:
    """The fields that `cls` and its parents declare, with their defaults."""
    fields: dict[str, Any] = {}
    for parent in reversed(cls.__mro__[:-1]):
        for name, value in vars(parent).items():
            is_method = inspect.isroutine(value) or isinstance(value, property)
            # A function is a field's value, as in `level = make_env`, once the field exists.
            if not name.startswith("_") and (name in fields or not is_method):
                fields[name] = value.__func__ if isinstance(value, staticmethod) else value
    return fields


def field_groups(cls: type) -> list[type]:
    """The groups that `cls` inherits directly, in the order of their fields."""
    return [base for base in reversed(cls.__bases__) if FieldGroup in base.__bases__]


def declaring_class(cls: type, field: str) -> type:
    """The nearest ancestor of `cls` that gives `field` a default, itself or through a group."""
    for ancestor in cls.__mro__:
        if any(field in vars(each) for each in [ancestor, *field_groups(ancestor)]):
            return ancestor
    raise AttributeError(f"{cls.__name__} has no field {field!r}.")


def shipped_class(cls: type) -> type:
    """The nearest ancestor of `cls` that is one of Coach's own parameter classes."""
    return next(each for each in cls.__mro__ if each.__module__.startswith("coach.parameters."))


def fields_read(parameters: Parameters) -> set[str]:
    """The names that have been read from this instance. `vars()` does not count as reading."""
    return parameters._read


def as_json(parameters: Parameters) -> dict[str, Any]:
    """The fields as plain data, with nested groups as nested objects."""
    return {
        name: as_json(value) if isinstance(value, Parameters) else encode(value)
        for name, value in vars(parameters).items()
        if not name.startswith("_")
    }
