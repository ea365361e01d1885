"""A Python module as data: its statements are followed in the syntax tree, and never run."""

import ast
from collections.abc import Iterator
from typing import Any

from coach.importers.documents import MAX_NESTING, SourceDict, UnevaluatedCode, too_deep
from coach.importers.expressions import ExpressionReader

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_CHANGING = (
    "clear",
    "extend",
    "insert",
    "pop",
    "remove",
    "reverse",
    "setdefault",
    "sort",
    "update",
)


def bound_names(tree: ast.AST) -> set[str]:
    """The names that a module or a statement binds, outside functions and classes."""
    names, waiting = set(), [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Name(name, ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name)
        waiting += [] if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return names


class ModuleReader(ExpressionReader):
    """What a module would hold if it were the main one, and given no arguments.

    Of a loop, only the first round counts.
    """

    def __init__(self, tree: ast.Module) -> None:
        super().__init__()
        self.names["__name__"] = "__main__"
        self.classes: dict[str, ast.ClassDef] = {}
        self.calls: list[UnevaluatedCode] = []
        """Those that were handed a mapping, with a copy of it as it was then."""
        self.skipped: list[int] = []
        """The lines of statements that may change a mapping, and could not be followed."""
        self.loops: list[int] = []
        self._functions: dict[str, ast.FunctionDef] = {}
        self._command_line = SourceDict()
        self._nesting = 0
        self.follow(tree.body)

    def follow(self, statements: list[ast.stmt]) -> ast.Return | None:
        """Up to a `return`, which is handed back."""
        self._nesting += 1
        end = None
        for statement in statements:
            if self._nesting > MAX_NESTING:
                raise too_deep(statement.lineno)
            self.spend(1, statement.lineno)
            if end := self._follow(statement):
                break
        self._nesting -= 1
        return end

    def _follow(self, statement: ast.stmt) -> ast.Return | None:
        match statement:
            case ast.Assign(targets, node):
                value = self.value(node)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, value=ast.expr() as node):
                self._assign(target, self.value(node))
            case ast.AugAssign(target, sign, node):
                self._assign(target, self.value(ast.BinOp(target, sign, node, lineno=node.lineno)))
            case ast.Expr(node):
                self.value(node)
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    self.names[alias.asname or alias.name] = UnevaluatedCode(
                        alias.name, statement.lineno
                    )
            case ast.ClassDef(name):
                self.classes[name] = statement
            case ast.FunctionDef(name):
                self._functions[name] = statement
            case ast.If(test, then, otherwise) if not isinstance(
                verdict := self.value(test), UnevaluatedCode
            ):
                return self.follow(then if verdict else otherwise)
            case ast.For(target, node, body) if isinstance(items := self.value(node), list | tuple):
                self.loops += [statement.lineno] * (len(items) > 1)
                if items:
                    self._assign(target, items[0])
                    return self.follow(body)
            case ast.With(body=body) | ast.Try(body=body):
                return self.follow(body)
            case ast.Return():
                return statement
            case ast.Assert() | ast.Pass() | ast.Global():
                pass
            case _:
                self._skip(statement)
        return None

    def _skip(self, node: ast.stmt | ast.expr) -> None:
        parts = list(ast.walk(node))
        self.spend(len(parts), node.lineno)
        used = (self.names.get(each.id) for each in parts if isinstance(each, ast.Name))
        if any(isinstance(value, SourceDict) and value is not self._command_line for value in used):
            self.skipped.append(node.lineno)
        for name in bound_names(node):
            self.names[name] = UnevaluatedCode(
                f"what line {node.lineno} makes of {name}", node.lineno
            )

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target, value:
            case ast.Name(name), _:
                self.names[name] = value
            case ast.Attribute(node, key), _ if isinstance(owner := self.value(node), SourceDict):
                owner.put(key, value, target.lineno)
            case ast.Subscript(node, index), _:
                match self.value(node), self.value(index):
                    case SourceDict() as owner, str(key):
                        owner.put(key, value, target.lineno)
                    case list(items), int(at) if -len(items) <= at < len(items):
                        items[at] = value
                    case _:
                        self._skip(target)
            case ast.Tuple(targets) | ast.List(targets), [*values] if len(values) == len(targets):
                for each, item in zip(targets, values, strict=True):
                    self._assign(each, item)
            case _:
                self._skip(target)

    def called(self, call: UnevaluatedCode) -> Any:
        if call.name in self._functions and call.owner is None:
            return self.enter(self._functions[call.name], call)
        match call.last_name, call.arguments:
            case "add_argument", [str(), *_]:
                flags = [each for each in call.arguments if isinstance(each, str)]
                name = max(flags, key=len).lstrip("-").replace("-", "_")
                self._command_line.put(name, call.keywords.get("default"), call.line)
            case "parse_args", _:
                return self._command_line
            case "append", [item] if isinstance(call.owner, list):
                return call.owner.append(item)
        handed = _flattened([*call.arguments, *call.keywords.values()])
        if isinstance(call.owner, list | SourceDict):
            self.skipped += [call.line] * (call.last_name in _CHANGING)
        elif any(
            isinstance(each, SourceDict) and each is not self._command_line for each in handed
        ):
            arguments, keywords = self._copy([call.arguments, call.keywords], call.line, depth=0)
            self.calls.append(UnevaluatedCode(call.name, call.line, arguments, keywords))
        return call

    def enter(self, function: ast.FunctionDef, call: UnevaluatedCode) -> Any:
        """What a function of this module returns."""
        outer = self.names
        self.names = outer | self._bind(function, call)
        try:
            end = self.follow(function.body)
            return self.value(end.value) if end and end.value else None
        finally:
            self.names = outer

    def _bind(self, function: ast.FunctionDef, call: UnevaluatedCode) -> dict[str, Any]:
        """The value of each of a function's parameters in this call."""
        names = [each.arg for each in function.args.args]
        self.spend(len(self.names), call.line)
        defaults = zip(reversed(names), reversed(function.args.defaults), strict=False)
        bound = {name: self.value(node) for name, node in defaults}
        return bound | dict(zip(names, call.arguments, strict=False)) | call.keywords


def _flattened(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list | tuple) else [value]
