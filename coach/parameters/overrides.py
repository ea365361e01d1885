"""`-cp "agent.discount=0.9; seed=1"`: assignments that are parsed, and never run."""

import ast
import keyword
import reprlib
import warnings
from dataclasses import dataclass
from typing import Any

from coach.errors import InputError, did_you_mean
from coach.parameters.base import Parameters, credit, defaults, own_copy
from coach.parameters.enums import ENUMS
from coach.parameters.preset import PARTS, Preset

MAX_LENGTH = 10_000
MAX_NESTING = 20
_EXAMPLE = """Write it like -cp "agent.discount=0.9; env.level='CartPole-v1'"."""


@dataclass(frozen=True)
class Override:
    """One assignment, to a field or to an entry of a dict field."""

    part: str
    """`'agent'`, `'env'` and so on, or `''` for a general field."""
    name: str
    keys: tuple[str, ...]
    """The keys that lead to the entry, through nested dicts. Empty for the whole field."""
    value: Any

    @property
    def field(self) -> str:
        """The field's dotted name."""
        return f"{self.part}.{self.name}" if self.part else self.name

    def apply(self, group: Parameters) -> str | None:
        """Make the assignment in the parameters that hold the field.

        Returns:
            A warning, if a dict was replaced and has lost entries that a preset had given it.
        """
        fields = vars(group)
        before = fields.get(self.name)
        if self.keys and self.name not in fields:
            hint = did_you_mean(self.name, fields)
            raise InputError(f"-cp: {self.field} is not a field.{hint}")
        fields[self.name] = self._with_value(before, depth=0)
        credit(group, self.name, "-cp")
        if self.keys or before == defaults(type(group)).get(self.name):
            return None
        return self._warning_of_lost_entries(before)

    def _with_value(self, current: Any, depth: int) -> Any:
        """A copy of `current`, which the first `depth` keys lead to, with the new value in it."""
        if depth == len(self.keys):
            return own_copy(self.value)
        if not isinstance(current, dict):
            owner = ".".join([self.field, *self.keys[:depth]])
            raise InputError(f"-cp: {owner} is no dict, so it has no entry {self.keys[depth]!r}.")
        key = self.keys[depth]
        return current | {key: self._with_value(current.get(key, {}), depth + 1)}

    def _warning_of_lost_entries(self, before: Any) -> str | None:
        if not (isinstance(before, dict) and isinstance(self.value, dict) and self.value):
            return None
        lost = [repr(key) for key in before if key not in self.value]
        if not lost:
            return None
        key, value = next(iter(self.value.items()))
        is_name = isinstance(key, str) and key.isidentifier() and not keyword.iskeyword(key)
        entry = f"{self.field}.{key}" if is_name else f"{self.field}[{key!r}]"
        return (
            f"-cp replaces all of {self.field}, and so drops {', '.join(lost)}. To set one entry "
            f'and keep the others, write -cp "{entry}={reprlib.repr(value)}".'
        )


def apply_overrides(preset: Preset, text: str) -> list[str]:
    """Set the fields that `text` assigns, and return any warnings. Validation comes later."""
    found = []
    for override in parse_overrides(text):
        group = vars(preset)[override.part] if override.part else preset
        if warning := override.apply(group):
            found.append(warning)
    return found


def parse_overrides(text: str) -> list[Override]:
    """Parse `text` into its assignments, in their order."""
    overrides = []
    for statement in parse_assignments(text):
        try:
            overrides.append(_override(statement))
        except InputError as error:
            place = f" (line {statement.lineno})" if len(text.splitlines()) > 1 else ""
            raise InputError(f"{error}{place}") from None
    return overrides


def _override(statement: ast.stmt) -> Override:
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1:
        raise InputError(f"-cp takes assignments, not {_quote(statement)}. {_EXAMPLE}")
    names = _path(statement.targets[0])
    part = names.pop(0) if names[0] in PARTS else ""
    if not names or names[0].startswith("_"):
        raise InputError(f"-cp: {_quote(statement.targets[0])} is not a field. {_EXAMPLE}")
    name, *keys = names
    if keys and not part and (hint := did_you_mean(name, PARTS)):
        raise InputError(f"-cp: a preset has no {name!r}.{hint}")
    return Override(part, name, tuple(keys), _value(_without_stray_comma(statement.value)))


def parse_assignments(text: str) -> list[ast.stmt]:
    """Parse `text` into statements, refusing what is too long, too deep or too large."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"-cp takes at most {MAX_LENGTH:,} characters. Use a preset file.")
    too_deep = InputError(f"-cp takes values nested at most {MAX_NESTING} deep.")
    lines = [line.strip().lstrip("; ") for line in text.lstrip("\ufeff").splitlines()]
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError) as error:
        reason = f"{error.msg}, line {error.lineno}" if isinstance(error, SyntaxError) else error
        raise InputError(f"-cp cannot read {text[:200]!r}: {reason}. {_EXAMPLE}") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = list(tree.body)
    for _ in range(MAX_NESTING + 2):  # the statement and the innermost literal are levels too
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= 1e300:
            raise InputError(f"-cp: a number in line {node.lineno} is too large.")
    return tree.body


def _without_stray_comma(node: ast.expr) -> ast.expr:
    """Read `True,` as `True`. Only with parentheses, as in `(True,)`, is it a tuple."""
    match node:
        case ast.Tuple([item]) if (item.lineno, item.col_offset) == (node.lineno, node.col_offset):
            return item
    return node


def _path(target: ast.expr) -> list[str]:
    """The names in a target such as `env.arguments.size` or `env.arguments['size']`."""
    match target:
        case ast.Name(name) | ast.Attribute(ast.Name("self"), name):
            return [name]
        case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(str() as name)):
            return [*_path(owner), name]
    raise InputError(f"-cp: {_quote(target)} is not a field. {_EXAMPLE}")


def _value(node: ast.expr | None) -> Any:
    """The value of a literal, an enum member or a bare word."""
    match node:
        case ast.Constant(bool() | int() | float() | str() | None as value):
            return value
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(int() | float() as number)):
            return -number if isinstance(sign, ast.USub) else number
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item) for item in items)
        case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
            return {_value(key): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.Attribute(ast.Name(enum), name) if enum in ENUMS:
            members = ENUMS[enum].__members__
            if name not in members:
                raise InputError(f"-cp: {enum} has no {name!r}.{did_you_mean(name, members)}")
            return members[name]
        case ast.Name(word):  # most often a string whose quotes the shell took
            return {"true": True, "false": False}.get(word.lower(), word)
    raise InputError(
        f"-cp takes literals and enum members, not {_quote(node)}. If it is a string, quote it."
    )


def _quote(node: ast.AST | None) -> str:
    return f"`{ast.unparse(node)[:200]}`" if node else "that"
