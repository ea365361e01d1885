"""Writes parameters.md from the parameter classes: `python docs/reference.py`."""

import ast
import inspect
import itertools
import textwrap
from enum import Enum
from pathlib import Path

from coach import parameters
from coach.parameters.base import defaults, field_groups
from coach.parameters.preset import PARTS

PAGE = Path(__file__).with_name("parameters.md")
INTRODUCTION = """\
# Parameters

<!-- Made by docs/reference.py from the docstrings in coach/parameters/. -->

Every field, with its default. The groups whose names end in `Fields` only organise this page: write
`self.agent.discount` or `self.learning_rate`, whatever the group. A subclass, such as `DQN`, lists
only what it adds or changes. Coach warns when a preset sets a field that its run does not read.
"""


def docstrings(cls):
    """The string that follows each field's declaration."""
    body = ast.parse(inspect.getsource(cls)).body[0].body
    return {
        ast.unparse(getattr(field, "target", None) or field.targets[0]): " ".join(
            after.value.value.split()
        )
        for field, after in itertools.pairwise(body)
        if isinstance(field, ast.Assign | ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def literal(value):
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {literal(item)}' for key, item in value.items())}}}"
    return repr(value)


def section(cls, level):
    """The heading and table of a class, followed by those of its groups of fields."""
    meanings = docstrings(cls)
    rows = [
        f"| `{name}` | `{literal(value)}` | {meanings.get(name, '')} |"
        for name, value in defaults(cls).items()
        if name in vars(cls)
    ]
    lines = [f"{'#' * level} {cls.__name__}", "", inspect.getdoc(cls), ""]
    if policies := vars(cls).get("_explores_by"):
        lines += [
            f"`exploration.policy` may be {', '.join(f'`{each!r}`' for each in policies)}.",
            "",
        ]
    if rows:
        lines += ["| Field | Default | Meaning |", "|-|-|-|", *rows, ""]
    lines += [section(group, level + 1) for group in field_groups(cls)]
    return "\n".join(lines)


def leftovers():
    """The section that lists the fields without effect."""
    groups = {"": parameters.GeneralParameters} | {f"{name}.": cls for name, cls in PARTS.items()}
    groups = [*groups.items(), ("env.", parameters.Carla)]
    names = [
        f"`{prefix}{name}`"
        for prefix, cls in groups
        for declarer in [*field_groups(cls), cls]
        for name, meaning in docstrings(declarer).items()
        if meaning.startswith("No effect")
    ]
    about = "No run reads these. They let presets written for Coach 0.9 load, and warn when set."
    return "\n".join(["## Leftovers", "", about, "", textwrap.fill(", ".join(names), 100), ""])


def page():
    classes = [getattr(parameters, name) for name in parameters.__all__]
    sections = [INTRODUCTION, section(parameters.GeneralParameters, 2)]
    for base in PARTS.values():
        sections.append(section(base, 2))
        sections += [section(cls, 3) for cls in classes if base in cls.__mro__[1:]]
    return "\n".join([*sections, leftovers()])


if __name__ == "__main__":
    PAGE.write_text(page())
