"""Applying `env.wrappers` to an environment."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import gymnasium

from coach.errors import CoachError, InputError
from coach.parameters.base import own_copy
from coach.parameters.imports import describe_failure, import_object
from coach.parameters.kinds import Wrapper, is_game


def apply_wrappers(
    env: gymnasium.Env[Any, Any], wrappers: Sequence[Wrapper]
) -> gymnasium.Env[Any, Any]:
    """Wrap `env` in each of `wrappers` in turn. If one of them fails, `env` is closed.

    Raises:
        InputError: if a wrapper cannot be imported, raises an error or returns no environment.
    """
    try:
        for position, wrapper in enumerate(wrappers):
            env = _apply(wrapper, env, f"env.wrappers[{position}]")
    except BaseException:
        env.close()
        raise
    return env


def _apply(wrapper: Wrapper, env: gymnasium.Env[Any, Any], field: str) -> gymnasium.Env[Any, Any]:
    function, arguments = wrapper if isinstance(wrapper, tuple | list) else (wrapper, {})
    if isinstance(function, str):
        function = _import_wrapper(function, field)
    named = function.func if isinstance(function, functools.partial) else function
    label = f"{field}, {getattr(named, '__name__', type(named).__name__)},"
    try:
        wrapped = function(env, **own_copy(arguments))
    except CoachError:
        raise
    except Exception as error:
        hint = ""
        if isinstance(error, TypeError) and "argument" in str(error):
            hint = " Give a wrapper's arguments in a pair: (wrapper, {'name': value})."
        raise InputError(f"{label} failed: {describe_failure(error)}.{hint}") from error
    if not (isinstance(wrapped, gymnasium.Env) or is_game(wrapped)):
        kind = "PettingZoo environment" if is_game(env) else "gymnasium.Env"
        raise InputError(
            f"{label} returned {type(wrapped).__name__}, but must return the wrapped {kind}."
        )
    return cast("gymnasium.Env[Any, Any]", wrapped)


def _import_wrapper(path: str, field: str) -> Callable[..., Any]:
    if ":" not in path:
        raise InputError(
            f"{field} is {path!r}, but an import path has a colon, as in "
            "'gymnasium.wrappers:FlattenObservation' or 'file.py:Class'."
        )
    found: Callable[..., Any] = import_object(path)
    return found
