"""Writing a preset as the Python source of a `Preset` subclass."""

import functools
import keyword
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from coach import parameters
from coach.errors import InputError
from coach.parameters.base import defaults, shipped_class
from coach.parameters.encoding import encode, recipe_or_self
from coach.parameters.imports import import_object, import_path, is_python_file
from coach.parameters.preset import PARTS, Preset, groups

WIDTH = 100
_INDENT = "    "
_ORDER = ("env.", "agent.", "exploration.", "", "visualization.")


def as_source(preset: Preset, name: str, docstring: str) -> str:
    """Write a module whose one class builds an equal preset. Defaults are left out.

    `name` becomes the name of that class, changed where needed to be valid.

    Raises:
        InputError: if a field holds something that has no import path, such as a lambda.
    """
    writer = _SourceWriter()
    classes = [type(vars(preset)[part]) for part in PARTS]
    blank = Preset(*classes)
    if classes[-1] is parameters.VisualizationParameters:
        classes.pop()
    base = writer.refer(Preset)
    parts = [writer.part(cls) for cls in classes]

    start = _wrap(f"{base}.__init__(", ["self", *parts], ")", depth=2)
    paragraphs = [list(writer.assignments(prefix, preset, blank)) for prefix in _ORDER]
    body = "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
    sections = [
        _docstring(docstring),
        "\n".join(writer.declarations(preset, Preset)),
        f"{_INDENT}def __init__(self) -> None:\n{start}\n{body}".rstrip(),
    ]
    members = "\n\n".join(section for section in sections if section)
    definition = f"class {writer.unique_name(class_name(name))}({base}):\n{members}"
    return "\n\n\n".join([writer.imports(), *writer.classes, definition]) + "\n"


