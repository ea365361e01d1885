"""Finding a preset: by its name, in a file of any toolkit, or as a class or instance."""

import copy
import importlib
import os
import sys
from types import ModuleType

import gymnasium

from coach.errors import CoachError, InputError, did_you_mean
from coach.parameters import Preset
from coach.parameters.imports import describe_failure, import_file, import_object, is_python_file

PresetLike = str | os.PathLike[str] | type[Preset] | Preset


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


def _environment_hint(module: ModuleType, file: str) -> str:
    """A hint for a user who gave -p a file that defines an environment."""
    for name, value in vars(module).items():
        is_own = isinstance(value, type) and value.__module__ == module.__name__
        if is_own and issubclass(value, gymnasium.Env):
            return f" {name} is an environment: try -p CartPole_ClippedPPO -lvl {file}:{name}."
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
    raise InputError(
        f"There is no preset {name!r}.{did_you_mean(name, shipped)} "
        "`coach -l` lists them, and one of your own is given as file.py:Class."
    )
