"""The shipped presets: every `Preset` subclass in the files of this folder, one for each family.

`coach -l` marks a preset with `test = True` as tested, and shows its `_proof`: "benchmarked" if the
manual has its measured return, or "published recipe" if its settings are published and unverified.
"""

import importlib
import pkgutil

from coach.parameters import Preset


def _find_presets() -> dict[str, type[Preset]]:
    """The `Preset` subclasses that the modules of this package define, by name."""
    found = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            is_preset = isinstance(value, type) and issubclass(value, Preset)
            if is_preset and value.__module__ == module.name:
                found[name] = value
    return found


_SHIPPED = _find_presets()
__all__ = sorted(name for name in _SHIPPED if not name.startswith("_"))


def __getattr__(name: str) -> type[Preset]:
    if name not in _SHIPPED:
        raise AttributeError(f"Coach ships no preset {name!r}. `coach -l` lists them.")
    return _SHIPPED[name]


def __dir__() -> list[str]:
    return __all__
