"""The values of Python expressions, worked out from their syntax trees. Nothing is run."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

from coach.importers.documents import (
    MAX_NESTING,
    MAX_VALUES,
    LineError,
    SourceDict,
    UnevaluatedCode,
    printable,
    require_within_limits,
    too_deep,
    too_large,
)

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda x, y: x**y if abs(y) <= 64 else math.pow(x, y),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, bool, float, int, max, min, str)},
    **{each.__name__: each for each in (math.ceil, math.exp, math.floor, math.log, math.sqrt)},
    "round": lambda x, digits=None: round(x, digits and max(-30, digits)),
    "range": lambda *limits: list(range(*limits)[:1000]),
}
_MODULES = ("copy", "ding.utils", "easydict", "math", "numpy")
_CONSTANTS = {"pi": math.pi, "inf": math.inf}
_LONGEST = 1000
"""Of a string or a list that is computed."""


def parse(text: str, first_line: int = 1, mode: str = "exec") -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode=mode)
    except SyntaxError as error:
        line = (error.lineno or text.count("\n", 0, max(text.find("\0"), 0)) + 1) + first_line - 1
        raise LineError(line, f"this is not Python: {printable(error.msg)}.") from None
    except ValueError as error:
        raise LineError(first_line, f"this is not Python: {printable(str(error))}.") from None
    except (RecursionError, MemoryError):
        raise too_deep(first_line) from None
    return ast.increment_lineno(tree, first_line - 1) if first_line > 1 else tree


def python_value(text: str, line: int) -> Any:
    """That of an expression which another file holds as a string."""
    tree = parse(text.strip(), line, mode="eval")
    assert isinstance(tree, ast.Expression)
    require_within_limits(value := ExpressionReader().value(tree.body), line)
    return value


class ExpressionReader:
    """Evaluates literals, variables, arithmetic and a few pure functions, and nothing else."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {}
        self._depth = self._work = 0

    def spend(self, work: int, line: int) -> None:
        self._work += work
        if self._work > 4 * MAX_VALUES:
            raise too_large(line)

    def value(self, node: ast.expr) -> Any:
        self.spend(1, node.lineno)
        self._depth += 1
        if self._depth > 2 * MAX_NESTING:
            raise too_deep(node.lineno)
        try:
            value = self._value(node)
        except LineError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError):  # as it would if it were run
            value = _unknown(node)
        self._depth -= 1
        if isinstance(value, int) and abs(value) > 1e100:
            raise LineError(node.lineno, "this number is too large.")
        return value

    def _value(self, node: ast.expr) -> Any:
        line = node.lineno
        match node:
            case ast.Constant(bool() | int() | float() | str() | None as constant):
                return constant
            case ast.Name(name):
                return self.names.get(name, UnevaluatedCode(name, line))
            case ast.List(items) | ast.Tuple(items):
                return (list if isinstance(node, ast.List) else tuple)(map(self.value, items))
            case ast.Dict(keys, values):
                names = [key and str(_scalar(self.value(key))) for key in keys]
                return self.table(list(zip(names, values, strict=True)), line)
            case ast.Attribute(owner, name):
                if isinstance(found := self.value(owner), UnevaluatedCode):
                    return _CONSTANTS.get(
                        name, UnevaluatedCode(f"{found.name}.{name}"[-100:], line)
                    )
                return found[name]
            case ast.Subscript(owner, index):
                if isinstance(found := self.value(owner), UnevaluatedCode):
                    return UnevaluatedCode(f"{found.name[-90:]}.__getitem__", line, owner=found)
                return found[_scalar(self.value(index))]
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](_scalar(self.value(operand)))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self.operate(sign, self.value(left), self.value(right), line)
            case ast.IfExp(test, then, otherwise):
                return self.value(then if _scalar(self.value(test)) else otherwise)
            case ast.JoinedStr(parts):
                return "".join(str(_scalar(self.value(part))) for part in parts)[:_LONGEST]
            case ast.FormattedValue(inner, format_spec=None):
                return self.value(inner)
            case ast.Call():
                return self.call(node)
        return _unknown(node)

    def operate(self, sign: ast.AST, left: Any, right: Any, line: int) -> Any:
        if (
            isinstance(left, SourceDict)
            and isinstance(right, SourceDict)
            and isinstance(sign, ast.BitOr)
        ):
            joined = SourceDict(line=line)
            self.merge(joined, left)
            self.merge(joined, right)
            return joined
        sequences = [each for each in (left, right) if isinstance(each, str | list | tuple)]
        if sequences and isinstance(sign, ast.Add | ast.Mult):
            times = max([1, *(each for each in (left, right) if isinstance(each, int))])
            if (length := times * sum(map(len, sequences))) > _LONGEST or times > _LONGEST:
                raise ValueError
            self.spend(length, line)
        elif isinstance(left, str) and isinstance(sign, ast.Mod):
            return _filled(left, r"%[sd]", right if isinstance(right, tuple) else [right])
        else:
            left, right = _scalar(left), _scalar(right)
        result = _OPERATORS[type(sign)](left, right)
        return result if isinstance(result, list | tuple) else _scalar(result)

    def table(self, pairs: list[tuple[Any, ast.expr]], line: int) -> SourceDict:
        """A name of `None` stands for `**`."""
        table = SourceDict(line=line)
        for name, node in pairs:
            if name is None:
                self.merge(table, self.value(node))
                continue
            if name in table:
                table.repeated[name] = table.line_of(name)
            table.put(name, self.value(node), node.lineno)
        return table

    def merge(self, table: SourceDict, other: Any) -> None:
        if not isinstance(other, SourceDict):
            raise TypeError
        self.spend(len(other), other.line)
        table.take(other)

    def call(self, node: ast.Call) -> Any:
        line = node.lineno
        arguments = [self.value(each) for each in node.args]
        keywords = self.table([(each.arg, each.value) for each in node.keywords], line)
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
        else:
            owner, name = None, getattr(self.value(node.func), "last_name", "")
        is_function = isinstance(owner, UnevaluatedCode) and owner.name in _MODULES
        match None if is_function else owner, name, arguments:
            case SourceDict(), "update", [] | [SourceDict()]:
                for other in (*arguments, keywords):
                    self.merge(owner, other)
                return None
            case SourceDict(), "get", [str(key), *default]:
                return owner.get(key, *default)
            case SourceDict(), "pop", [str(key), *default]:
                return owner.pop(key, *default)
            case (SourceDict(), "copy", []) | (
                None,
                "copy" | "dict" | "EasyDict",
                [] | [SourceDict()],
            ):
                table = SourceDict(line=line)
                for other in (owner, *arguments, keywords):
                    if isinstance(other, SourceDict):
                        self.merge(table, other)
                        table.repeated |= other.repeated
                return table
            case None, "deepcopy", [original]:
                return self._copy(original, line, depth=0)
            case None, "deep_merge_dicts", [SourceDict() as old, SourceDict() as new]:
                return _merged(*(self._copy(each, line, depth=0) for each in (old, new)))
            case str(), "format", _ if not keywords:
                return _filled(owner, r"\{\}", arguments)
            case None, "list" | "tuple", [list() | tuple() as items]:
                return items
            case None, _, _ if name in _FUNCTIONS and not keywords:
                return _FUNCTIONS[name](*map(_scalar, arguments))
        prefix = f"{owner.name}." if isinstance(owner, UnevaluatedCode) else ""
        return self.called(
            UnevaluatedCode((prefix + name)[-100:], line, arguments, keywords, owner)
        )

    def called(self, call: UnevaluatedCode) -> Any:
        """The value of a call that is not one of the known functions."""
        return call

    def _copy(self, value: Any, line: int, depth: int) -> Any:
        self.spend(1, line)
        if depth > MAX_NESTING:
            raise too_deep(line)
        if isinstance(value, SourceDict):
            pairs = ((key, self._copy(item, line, depth + 1)) for key, item in value.items())
            twin = SourceDict(pairs, value.line)
            twin.lines, twin.repeated = dict(value.lines), dict(value.repeated)
            return twin
        if isinstance(value, list | tuple):
            return type(value)(self._copy(item, line, depth + 1) for item in value)
        return value


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError


def _filled(template: str, blank: str, values: Any) -> str:
    pieces = re.split(blank, template[:_LONGEST])
    words = [str(_scalar(value))[:_LONGEST] for value in values]
    return "".join(a + b for a, b in zip(pieces, [*words, ""], strict=True))[:_LONGEST]


def _merged(old: SourceDict, new: SourceDict) -> SourceDict:
    for key, value in new.items():
        both = isinstance(value, SourceDict) and isinstance(old.get(key), SourceDict)
        old.put(key, _merged(old[key], value) if both else value, new.line_of(key))
    return old


def _unknown(node: ast.expr) -> UnevaluatedCode:
    return UnevaluatedCode(f"the expression in line {node.lineno}", node.lineno)
