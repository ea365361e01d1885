"""Setting a field without overruling the user."""

from typing import Any

from coach.parameters import Parameters, Preset
from coach.parameters.base import assignments, credit, declaring_class, defaults, shipped_class

AUTHOR = "Coach, for this environment"
"""What `--origins` says of a chosen value."""


def choose(group: Parameters, **fields: Any) -> None:
    """Set these fields, except those that the user has set or their own class has declared."""
    for name, value in fields.items():
        assignment = assignments(group).get(name)
        is_set = assignment is not None and assignment.author not in ("", AUTHOR)
        # An agent's class may give a general field its default.
        owners = [group, group.agent] if isinstance(group, Preset) else [group]
        if not is_set and not any(_is_declared_by_user(type(each), name) for each in owners):
            vars(group)[name] = value
            credit(group, name, AUTHOR)


def _is_declared_by_user(cls: type, name: str) -> bool:
    if name not in defaults(cls):
        return False
    declaring = declaring_class(cls, name)
    return declaring is not shipped_class(declaring)
