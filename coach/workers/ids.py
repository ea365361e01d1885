"""Passing a gymnasium id to a worker process, which never runs the script that registered it."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from coach.parameters import EnvironmentParameters
from coach.parameters.imports import FILE_MODULE_PREFIX


def registered_specs(env: EnvironmentParameters) -> tuple[EnvSpec, ...]:
    """Return this process's registrations that `env.level` may mean, ready to be pickled."""
    level = str(vars(env).get("level")).strip()  # `vars`, so that the field does not count as read
    specs = gymnasium.registry.values()
    return tuple(_portable(spec) for spec in specs if level_matches(level, spec))


def level_matches(level: str, spec: EnvSpec) -> bool:
    """Whether `level` is the spec's id, with or without its version."""
    without_version = spec.id.rpartition("-v")[0] or spec.id
    return level in (spec.id, without_version)


def register_specs(specs: Iterable[EnvSpec]) -> None:
    """Add the learner's registrations to this process's gymnasium."""
    for spec in specs:
        if spec.id not in gymnasium.registry and isinstance(spec.entry_point, str):
            # Import its package first, which may register the same id. The adapter reports errors.
            with suppress(Exception):
                load_env_creator(spec.entry_point)
        gymnasium.registry[spec.id] = spec


def _portable(spec: EnvSpec) -> EnvSpec:
    """Replace an entry point that no other process could import with the object that it names."""
    entry_point = spec.entry_point
    if isinstance(entry_point, str) and entry_point.startswith(("__main__:", FILE_MODULE_PREFIX)):
        spec = copy.copy(spec)
        spec.entry_point = cast(Any, load_env_creator(entry_point))
    return spec
