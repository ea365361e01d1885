"""Where each of a preset's values comes from, and which of them are not the defaults."""

from typing import Any

from coach.parameters.base import (
    Parameters,
    as_json,
    assignments,
    declaring_class,
    defaults,
    shipped_class,
)
from coach.parameters.encoding import encode
from coach.parameters.preset import PARTS, Preset, general_defaults, groups
from coach.parameters.validation import validate


def flat_values(preset: Preset) -> dict[str, Any]:
    """Every field as JSON data, under its dotted name, such as `agent.discount`."""
    return {
        prefix + name: value
        for prefix, group in groups(preset).items()
        for name, value in as_json(group).items()
        if prefix + name not in PARTS
    }


def changed_fields(preset: Preset) -> set[str]:
    """The dotted names of the fields that differ from Coach's defaults, or that the user added."""
    valid = validate(preset)
    blank = Preset(*(shipped_class(type(vars(valid)[part])) for part in PARTS))
    standard = flat_values(blank)
    return {
        field
        for field, value in flat_values(valid).items()
        if field not in standard or value != standard[field]
    }


def origins(preset: Preset) -> dict[str, str]:
    """For each field, the class or flag that set it last.

    Pass the preset as it was before validation, which rewrites lists and dicts.
    """
    return {
        prefix + name: _origin(preset, group, name)
        for prefix, group in groups(preset).items()
        for name in defaults(type(group))
    }


def _origin(preset: Preset, group: Parameters, name: str) -> str:
    value = vars(group)[name]
    if name in assignments(group):
        author, snapshot = assignments(group)[name]
    else:
        author = declaring_class(type(group), name).__name__
        snapshot = encode(defaults(type(group))[name])
    if not author:  # a general field that took its default from an agent's class
        agent = type(preset.agent)
        if general_defaults(agent).get(name) == value:
            author = declaring_class(agent, name).__name__
        else:
            author = "the agent that was replaced"
    if isinstance(value, list | dict) and snapshot is not None and snapshot != encode(value):
        return f"{author}, then changed in place"
    return author
