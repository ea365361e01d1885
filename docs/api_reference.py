"""Writes api.md from the docstrings of the public names: `python docs/api_reference.py`."""

import ast
import inspect
import itertools
import pkgutil
import re
import textwrap
from enum import Enum
from pathlib import Path

from coach import Parameters

PAGE = Path(__file__).with_name("api.md")
SURFACE = Path(__file__).parents[1] / "tests/public_surface.txt"
INTRODUCTION = """\
# API reference

<!-- Made by docs/api_reference.py from the docstrings. -->

The [public](interface.md) functions and classes. The parameter classes have
[their own page](parameters.md). In shapes, B is the rows of a batch, and D the continuous values of
an action.
"""


def public_names():
    """Each dotted name, with its arguments if it is a function."""
    for line in SURFACE.read_text().splitlines():
        if line.startswith("coach.") and not line.startswith("coach.presets."):
            name, bracket, arguments = line.partition("(")
            yield name, re.sub(r"^\(self,? ?", "(", bracket + arguments)


def attribute_docstring(cls, name):
    """The string that follows an attribute's declaration, in a class or in its `__init__`."""
    for ancestor in cls.__mro__:
        if not ancestor.__module__.startswith("coach."):
            continue
        for node in ast.walk(ast.parse(inspect.getsource(ancestor))):
            body = node.body if isinstance(node, ast.ClassDef | ast.FunctionDef) else []
            for declaration, after in itertools.pairwise(body):
                if isinstance(declaration, ast.Assign | ast.AnnAssign) and is_string(after):
                    target = getattr(declaration, "target", None) or declaration.targets[0]
                    if ast.unparse(target) in (name, f"self.{name}"):
                        return inspect.cleandoc(after.value.value)
    return ""


def is_string(statement):
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def member_docstring(cls, name):
    member = getattr(cls, name, None)
    if inspect.isfunction(member) or isinstance(member, property):
        return inspect.getdoc(member) or ""
    return attribute_docstring(cls, name)


def as_markdown(docstring):
    """Turn the sections `Args:`, `Returns:` and `Raises:` into lists and sentences."""

    def section(match):
        title, body = match[1], textwrap.dedent(match[2])
        if title == "Returns":
            return f"**Returns** {body}"
        items = re.sub(r"^(\*?\w+): ", r"- `\1`: ", body, flags=re.MULTILINE)
        return items if title == "Args" else f"**{title}**\n\n{items}"

    pattern = r"^(Args|Returns|Raises):\n((?: {4}.*\n?)+)"
    return re.sub(pattern, section, docstring, flags=re.MULTILINE).strip()


def entry(name, arguments):
    """The heading and text for one name, or None where another page has it."""
    owner_name, _, own_name = name.rpartition(".")
    owner = pkgutil.resolve_name(owner_name)
    if isinstance(owner, type):
        if issubclass(owner, Enum):
            return None
        heading = f"#### `{owner.__name__}.{own_name}{arguments}`"
        return heading, member_docstring(owner, own_name)
    value = getattr(owner, own_name)
    if isinstance(value, type) and issubclass(value, Parameters | Enum):
        return None
    if value.__name__ != own_name:
        return f"### `{own_name}`", f"Another name for `{value.__name__}`."
    return f"### `{own_name}{arguments}`", inspect.getdoc(value) or ""


def page():
    lines, module = [INTRODUCTION], None
    for name, arguments in public_names():
        if (found := entry(name, arguments)) is None:
            continue
        heading, docstring = found
        if heading.startswith("### ") and name.rpartition(".")[0] != module:
            module = name.rpartition(".")[0]
            lines.append(f"## {module}\n")
        lines.append(f"{heading}\n")
        if docstring:
            lines.append(f"{as_markdown(docstring)}\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
