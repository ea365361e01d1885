"""Pickling work so that the user's own files are loaded where it runs, as they were here."""

import importlib
import io
import sys
from types import FunctionType
from typing import Any

import cloudpickle

from coach.errors import InputError
from coach.parameters.imports import FILE_MODULE_PREFIX, import_file, import_path


def pack(work: object) -> bytes:
    with io.BytesIO() as file:
        try:
            _Packer(file).dump(work)
        except Exception as error:
            raise InputError(
                f"The preset cannot be sent to another process: {error}. Create what cannot be "
                "copied inside the environment."
            ) from error
        return file.getvalue()


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Copying a file's classes would lose its effects, such as registering an environment."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and import_path(value):
            module = sys.modules[value.__module__]
            file = getattr(module, "__file__", None)
            if file and file.lower().endswith(".py") and value is not _find:
                return _find, (value.__module__, file, value.__qualname__)
        return super().reducer_override(value)


def _find(module_name: str, file: str, name: str) -> Any:
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError:  # a user's file, or a test module that pytest found by its path
        module = import_file(file)
        if module_name.startswith(FILE_MODULE_PREFIX) and module.__name__ != module_name:
            raise InputError(f"{file} has changed since the command began.") from None
    return getattr(module, name)
