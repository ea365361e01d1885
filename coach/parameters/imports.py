"""Import paths, `module:Name` or `file.py:Name`: importing one, and finding an object's."""

import hashlib
import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from coach.errors import CoachError, InputError, did_you_mean
from coach.text import python_source

FILE_MODULE_PREFIX = "_coach_file_"
"""Starts the name of each module that was loaded from a user's file."""


def import_object(path: str) -> Any:
    """Import the object at `module:Name` or `file.py:Name`."""
    source, _, name = path.rpartition(":")
    found: Any = import_file(source) if is_python_file(source) else _import_module(source)
    for attribute in name.split("."):
        if not hasattr(found, attribute):
            raise InputError(f"{source} defines no {name!r}.{did_you_mean(attribute, dir(found))}")
        found = getattr(found, attribute)
    return found


def is_python_file(text: str) -> bool:
    return text.lower().endswith(".py")


def import_file(file: str) -> ModuleType:
    """Import a user's file, and again whenever it has changed. It may import its neighbours."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        siblings = [str(Path(file).with_name(each.name)) for each in path.parent.glob("*.py")]
        raise InputError(f"There is no file {file}.{did_you_mean(file, siblings)}")
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    name = FILE_MODULE_PREFIX + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module
    try:
        text = python_source(source)
        exec(compile(text, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{file} failed to load: {describe_failure(error)}") from error
    return module


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # the `coach` script, unlike `python -m`, leaves it out
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except CoachError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import {name!r}: {describe_failure(error)}") from error


def import_path(value: Any) -> str | None:
    """The path by which `import_object` finds `value` in another process, or `None`."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    name = getattr(value, "__qualname__", "")
    if module is None or getattr(module, name, None) is not value:
        return None
    if module.__name__ == "__main__":  # importing a script without a guard would train again
        return None
    if module.__name__.startswith(FILE_MODULE_PREFIX):
        return f"{module.__file__}:{name}"
    return f"{module.__name__}:{name}"


def describe_failure(error: BaseException) -> str:
    """Describe an exception on one line, with the innermost place in the user's own code."""
    if isinstance(error, SyntaxError):
        return f"{error.msg} ({error.filename}, line {error.lineno})"
    libraries = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
    frames = traceback.extract_tb(error.__traceback__)
    user_frames = [frame for frame in frames if not frame.filename.startswith(libraries)]
    place = f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})" if user_frames else ""
    return f"{type(error).__name__}: {error}{place}"
