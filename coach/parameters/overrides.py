"""`-cp "agent.discount=0.9; seed=1"`: assignments that are parsed, and never run."""

import ast
import warnings
from typing import Any

from coach.errors import InputError, did_you_mean
from coach.parameters.enums import ENUMS
from coach.parameters.preset import PARTS, Preset

MAX_LENGTH = 10_000
MAX_NESTING = 20
_EXAMPLE = """Write it like -cp "agent.discount=0.9; env.level='CartPole-v1'"."""


def apply_overrides(preset: Preset, text: str) -> None:
    """Set the fields that `text` assigns. Their names and values are validated later."""
    for statement in parse_assignments(text):
        try:
            _assign(preset, statement)
        except InputError as error:
            place = f" (line {statement.lineno})" if len(text.splitlines()) > 1 else ""
            raise InputError(f"{error}{place}") from None


def _assign(preset: Preset, statement: ast.stmt) -> None:
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1:
        raise InputError(f"-cp takes assignments, not {_quote(statement)}. {_EXAMPLE}")
    *parts, name = _path(statement.targets[0])
    replaces_a_part = not parts and name in PARTS
    if len(parts) > 1 or name.startswith("_") or replaces_a_part:
        raise InputError(f"-cp: {_quote(statement.targets[0])} is not a field. {_EXAMPLE}")
    if parts and parts[0] not in PARTS:
        raise InputError(f"-cp: a preset has no {parts[0]!r}.{did_you_mean(parts[0], PARTS)}")
    group = vars(preset)[parts[0]] if parts else preset
    vars(group)[name] = _value(_without_stray_comma(statement.value))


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
    """The names in a dotted target, without a leading `self`."""
    match target:
        case ast.Name(name) | ast.Attribute(ast.Name("self"), name):
            return [name]
        case ast.Attribute(owner, name):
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
