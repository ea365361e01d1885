"""`Parameters`, the base of all parameter classes, and functions that inspect one."""

import copy
import inspect
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from coach.parameters.encoding import encode
from coach.parameters.kinds import EnvInstance


class Assignment(NamedTuple):
    """Who last set a field, and to what."""

    author: str
    """The name of a class or a flag. Empty if `Preset` copied in the agent class's default."""
    value: Any
    """A snapshot of a list or dict, which reveals later changes in place. Otherwise `None`."""


class Parameters:
    """A set of fields. Declare a field as a class attribute, and set it on an instance.

    Each instance has its own copy of every default. It records which fields are read, for the
    warning about fields without effect, and who sets them, for `--print_parameters --origins`.
    To look at a field without marking it as read, use `vars(parameters)[name]`.
    """

    __slots__ = ("__dict__", "_assigned", "_read")
    _assigned: dict[str, Assignment]
    _read: set[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._read = set()
        self._assigned = {}
        vars(self).update({name: own_copy(value) for name, value in defaults(cls).items()})
        return self

    if not TYPE_CHECKING:  # a type checker that saw these would accept misspelt fields

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            object.__getattribute__(self, "_read").add(name)
            return value

        def __setattr__(self, name: str, value: Any) -> None:
            object.__setattr__(self, name, value)
            if not name.startswith("_") and name in vars(self):
                credit(self, name, _author(sys._getframe(1)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the fields and their origins. No field of the copy counts as read."""
        copied = type(self).__new__(type(self))
        vars(copied).update({name: own_copy(value) for name, value in vars(self).items()})
        copied._assigned = dict(self._assigned)
        return copied

    def __str__(self) -> str:
        return json.dumps(as_json(self), indent=4)

    def _mistakes(self) -> Iterator[str]:
        """Yield a message for each invalid combination of fields.

        Validation calls this after it has checked each field alone. An override starts with
        `yield from super()._mistakes()`.
        """
        yield from ()


class FieldGroup(Parameters):
    """Related fields, which `AgentParameters` or `GeneralParameters` inherits beside other groups.

    Groups only organise the source and the reference page. Field names stay flat.
    """


def credit(parameters: Parameters, name: str, author: str) -> None:
    """Record who gave a field the value that it has now."""
    value = vars(parameters)[name]
    snapshot = None
    if isinstance(value, list | dict):
        with suppress(RecursionError):  # it contains itself, which validation will report
            snapshot = encode(value)
    parameters._assigned[name] = Assignment(author, snapshot)


def assignments(parameters: Parameters) -> dict[str, Assignment]:
    """The last assignment to each field that has been set on this instance or its original."""
    return parameters._assigned


def _author(setter: FrameType) -> str:
    """Name the class whose `__init__` sets a field, directly or through a helper function.

    Outside any `__init__`, name the function that sets it.
    """
    if setter.f_globals.get("__name__") == "coach.parameters.preset":
        return ""
    frame: FrameType | None = setter
    while frame and frame.f_code.co_name != "__init__":
        frame = frame.f_back
    if frame is None:
        return setter.f_code.co_name
    qualified_name = frame.f_code.co_qualname.removesuffix(".__init__")
    return qualified_name.rpartition(".")[2]


def own_copy(value: Any) -> Any:
    """Deep-copy a field's value. Callables, environments and what cannot be copied are shared."""
    if callable(value) or _is_environment(value):
        return value
    if type(value) is dict:
        return {key: own_copy(item) for key, item in value.items()}
    try:
        return copy.deepcopy(value)
    except TypeError:
        return value


def _is_environment(value: Any) -> bool:
    return hasattr(value, "step") and isinstance(value, EnvInstance)  # the first test is quicker


def defaults(cls: type) -> dict[str, Any]:
    """The fields that `cls` and its parents declare, with their defaults."""
    fields: dict[str, Any] = {}
    for parent in reversed(cls.__mro__[:-1]):
        for name, value in vars(parent).items():
            if name.startswith("_"):
                continue
            # A function is a method, unless it overrides a field, as in `level = make_env`.
            is_function = inspect.isroutine(value) or isinstance(value, property)
            if is_function and name not in fields:
                continue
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
