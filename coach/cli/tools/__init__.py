"""The subcommands. Each is a module here with a `TOOL`, and loads what it needs when it runs."""

import importlib
import pkgutil

from coach.cli.parsing import Tool


def find_tools() -> dict[str, Tool]:
    """The subcommands by name. The module `import_` is the subcommand `import`."""
    return {
        module.name.rstrip("_"): importlib.import_module(f"{__name__}.{module.name}").TOOL
        for module in pkgutil.iter_modules(__path__)
    }
