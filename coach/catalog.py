"""Finding a preset: by its name, in a file of any toolkit, or as a class or instance."""

import copy
import importlib
import os
import sys
from types import ModuleType
from typing import Any

import gymnasium

from coach import parameters
from coach.errors import CoachError, InputError, did_you_mean
from coach.parameters import Preset
from coach.parameters.imports import describe_failure, import_file, import_object, is_python_file
from coach.parameters.preset import PARTS

PresetLike = str | os.PathLike[str] | type[Preset] | Preset
_ENVIRONMENTS = (gymnasium.Env, gymnasium.vector.VectorEnv)


def shipped_presets() -> dict[str, type[Preset]]:
    """The presets that come with Coach, by name."""
    presets = importlib.import_module("coach.presets")
    return {name: getattr(presets, name) for name in presets.__all__}


def find_preset(
    preset: PresetLike, *, level: str | None = None, accept_unsupported: bool = False
) -> Preset:
    """Return a new instance of a preset, which the caller may change.

    Args:
        preset: a shipped preset's name, `file.py`, `file.py:Class`, `module:Class`, another
            toolkit's file, a class or an instance.
        level: for another toolkit's file, the environment. It may also choose the experiment.
        accept_unsupported: for such a file, ignore the settings that Coach does not support.

    Raises:
        InputError: if there is no such preset, or its constructor fails.
    """
    if isinstance(preset, Preset):
        return copy.deepcopy(preset)
    if isinstance(preset, os.PathLike):
        preset = os.fspath(preset)
    if isinstance(preset, str) and (
        imported := _import_foreign_file(preset, level, accept_unsupported)
    ):
        return imported
    cls = _class_named(preset) if isinstance(preset, str) else preset
    if not (isinstance(cls, type) and issubclass(cls, Preset)):
        if isinstance(cls, _ENVIRONMENTS) or (
            isinstance(cls, type) and issubclass(cls, _ENVIRONMENTS)
        ):
            raise _level_is_no_preset(preset)
        raise InputError(f"{preset!r} is not a preset. A preset is a subclass of coach.Preset.")
    try:
        return cls()  # type: ignore[call-arg]
    except CoachError:
        raise
    except Exception as error:
        raise InputError(
            f"{cls.__name__}() failed: {describe_failure(error)}. A preset's __init__ takes only "
            "self, and starts with Preset.__init__(self, agent, env, exploration)."
        ) from error


def part_classes(part: str) -> dict[str, type]:
    """Coach's parameter classes for one part of a preset, such as `'agent'`, by name."""
    exported = {name: getattr(parameters, name) for name in parameters.__all__}
    return {name: cls for name, cls in exported.items() if issubclass(cls, PARTS[part])}


def find_part(part: str, name: str | type, label: str = "") -> Any:
    """The parameter class that is given, named in any letter case, or at an import path.

    Args:
        part: `'agent'`, `'env'` or `'exploration'`.
        label: what an error calls the argument; by default `part`.
    """
    label = label or part
    found: object = name
    if isinstance(name, str) and ":" in name:
        found = import_object(name)
    elif isinstance(name, str):
        known = part_classes(part)
        by_lower = {each.lower(): cls for each, cls in known.items()}
        if name.lower() not in by_lower:
            raise InputError(
                f"{label} is {name!r}, which is unknown.{did_you_mean(name, known)} "
                f"Available: {', '.join(known)}."
            )
        found = by_lower[name.lower()]
    if not (isinstance(found, type) and issubclass(found, PARTS[part])):
        raise InputError(f"{label} is {name!r}, but must be a subclass of {PARTS[part].__name__}.")
    return found


def presets_in(module: ModuleType) -> dict[str, type[Preset]]:
    """The presets that a module defines, without those that it only imports."""
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, Preset)
        and value.__module__ == module.__name__
    }


def _import_foreign_file(name: str, level: str | None, accept_unsupported: bool) -> Preset | None:
    """Convert another toolkit's file and print the report. None if `name` is no such file."""
    if "." not in name:
        return None
    from coach import importers  # only now, since `import coach` must be quick

    if not importers.is_foreign(name):
        return None
    imported = importers.import_experiment(name, level, accept=accept_unsupported)
    print(imported.report.text(in_full=False), file=sys.stderr)
    return imported.preset


def _level_is_no_preset(level: object) -> InputError:
    if isinstance(level, str):
        advice = f"-lvl {level}, or coach.preset_for({level!r})"
    else:
        advice = "coach.preset_for(environment)"
    return InputError(f"{level!r} is not a preset, but an environment. Use {advice}.")


def _environment_hint(module: ModuleType, file: str) -> str:
    """A hint for a user who gave -p a file that defines an environment."""
    for name, value in vars(module).items():
        is_own = isinstance(value, type) and value.__module__ == module.__name__
        if is_own and issubclass(value, gymnasium.Env):
            return f" {name} is an environment: try -lvl {file}:{name}."
    return ""


def _class_named(name: str) -> object:
    if is_python_file(name):
        module = import_file(name)
        found = presets_in(module)
        if not found:
            raise InputError(
                f"{name} defines no subclass of Preset.{_environment_hint(module, name)}"
            )
        if len(set(found.values())) > 1:
            raise InputError(
                f"{name} defines several presets ({', '.join(found)}). "
                f"Choose one, as in -p {name}:{next(iter(found))}."
            )
        return next(iter(found.values()))
    if ":" in name:
        return import_object(name)
    shipped = shipped_presets()
    for candidate, cls in shipped.items():
        if candidate.lower() == name.lower():
            return cls
    if os.path.isdir(name):  # noqa: PTH112 - never raises
        raise InputError(f"{name} is a folder, and not a preset. `coach -l` lists the presets.")
    if name in gymnasium.registry:
        raise _level_is_no_preset(name)
    raise InputError(
        f"There is no preset {name!r}.{did_you_mean(name, shipped)} "
        "`coach -l` lists them, and one of your own is given as file.py:Class."
    )
