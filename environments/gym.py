"""Any gymnasium environment, MuJoCo and Box2D among them. Atari games go on to their adapter."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from coach.errors import InputError, did_you_mean
from coach.gym_ids import current_id, is_placeholder
from coach.parameters.base import own_copy
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.imports import import_object, is_python_file
from coach.simulator import Env, Simulator

from . import atari_levels
from .arguments import (
    accepted_keywords,
    explaining_bad_arguments,
    refuse_unknown,
    required_keywords,
)
from .box2d_reset import NewWorldOnReset, reuses_world
from .extras import PACKAGES, missing_extra
from .native_batches import make_native_batch

EnvConstructor = Callable[..., Any]

_MISSING_PACKAGE = (ImportError, gymnasium.error.DependencyNotInstalled)


class GymSimulator(Simulator):
    """`env.level` is an id, `module:Id-v0`, `module:Class`, `file.py:Class` or a callable."""

    name = "gymnasium"

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        self._atari: Simulator | None = None
        self._spec: EnvSpec | None = None
        with _no_deprecation_warnings():
            level = parameters.level
            if isinstance(level, str) and (current := current_id(level.strip())) != level.strip():
                self.notice = (
                    f"{level.strip()} is retired, so this is {current}. Its returns may differ."
                )
                level = current
            source = _find(level)
            if isinstance(source, atari_levels.AtariLevel):
                from .atari import AtariSimulator

                self._atari = AtariSimulator(parameters, source)
                self.name = self._atari.name
                self.notice = self._atari.notice
                self.applies = self._atari.applies
                return
            self._arguments = parameters.arguments
            self._frame_skip = parameters.frame_skip
            if isinstance(source, EnvSpec):
                self._level = source.id
                self._spec = source
                self._construct = _from_spec(source, self._arguments)
            else:
                self._level = getattr(source, "__name__", "env.level")
                self._construct = _from_callable(self._level, source, self._arguments)

    def make(self, index: int) -> Env:
        if self._atari:
            return self._atari.make(index)
        try:
            with _no_deprecation_warnings(), explaining_bad_arguments(self._level, self._arguments):
                env = self._construct(**own_copy(self._arguments))
        except _MISSING_PACKAGE as error:
            raise InputError(f"Cannot load {self._level}: {error}") from error
        if self._frame_skip > 1 and getattr(env.unwrapped, "_frameskip", 1) != 1:
            env.close()
            raise InputError(
                f"{self._level} makes an Atari game that skips frames itself, and env.frame_skip "
                f"= {self._frame_skip} would skip them again. Set one of the two to 1."
            )
        return NewWorldOnReset(env) if reuses_world(env) else env

    def make_batch(self, count: int, seed: int) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
        if self._spec is None or self._arguments:
            return None
        return make_native_batch(self._spec, count)


def _find(level: str | EnvConstructor) -> EnvSpec | EnvConstructor | atari_levels.AtariLevel:
    """Resolve `level` to a registered id, a constructor or an Atari game."""
    if callable(level):
        return level
    level = level.strip()
    if is_python_file(level):
        raise InputError(f"Name the environment's class in the file too: {level}:MyEnv.")
    module, _, name = level.rpartition(":")
    if not module:
        return _find_id(name)
    import_object(f"{module}:__name__")  # The import may register ids.
    if not all(part.isidentifier() for part in name.split(".")):
        return _find_id(name)
    try:
        found: EnvConstructor = import_object(level)
    except InputError:
        if _versions(name):
            return _find_id(name)
        raise
    if not callable(found):
        raise InputError(
            f"{level} is of type {type(found).__name__}, but env.level must name a gymnasium.Env "
            "class, or a function that returns a new environment."
        )
    return found


def _find_id(level: str) -> EnvSpec | atari_levels.AtariLevel:
    versions = _versions(level)
    spec = gymnasium.registry.get(level) or (versions[-1] if versions else None)
    if spec and _is_usable(spec.id) and not atari_levels.is_atari(spec):
        return spec
    others = _versions(level.rpartition("-v")[0])
    if others and not atari_levels.is_atari(others[-1]):
        raise _other_version(level, others[-1])
    if game := atari_levels.find(level):
        return game
    hint = did_you_mean(level, [*filter(_is_usable, gymnasium.registry), *atari_levels.names()])
    raise InputError(
        f"gymnasium has no environment {level!r}.{hint} Set env.level, or pass -lvl: an id such as "
        "CartPole-v1, an Atari game such as pong, module:Id-v0 for an id that a package "
        "registers, or file.py:Class."
    )


def _is_usable(level: str) -> bool:
    """False for the old MuJoCo ids, which stay registered only to raise an error."""
    return not is_placeholder(gymnasium.registry[level])


def _versions(name: str) -> list[EnvSpec]:
    """The registered versions of an id that is given without one, oldest first."""
    if not name:
        return []
    specs = [spec for spec in gymnasium.registry.values() if spec.id.rpartition("-v")[0] == name]
    return sorted(specs, key=lambda spec: spec.version or 0)


def _other_version(level: str, latest: EnvSpec) -> InputError:
    version = level.rpartition("-v")[2]
    retired = version.isdecimal() and int(version) < (latest.version or 0)
    return InputError(f"{level} {'is retired' if retired else 'does not exist'}. Use {latest.id}.")


def _from_spec(spec: EnvSpec, arguments: dict[str, Any]) -> Callable[..., Env]:
    """`gymnasium.make` for this id, once its packages and arguments are known to be there."""
    try:
        entry = spec.entry_point
        constructor = entry if callable(entry) else load_env_creator(str(entry))
    except _MISSING_PACKAGE as error:
        for extra in PACKAGES:
            if str(entry).startswith(f"gymnasium.envs.{extra}"):
                raise missing_extra(spec.id, extra) from error
        raise InputError(f"Cannot load {spec.id}: {error}") from error
    _check_arguments(spec.id, constructor, arguments, spec.kwargs, "disable_env_checker")
    return functools.partial(gymnasium.make, spec, disable_env_checker=True)


def _from_callable(
    level: str, constructor: EnvConstructor, arguments: dict[str, Any]
) -> Callable[..., Env]:
    """The user's constructor. Like an id, it takes `max_episode_steps`."""
    _check_arguments(level, constructor, arguments, {})
    known = accepted_keywords(constructor)
    limits_itself = known is None or "max_episode_steps" in known

    def construct(**arguments: Any) -> Env:
        limit = None if limits_itself else arguments.pop("max_episode_steps", None)
        env = constructor(**arguments)
        if not isinstance(env, gymnasium.Env):
            kind = type(env)
            raise InputError(
                f"{level} gave a {kind.__module__}.{kind.__name__}, but Coach needs one "
                "gymnasium.Env: no vector environment, and none written for the old `gym`."
            )
        return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)

    return construct


def _check_arguments(
    level: str,
    constructor: EnvConstructor,
    arguments: dict[str, Any],
    registered: dict[str, Any],
    *also_known: str,
) -> None:
    if (known := accepted_keywords(constructor)) is not None:
        refuse_unknown(level, arguments, {*known, "max_episode_steps", *also_known})
    for name in required_keywords(constructor):
        if name not in arguments and name not in registered:
            raise InputError(f"{level} needs {name!r}. Set env.arguments = {{{name!r}: ...}}.")


@contextmanager
def _no_deprecation_warnings() -> Iterator[None]:
    """Hide the warnings that old ids and Box2D's bindings would repeat in every worker."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield
