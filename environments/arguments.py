"""Passing `env.arguments` to a constructor, and explaining what it refuses."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium

from coach.errors import CoachError, InputError, did_you_mean
from coach.parameters.imports import describe_failure

MISSING_PACKAGE = (ImportError, gymnasium.error.DependencyNotInstalled)
_REFUSALS = (
    AssertionError,
    FileNotFoundError,
    LookupError,
    TypeError,
    ValueError,
    gymnasium.error.Error,
)


def accepted_keywords(constructor: Callable[..., Any]) -> list[str] | None:
    """The names that `constructor` takes, or None if it may take any."""
    try:
        parameters = inspect.signature(constructor).parameters.values()
    except (TypeError, ValueError):  # compiled, with no signature
        return None
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return [each.name for each in parameters if each.kind is not each.VAR_POSITIONAL]


def required_keywords(constructor: Callable[..., Any]) -> list[str]:
    """The names of the arguments that `constructor` requires."""
    try:
        parameters = inspect.signature(constructor).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        each.name
        for each in parameters
        if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]


def refuse_unknown(level: str, arguments: Mapping[str, Any], known: Collection[str]) -> None:
    """Raise `InputError` for the first of `arguments` that is not in `known`."""
    for name in arguments:
        if name not in known:
            raise InputError(
                f"env.arguments has {name!r}, which {level} does not take."
                f"{did_you_mean(name, known)} It takes: {', '.join(sorted(known))}."
            )


def check_arguments(
    level: str,
    constructor: Callable[..., Any],
    arguments: dict[str, Any],
    registered: dict[str, Any],
    *also_known: str,
) -> None:
    """Refuse arguments that `constructor` does not take, and the lack of one that it needs."""
    if (known := accepted_keywords(constructor)) is not None:
        refuse_unknown(level, arguments, {*known, "max_episode_steps", *also_known})
    for name in required_keywords(constructor):
        if name not in arguments and name not in registered:
            raise InputError(
                f"{level} needs {name!r}. Put it in env.arguments, as with "
                f'-cp "env.arguments.{name}=...".'
            )


@contextmanager
def constructing(level: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Around a gymnasium constructor: explain a missing package and bad arguments."""
    try:
        with no_deprecation_warnings(), explaining_bad_arguments(level, arguments):
            yield
    except MISSING_PACKAGE as error:
        raise InputError(f"Cannot load {level}: {error}") from error


@contextmanager
def no_deprecation_warnings() -> Iterator[None]:
    """Hide the warnings that old ids and Box2D's bindings would repeat in every worker."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


@contextmanager
def explaining_bad_arguments(level: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Turn a constructor's error into an `InputError`, if the user gave it arguments."""
    try:
        yield
    except _REFUSALS as error:
        if not arguments or isinstance(error, CoachError):
            raise
        # gymnasium.make raises a TypeError again, with a longer message.
        cause = error.__cause__ if isinstance(error.__cause__, TypeError) else error
        raise InputError(
            f"{level} could not be made with env.arguments = {dict(arguments)}: "
            f"{describe_failure(cause)}"
        ) from error
