"""Any gymnasium environment, MuJoCo and Box2D among them. Atari games go on to their adapter."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv

from coach.errors import InputError, did_you_mean
from coach.gym_ids import current_id, is_placeholder
from coach.parameters.base import own_copy
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.games import Atari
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
from .instances import GivenInstance, Made
from .native_batches import make_native_batch
from .packages import register_package_of
from .vectors import VectorLevel

EnvConstructor = Callable[..., Any]

_MISSING_PACKAGE = (ImportError, gymnasium.error.DependencyNotInstalled)


class GymSimulator(Simulator):
    """`env.level` is an id, `module:Id-v0`, `module:Class`, `file.py:Class` or a callable.

    It may also be an environment that has been made already, and a `VectorEnv` in place of one.
    """

    name = "gymnasium"

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        self._atari: Simulator | None = None
        self._spec: EnvSpec | None = None
        self._instance: GivenInstance | None = None
        self._vector: VectorLevel | None = None
        self._may_be_vector = False
        """Whether the level is a callable that has not yet shown what it returns."""
        self._takes_size = False
        self._construct: Callable[..., Made]
        self._adds_time_limit = True
        """Whether `max_episode_steps` is Coach's to apply, and not the constructor's."""
        self._spare: Env | None = None
        """The environment that was made to find that out."""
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
                self.parameter_class = Atari
                return
            self._arguments = parameters.arguments
            self._frame_skip = parameters.frame_skip
            if isinstance(source, EnvSpec):
                self._level = source.id
                self._spec = source
                self._construct = _from_spec(source, self._arguments)
            elif isinstance(source, gymnasium.Env | VectorEnv):
                self._use_instance(source)
            else:
                self._level = getattr(source, "__name__", "env.level")
                self._construct = _from_callable(self._level, source, self._arguments)
                is_env_class = isinstance(source, type) and issubclass(source, gymnasium.Env)
                self._may_be_vector = not is_env_class
                self._adds_time_limit = not _limits_itself(source)
                self._takes_size = "num_envs" in (accepted_keywords(source) or ())

    def _use_instance(self, source: Made) -> None:
        instance = GivenInstance(source)
        self._level = instance.name
        if unusable := sorted(self._arguments.keys() - {"max_episode_steps"}):
            raise InputError(
                f"env.level is a {instance.name} that has been made already, so it cannot take "
                f"the argument {unusable[0]!r}. Give its class, or a function that makes it."
            )
        self._construct = _from_callable(self._level, instance.make, self._arguments)
        if isinstance(source, VectorEnv):
            is_only_one = bool(instance.why_no_copies)
            self._vector = VectorLevel(source, self._make_vector, is_only_one=is_only_one)
            self._vector.keep_changes(source)
            if self._vector.env_fns:
                return
        self._instance = instance
        self.notice = instance.notice
        self.costly = bool(instance.why_no_copies)

    def require(self, count: int) -> None:
        if self._instance and self._instance.why_no_copies:
            batch_size = self._vector.training_size if self._vector else 1
            if count not in (1, batch_size):
                raise self._instance.refuse_more()

    def make(self, index: int) -> Env:
        if self._atari:
            return self._atari.make(index)
        self._find_out_if_vector()
        if self._vector:
            env = self._vector.make(index)
            if (limit := self._arguments.get("max_episode_steps")) and self._adds_time_limit:
                env = gymnasium.wrappers.TimeLimit(env, limit)
        else:
            env = self._spare or self._make_new()
            self._spare = None
        if self._frame_skip > 1 and getattr(env.unwrapped, "_frameskip", 1) != 1:
            env.close()
            raise InputError(
                f"{self._level} makes an Atari game that skips frames itself, and env.frame_skip "
                f"= {self._frame_skip} would skip them again. Set one of the two to 1."
            )
        return NewWorldOnReset(env) if reuses_world(env) else env

    def make_batch(self, count: int, seed: int) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
        self._find_out_if_vector()
        if self._vector:
            has_limit = self._adds_time_limit and "max_episode_steps" in self._arguments
            return None if has_limit else self._vector.make_batch(count)
        if self._spec is None or self._arguments:
            return None
        return make_native_batch(self._spec, count)

    def _find_out_if_vector(self) -> None:
        """Call the user's function for the first time, and see what it returns."""
        if not self._may_be_vector:
            return
        made = self._make_new()
        self._may_be_vector = False
        if isinstance(made, VectorEnv):
            with closing(made):
                self._vector = VectorLevel(made, self._make_vector)
        else:
            self._spare = made

    def _make_vector(self, count: int) -> Any:
        return self._make_new(num_envs=count) if self._takes_size else self._make_new()

    def _make_new(self, **more: Any) -> Any:
        try:
            with _no_deprecation_warnings(), explaining_bad_arguments(self._level, self._arguments):
                return self._construct(**own_copy(self._arguments) | more)
        except _MISSING_PACKAGE as error:
            raise InputError(f"Cannot load {self._level}: {error}") from error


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
    if not (callable(level) or isinstance(level, gymnasium.Env | VectorEnv)):
        raise InputError(
            f"{name} is of type {type(level).__name__}, but env.level must name a gymnasium.Env "
            "class or instance, a gymnasium VectorEnv, or a function that returns either."
        )
    return level


def _find_id(level: str) -> EnvSpec | atari_levels.AtariLevel:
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
    hint = did_you_mean(level, [*filter(_is_usable, gymnasium.registry), *atari_levels.names()])
    if package:
        raise InputError(f"`import {package.module}` registers no environment {level!r}.{hint}")
    raise InputError(
        f"gymnasium has no environment {level!r}.{hint} If importing a package registers it, name "
        f"that too, as in my_package:{level or 'Id-v0'}. Set env.level, or pass -lvl: an id such "
        "as CartPole-v1, an Atari game such as pong, or file.py:Class."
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
) -> Callable[..., Made]:
    """The user's constructor. Like an id, it takes `max_episode_steps`."""
    _check_arguments(level, constructor, arguments, {})
    limits_itself = _limits_itself(constructor)

    def construct(**arguments: Any) -> Made:
        limit = None if limits_itself else arguments.pop("max_episode_steps", None)
        env = constructor(**arguments)
        if isinstance(env, VectorEnv):
            return env
        if not isinstance(env, gymnasium.Env):
            kind = type(env)
            raise InputError(
                f"{level} gave a {kind.__module__}.{kind.__name__}, but Coach needs one "
                "gymnasium.Env or VectorEnv, and none written for the old `gym`."
            )
        return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)

    return construct


def _limits_itself(constructor: EnvConstructor) -> bool:
    known = accepted_keywords(constructor)
    return known is None or "max_episode_steps" in known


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
