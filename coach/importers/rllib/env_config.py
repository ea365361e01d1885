"""Handing `env_config` to the environment that -lvl names, in the form that it takes."""

import inspect
import re
from collections.abc import Collection, Mapping
from inspect import Parameter

from coach.errors import InputError
from coach.importers.levels import add_arguments, names_a_constructor
from coach.importers.translation import Translation
from coach.parameters.imports import import_object

_KEY = "env_config"
_CONFIG_NAMES = re.compile("conf|cfg|context|ctx")


def read_env_config(t: Translation) -> None:
    """RLlib gives a gymnasium id keywords, and a class or function one dict.

    A class that names the entries as its own parameters still gets keywords.
    """
    add_arguments(t, _KEY)
    level = t.fields["env.level"]
    if not names_a_constructor(level):
        return
    entries = t.fields.get("env.arguments", {})
    try:
        parameters = list(inspect.signature(import_object(level)).parameters.values())
    except (InputError, TypeError, ValueError):
        if entries:
            t.depart(
                f"{level} could not be examined, so it gets env_config as keywords. If it takes "
                "one dict, as in RLlib, put the entries under its name in env.arguments."
            )
        return
    if not _takes_one_dict(parameters, entries):
        if entries:
            t.depart(f"{level} gets env_config as keywords. RLlib would give it one dict.")
        return
    name = parameters[0].name
    if parameters[0].kind is Parameter.POSITIONAL_ONLY:
        raise InputError(f"Coach passes {name} to {level} by name. Remove the / that follows it.")
    t.fields["env.arguments"] = {name: entries}
    for key in t.under(_KEY):
        t.mapped(key, f"in one dict, as {name}")


def _takes_one_dict(parameters: list[Parameter], entries: Collection[str]) -> bool:
    """Whether a constructor's first parameter is meant for the whole of `env_config`."""
    if not parameters:
        return False
    first = parameters[0]
    if first.kind not in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
        return False
    if first.name in entries or first.name == "render_mode":
        return False
    if first.default is Parameter.empty:
        return True
    if entries and set(entries) <= {parameter.name for parameter in parameters}:
        return False
    if _CONFIG_NAMES.search(first.name) or isinstance(first.default, Mapping):
        return True
    return bool(entries) and first.default is None
