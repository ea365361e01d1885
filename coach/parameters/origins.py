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
    """Each field, under its name in -cp, as JSON data."""
    return {
        prefix + name: value
        for prefix, group in groups(preset).items()
        for name, value in as_json(group).items()
        if prefix + name not in PARTS
    }


def changed_fields(preset: Preset) -> set[str]:
    """Those that differ from what Coach's own classes give, and those that the user added."""
    valid = validate(preset)
    blank = Preset(*(shipped_class(type(vars(valid)[part])) for part in PARTS))
    standard = flat_values(blank)
    return {
        field
        for field, value in flat_values(valid).items()
        if field not in standard or value != standard[field]
    }


def origins(preset: Preset) -> dict[str, str]:
    """For each field, the class or flag that set it last. Ask before validation rewrites them."""
    return {
        prefix + name: _origin(preset, group, name)
        for prefix, group in groups(preset).items()
        for name in defaults(type(group))
    }


def _origin(preset: Preset, group: Parameters, name: str) -> str:
    value = vars(group)[name]
    author, assigned = assignments(group).get(name, (None, None))
    if author is None:
        author, assigned = _declaring(type(group), name), encode(defaults(type(group))[name])
    elif not author:  # a general field, for which an agent's class has a default
        agent = type(preset.agent)
        is_current = general_defaults(agent).get(name) == value
        author = _declaring(agent, name) if is_current else "the agent that was replaced"
    if isinstance(value, list | dict) and assigned not in (None, encode(value)):
        return f"{author}, then changed in place"
    return author


def _declaring(cls: type, name: str) -> str:
    return declaring_class(cls, name).__name__