def class_name(text: str) -> str:
    """Make a valid class name: `'LunarLander-v3 ppo'` becomes `'LunarLander_v3_ppo'`."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", text))
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"Preset_{name}"


class _SourceWriter:
    """Writes values as source, and gathers the imports and classes that they need."""

    def __init__(self) -> None:
        self.classes: list[str] = []
        self._imported: dict[str, set[str]] = defaultdict(set)
        self._names: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def imports(self) -> str:
        """The import statements for everything that has been referred to."""
        lines = []
        for source, names in sorted(self._imported.items()):
            ordered = sorted(names, key=lambda name: (not name.isupper(), name.lower()))
            line = f"from {source} import {', '.join(ordered)}"
            if len(line) > WIDTH:
                line = _one_a_line(f"from {source} import (", ordered, ")", depth=0)
            lines.append(line)
        return "\n".join(lines)

    def unique_name(self, name: str) -> str:
        """Reserve `name` in the module, with underscores added if it is taken."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def refer(self, value: Any) -> str:
        """The expression for a class or function."""
        path = import_path(value)
        if path is None:
            raise InputError(f"it is {value!r}, which has no import path. Define it in a module.")
        source, _, name = path.rpartition(":")
        if is_python_file(source):
            return f"{self.refer(import_object)}({_string(path)})"
        if getattr(parameters, name, None) is value:
            source = "coach"
        if (source, name) not in self._names:
            local = self.unique_name(name)
            self._names[source, name] = local
            self._imported[source].add(name if local == name else f"{name} as {local}")
        return self._names[source, name]

    def part(self, cls: type) -> str:
        """The expression for a part's class, which is written out if it cannot be imported."""
        if import_path(cls):
            return self.refer(cls)
        base = shipped_class(cls)
        fields = "\n".join(self.declarations(cls(), base, changed_too=True))
        if not fields:
            return self.refer(base)
        parent = self.refer(base)
        name = self.unique_name(class_name(cls.__name__))
        self.classes.append(f"class {name}({parent}):\n{fields}")
        return name

    def declarations(self, group: Any, base: type, changed_too: bool = False) -> Iterator[str]:
        """The fields that the user's own class adds to `base`, as class attributes."""
        inherited = defaults(base)
        for name in defaults(type(group)):
            value = vars(group)[name]
            if name not in inherited or (changed_too and not _same(value, inherited[name])):
                yield self._statement(name, value, depth=1)

    def assignments(self, prefix: str, preset: Preset, blank: Preset) -> Iterator[str]:
        """The statements that set the fields of one part in which `preset` differs from `blank`."""
        group = groups(preset)[prefix]
        standard = vars(groups(blank)[prefix])
        for name, value in vars(group).items():
            if name.startswith("_") or prefix + name in PARTS:
                continue
            if name not in standard and name in defaults(type(group)):
                continue  # it is declared, with this value
            if name not in standard or not _same(value, standard[name]):
                yield self._statement(f"self.{prefix}{name}", value, depth=2)

    def _statement(self, target: str, value: Any, depth: int) -> str:
        try:
            opening, items, closing = self._pieces(value)
        except InputError as error:
            field = target.removeprefix("self.")
            raise InputError(f"{field} cannot be written as source: {error}") from None
        return _wrap(f"{target} = {opening}", items, closing, depth)

    def _expression(self, value: Any) -> str:
        opening, items, closing = self._pieces(value)
        return opening + ", ".join(items) + closing

    def _pieces(self, value: Any) -> tuple[str, list[str], str]:
        """A collection's brackets and items. Any other value is all in the first piece."""
        value = recipe_or_self(value)
        if isinstance(value, Mapping):
            pairs = [f"{self._expression(k)}: {self._expression(v)}" for k, v in value.items()]
            return "{", pairs, "}"
        if type(value) is functools.partial:
            items = [self._expression(item) for item in (value.func, *value.args)]
            if value.keywords:
                items.append(f"**{self._expression(value.keywords)}")
            return f"{self.refer(functools.partial)}(", items, ")"
        if isinstance(value, tuple) and len(value) == 1:
            return f"({self._expression(value[0])},)", [], ""
        if isinstance(value, list | tuple):
            brackets = "[]" if isinstance(value, list) else "()"
            return brackets[0], [self._expression(item) for item in value], brackets[1]
        return self._scalar(value), [], ""

    def _scalar(self, value: Any) -> str:
        if isinstance(value, Enum):
            return f"{self.refer(type(value))}.{value.name}"
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        if isinstance(value, str | os.PathLike):
            return _string(os.fspath(value))
        if isinstance(value, float):
            return repr(value) if math.isfinite(value) else f'float("{value}")'
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, int):
            return f"{value:_}" if abs(value) >= 10_000 else str(value)
        return self.refer(value)


def _same(value: Any, other: Any) -> bool:
    return bool(encode(value, exact=True) == encode(other, exact=True))


def _string(text: str) -> str:
    return repr(text) if "'" in text or '"' in text else f'"{repr(text)[1:-1]}"'


def _docstring(text: str) -> str:
    """Write `text` as a docstring, escaped so that nothing in it can end the string."""
    lines = [
        "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in line.rstrip())
        for line in text.strip().split("\n")
    ]
    if lines == [""]:
        return ""
    body = "\n".join(_INDENT + line if line else "" for line in lines).lstrip()
    body = re.sub(r'"(?="|\Z)', r'\\"', body)
    return f'{_INDENT}"""{body}"""' if len(lines) == 1 else f'{_INDENT}"""{body}\n{_INDENT}"""'


def _wrap(opening: str, items: list[str], closing: str, depth: int) -> str:
    line = _INDENT * depth + opening + ", ".join(items) + closing
    return line if len(line) <= WIDTH or not items else _one_a_line(opening, items, closing, depth)


def _one_a_line(opening: str, items: list[str], closing: str, depth: int) -> str:
    lines = [opening, *(f"{_INDENT}{item}," for item in items), closing]
    return "\n".join(_INDENT * depth + line for line in lines)
