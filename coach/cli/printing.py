"""`--print_parameters` and `--print_preset`: a preset's resolved fields, or its source."""

import inspect
import json
import sys
from argparse import Namespace, _ArgumentGroup
from contextlib import redirect_stdout
from typing import Any

from coach.automatic.description import describe_choice
from coach.cli.parsing import CommandResult
from coach.cli.preset_flags import chosen_preset
from coach.parameters.base import as_json
from coach.parameters.origins import changed_fields, flat_values, origins
from coach.parameters.preset import PARTS
from coach.parameters.source import as_source
from coach.parameters.validation import validate

FLAGS = ("changed", "origins")
_WIDEST_VALUE = 32
"""The most characters of a value that count towards the width of the table's column."""


def add_flags(group: _ArgumentGroup) -> None:
    """Add the flags that `FLAGS` lists."""
    add = group.add_argument
    add("--changed", action="store_true", help="only those that differ from the defaults")
    add("--origins", action="store_true", help="with the class or flag that set each")


def print_parameters(flags: Namespace) -> CommandResult:
    preset = chosen_preset(flags)
    values = flat_values(validate(preset))
    if flags.changed:
        changed = changed_fields(preset)
        values = {field: value for field, value in values.items() if field in changed}
    if flags.origins:
        origin = origins(preset)
        values = {field: {"value": x, "origin": origin[field]} for field, x in values.items()}
    document = _nested(values)
    if not flags.json:
        print(_table(values) if flags.origins else json.dumps(document, indent=4))
    return 0, document


def print_preset(flags: Namespace) -> CommandResult:
    """Print a module that builds the preset, with the flags applied. Nothing else is printed."""
    with redirect_stdout(sys.stderr):  # the user's files may print as they load
        preset = validate(chosen_preset(flags))
    name = type(preset).__name__
    docstring = describe_choice(preset) if preset._is_automatic else type(preset).__doc__
    source = as_source(preset, name, inspect.cleandoc(docstring or ""))
    if not flags.json:
        print(source, end="")
    return 0, {"source": source, "preset": as_json(preset)}


def _nested(values: dict[str, Any]) -> dict[str, Any]:
    """Nest values by dotted name: the general fields first, then an object for each part."""
    parts: dict[str, Any] = {part: {} for part in PARTS}
    general: dict[str, Any] = {}
    for field, value in values.items():
        part, _, name = field.rpartition(".")
        if part:
            parts[part][name] = value
        else:
            general[name] = value
    return general | parts


def _table(entries: dict[str, Any]) -> str:
    texts = {field: json.dumps(entry["value"]) for field, entry in entries.items()}
    name_width = max(map(len, texts), default=0)
    width = max((len(text) for text in texts.values() if len(text) <= _WIDEST_VALUE), default=0)
    return "\n".join(
        f"{field:{name_width}}  {text:{width}}  {entries[field]['origin']}"
        for field, text in texts.items()
    )
