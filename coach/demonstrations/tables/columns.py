"""Which of a table's columns hold what, and finding them in its header."""

import fnmatch
import unicodedata
from collections.abc import Sequence
from typing import Any

from coach.errors import InputError, did_you_mean

Names = str | Sequence[str]
"""A column's name or a pattern such as `'sensor_*'`, or a list of these."""
Roles = dict[str, list[str]]
"""The names of columns by their role, such as `'reward'`. An unused role is left out."""

MAX_COLUMNS = 10_000
_MAY_HAVE_SEVERAL = ("observation", "next_observation", "action", "mask")
_MOST_LISTED = 20


def as_roles(**given: Names | None) -> Roles:
    """Check the user's names for the roles, as far as that is possible without the table."""
    roles: dict[str, list[Any]] = {}
    for role, names in given.items():
        if names is None:
            continue
        roles[role] = list(names) if isinstance(names, list | tuple) else [names]
        if not roles[role] or not all(isinstance(name, str) and name for name in roles[role]):
            raise InputError(f"{role} must name one or more of the table's columns.")
    for role in ("observation", "action", "reward"):
        if role not in roles:
            raise InputError(f"Name the column that holds the {role}.")
    if "step" in roles and "time" in roles:
        raise InputError("Rows are put in order by step or by time. Give only one of the two.")
    is_ordered = "step" in roles or "time" in roles
    has_ends = "terminated" in roles or "truncated" in roles
    if is_ordered and has_ends and "episode" not in roles:
        raise InputError(
            "Without an episode column, rows are split into episodes in the table's own order. "
            "Name that column, or leave out step and time."
        )
    return roles


def matches(name: str, header: Sequence[str]) -> list[str]:
    """The header's columns that a name stands for. Case and spaces count only to break a tie."""
    if name in header:
        return [column for column in header if column == name]
    wanted = _plain_name(name)
    same = [column for column in header if _plain_name(column) == wanted]
    if same or "*" not in name:
        return same
    pattern = wanted.replace("[", "[[]")  # as in `obs[0]`
    return [
        column for column in header if column and fnmatch.fnmatchcase(_plain_name(column), pattern)
    ]


def find_columns(roles: Roles, header: Sequence[str], where: str) -> Roles:
    """Replace each name or pattern by the header's own names. `where` starts a sentence."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{where} has {len(header):,} columns. The limit is {MAX_COLUMNS:,}.")
    found: Roles = {role: [] for role in roles}
    role_of: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            columns = matches(name, header)
            if not columns:
                hint = did_you_mean(name, header) or f" It has {listed(header)}."
                raise InputError(f"{where} has no column {name!r} for the {role}.{hint}")
            if len(set(columns)) < len(columns) or (len(columns) > 1 and "*" not in name):
                raise InputError(f"{where} has several columns {name!r}. Rename all but one.")
            found[role] += columns
        if len(found[role]) > 1 and role not in _MAY_HAVE_SEVERAL:
            raise InputError(f"{role} takes one column, not {listed(found[role])}.")
        for column in found[role]:
            # A time of day, for one, may both order the rows and be observed.
            if role in ("step", "time", "mask"):
                continue
            if column in role_of:
                raise InputError(
                    f"The column {column!r} is named for the {role_of[column]}, and again for "
                    f"the {role}. Name it once."
                )
            role_of[column] = role
    return found


def listed(names: Sequence[object]) -> str:
    """As in `'a', 'b'`. A long list is cut short."""
    rest = len(names) - _MOST_LISTED
    shown = ", ".join(f"{name!r:.60}" for name in names[:_MOST_LISTED])
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def plain(label: str) -> str:
    """What the spellings of a label have in common, apart from case, spaces and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def _plain_name(name: str) -> str:
    return plain(name.replace("_", " "))
