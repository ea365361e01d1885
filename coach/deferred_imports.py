"""Keeping an import from loading the modules that it names and seldom uses."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _DeferredModule(ModuleType):
    """Stands in for a module, and imports that when one of its attributes is first read."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__path__":  # as `inspect` asks of every module
            raise AttributeError(name)
        _withdraw_stand_ins()
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def imports_deferred(*names: str) -> Iterator[None]:
    """Within the block, importing these modules gives stand-ins that load them on first use.

    One that is already loaded is left alone.
    """
    for name in names:
        sys.modules.setdefault(name, _DeferredModule(name))
    try:
        yield
    finally:
        _withdraw_stand_ins()


def _withdraw_stand_ins() -> None:
    for name, module in list(sys.modules.items()):
        if type(module) is _DeferredModule:
            del sys.modules[name]
