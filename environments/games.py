"""Finding games of several agents: PettingZoo's ids, and Level-Based Foraging as one of its own."""

import functools
import importlib.util
import re
from collections.abc import Callable
from typing import Any, cast

from coach.errors import InputError, did_you_mean
from coach.parameters.imports import import_object
from coach.simulator import Env

from .extras import missing_extra
from .small_games import SMALL_GAMES

_PETTINGZOO_ID = re.compile(r"(atari|butterfly|classic|mpe|sisl)/")


def find_game(level: str) -> Callable[..., Any] | None:
    """The constructor of a PettingZoo id, or None. A parallel form is taken first."""
    if level in SMALL_GAMES:
        return SMALL_GAMES[level]
    is_its_own = _PETTINGZOO_ID.match(level)
    package = "mpe2" if level.startswith("mpe/") else "pettingzoo"
    if importlib.util.find_spec(package) is None:
        if is_its_own:
            raise missing_extra(level, "pettingzoo")
        return None
    import_object(f"{package}:__name__")  # which registers its ids
    import pettingzoo

    registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
    for kind, registry in registries.items():
        if level in registry or re.sub(r"_(v\d+)$", r"-\1", level) in registry:
            make = functools.partial(_make, kind, level)
            make.__name__ = level  # type: ignore[attr-defined]
            return make
    if is_its_own:
        hint = did_you_mean(level, pettingzoo.aec_registry)
        raise InputError(f"PettingZoo has no environment {level!r}.{hint}")
    return None


def _make(kind: Any, level: str, /, **arguments: Any) -> Any:
    import pettingzoo
    from pettingzoo.env_registry.exceptions import FailedToImport

    try:
        return pettingzoo.make(kind, level, **arguments)
    except FailedToImport as error:
        raise InputError(f"Cannot load {level}: {error.__cause__}. {error}") from error


def as_game_if_foraging(env: Env) -> Env:
    """A parallel game in place of an lbforaging environment. Any other is returned as it is."""
    if not type(env.unwrapped).__module__.startswith("lbforaging."):
        return env
    if importlib.util.find_spec("pettingzoo") is None:
        env.close()
        raise missing_extra("Level-Based Foraging", "pettingzoo")
    from .foraging import ForagingGame

    return cast("Env", ForagingGame(env))
