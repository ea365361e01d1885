"""Pickling objects that refer to the user's own files, which no `import` would find elsewhere.

There are two ways. Copying a file's classes suits a worker: running the file might load
TensorFlow. Running the file again suits a job, which needs the file's side effects, such as the
registration of an environment.
"""

import importlib
import io
import pickle
import sys
from multiprocessing.reduction import ForkingPickler
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from coach.errors import InputError
from coach.parameters.imports import FILE_MODULE_PREFIX, import_file, import_path


def user_file_modules() -> list[ModuleType]:
    """The modules that Coach has loaded from the user's files."""
    modules = list(sys.modules.items())
    return [module for name, module in modules if name.startswith(FILE_MODULE_PREFIX)]


def pickle_copying_files(value: object) -> bytes:
    """Pickle `value`, with copies of the classes and functions from the user's files."""
    for module in user_file_modules():
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(value))


def pickle_naming_files(value: object) -> bytes:
    """Pickle `value` so that unpickling runs the user's files that it refers to.

    Raises:
        InputError: if it cannot be pickled.
    """
    with io.BytesIO() as file:
        try:
            _FileNamingPickler(file).dump(value)
        except Exception as error:
            raise InputError(
                f"The preset cannot be sent to another process: {error}. Create what cannot be "
                "copied inside the environment."
            ) from error
        return file.getvalue()


def let_multiprocessing_send_files() -> None:
    """Let an environment hand its own classes and functions to a `multiprocessing` child.

    That child is a new interpreter, which would look in vain for a module of the file's name.
    """
    ForkingPickler.reducer_override = _reduce_for_multiprocessing  # type: ignore[method-assign]


def _reduce_for_multiprocessing(pickler: pickle.Pickler, value: Any) -> Any:
    if not isinstance(value, type | FunctionType):
        return NotImplemented
    module_name = value.__module__ or ""
    if not module_name.startswith(FILE_MODULE_PREFIX):
        return NotImplemented
    if import_path(value):
        return _find, (module_name, sys.modules[module_name].__file__, value.__qualname__)
    return _load_copy, (cloudpickle.dumps(value),)  # in a worker, it is a copy already


def _load_copy(pickled: bytes) -> Any:
    let_multiprocessing_send_files()  # for the child's answers
    return pickle.loads(pickled)


class _FileNamingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Stores a class or function as its module, file and name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and import_path(value):
            module = sys.modules[value.__module__]
            file = getattr(module, "__file__", None)
            if file and file.lower().endswith(".py") and value is not _find:
                return _find, (value.__module__, file, value.__qualname__)
        return super().reducer_override(value)


def _find(module_name: str, file: str, name: str) -> Any:
    """Load what `_FileNamingPickler` has stored."""
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError:  # a user's file, or a test module that pytest found by its path
        module = import_file(file)
        if module_name.startswith(FILE_MODULE_PREFIX) and module.__name__ != module_name:
            raise InputError(f"{file} has changed since the command began.") from None
    return getattr(module, name)
