"""Any gymnasium environment, MuJoCo and Box2D among them. Atari games go on to their adapter."""

from collections.abc import Callable
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv

from coach.errors import InputError, did_you_mean
from coach.gym_ids import current_id, is_placeholder
from coach.parameters.base import own_copy
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.games import Atari
from coach.parameters.imports import import_object, is_python_file
from coach.parameters.kinds import is_game
from coach.simulator import Env, Simulator

from . import atari_levels
from .arguments import MISSING_PACKAGE, check_arguments, constructing, no_deprecation_warnings
from .box2d_reset import NewWorldOnReset, reuses_world
from .extras import PACKAGES, missing_extra
from .games import as_game_if_foraging, find_game
from .instances import Made
from .native_batches import make_batch_of_id
from .own_level import OwnLevel
from .packages import register_package_of

EnvConstructor = Callable[..., Any]


class GymSimulator(Simulator):
    """`env.level` is an id, `module:Id-v0`, `module:Class`, `file.py:Class` or a callable.

    It may also be an environment that has been made already, and a `VectorEnv` in place of one.
    A PettingZoo game is given in the same ways, and `make` then returns that game.
    """

    name = "gymnasium"

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        self._atari: Simulator | None = None
        self._spec: EnvSpec | None = None
        self._own: OwnLevel | None = None
        level = parameters.level
        with no_deprecation_warnings():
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
                self.parameter_class = Atari
                return
            self._arguments = parameters.arguments
            self._frame_skip = parameters.frame_skip
            if isinstance(source, EnvSpec):
                self._level = source.id
                self._spec = source
                _check_spec(source, self._arguments)
            else:
                self._own = OwnLevel(source, self._arguments)
                self._level = self._own.name
                self.notice = self._own.notice
                self.costly = self._own.is_only_one

    def require(self, count: int) -> None:
        if self._own:
            self._own.require(count)

    def make(self, index: int) -> Env:
        if self._atari:
            return self._atari.make(index)
        if self._own:
            env = self._own.make(index)
        else:
            assert self._spec
            with constructing(self._level, self._arguments):
                arguments = {"disable_env_checker": True} | own_copy(self._arguments)
                env = gymnasium.make(self._spec, **arguments)
        if self._frame_skip > 1 and getattr(env.unwrapped, "_frameskip", 1) != 1:
            env.close()
            raise InputError(
                f"{self._level} makes an Atari game that skips frames itself, and env.frame_skip "
                f"= {self._frame_skip} would skip them again. Set one of the two to 1."
            )
        if is_game(env):
            return env
        return NewWorldOnReset(env) if reuses_world(env) else as_game_if_foraging(env)

    def make_batch(self, count: int, seed: int) -> VectorEnv[Any, Any, Any] | None:
        if self._own:
            return self._own.make_batch(count)
        if self._spec is None or self._arguments:
            return None
        return make_batch_of_id(self._spec, count)


def _find(level: Any) -> EnvSpec | EnvConstructor | Made | atari_levels.AtariLevel:
    """Resolve `level` to a registered id, a constructor, an instance or an Atari game."""
    if not isinstance(level, str):
        return _usable(level, "env.level")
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
        found = import_object(level)
    except InputError:
        if _versions(name):
            return _find_id(name)
        raise
    return _usable(found, level)


def _usable(level: object, name: str) -> EnvConstructor | Made:
    if not (callable(level) or isinstance(level, gymnasium.Env | VectorEnv) or is_game(level)):
        raise InputError(
            f"{name} is of type {type(level).__name__}, but env.level must name a gymnasium.Env "
            "class or instance, a gymnasium VectorEnv, or a function that returns either. "
            "A PettingZoo game is named in the same ways."
        )
    return cast("EnvConstructor | Made", level)


def _find_id(level: str) -> EnvSpec | EnvConstructor | atari_levels.AtariLevel:
    package = None
    if level not in gymnasium.registry and not _versions(level):
        package = register_package_of(level)
    versions = _versions(level)
    spec = gymnasium.registry.get(level) or (versions[-1] if versions else None)
    if spec and _is_usable(spec.id) and not atari_levels.is_atari(spec):
        return spec
    others = _versions(level.rpartition("-v")[0])
    if others and not atari_levels.is_atari(others[-1]):
        raise _other_version(level, others[-1])
    if game := atari_levels.find(level):
        return game
    if constructor := find_game(level):
        return constructor
    hint = did_you_mean(level, [*filter(_is_usable, gymnasium.registry), *atari_levels.names()])
    if package:
        raise InputError(f"`import {package.module}` registers no environment {level!r}.{hint}")
    raise InputError(
        f"gymnasium has no environment {level!r}.{hint} If importing a package registers it, name "
        f"that too, as in my_package:{level or 'Id-v0'}. Set env.level, or pass -lvl: an id such "
        "as CartPole-v1, an Atari game such as pong, or file.py:Class. Another simulator's level "
        "needs its class too, such as -et Doom."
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


def _check_spec(spec: EnvSpec, arguments: dict[str, Any]) -> None:
    """Refuse an id whose packages are missing, or which cannot take these arguments."""
    try:
        entry = spec.entry_point
        constructor = entry if callable(entry) else load_env_creator(str(entry))
    except MISSING_PACKAGE as error:
        for extra in PACKAGES:
            if str(entry).startswith(f"gymnasium.envs.{extra}"):
                raise missing_extra(spec.id, extra) from error
        raise InputError(f"Cannot load {spec.id}: {error}") from error
    check_arguments(spec.id, constructor, arguments, spec.kwargs, "disable_env_checker")
