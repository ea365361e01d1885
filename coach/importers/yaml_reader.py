"""YAML as data. No tag makes an object, and aliases cannot blow it up."""

import re
from typing import Any

import yaml

from coach.importers.documents import (
    MAX_NESTING,
    MAX_VALUES,
    LineError,
    SourceDict,
    UnevaluatedCode,
    printable,
    too_deep,
    too_large,
)

_STANDARD = "tag:yaml.org,2002:"
_TYPED = ("null", "bool", "int", "float")
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LONGEST_NUMBER = 100


def read_yaml(text: str) -> SourceDict:
    """The mapping at the top. Of several documents, the mappings are joined."""
    try:
        loader = _YamlLoader(text)
        top = SourceDict()
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            if isinstance(document := loader.value(node, depth=0), SourceDict):
                top.take(document)
                top.repeated |= document.repeated
            elif document is not None:
                raise LineError(_line(node), "the file must be made of `key: value` lines.")
        return top
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        context = f", {error.context} from line {start.line + 1}" if start else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        reason = printable(f"{error.problem}{context}")
        raise LineError(
            mark.line + 1 if mark else 1, f"this is not YAML: {reason}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, "this is not text. Save the file as UTF-8.") from None
    except LineError:
        raise
    except (ValueError, OverflowError):  # an escape such as "\U99999999"
        raise LineError(loader.line + 1, "this is not YAML: a character is invalid.") from None


def parse_scalar(text: str) -> Any:
    """What people mean by words that YAML takes for strings: `1e-4`, `True,`, `None`."""
    word = text.strip().removesuffix(",").rstrip()
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    if len(word) <= _LONGEST_NUMBER and _NUMBER.fullmatch(word):
        digits = word.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    return word


class _YamlLoader(yaml.SafeLoader):
    _depth = _count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise too_deep(_line(parent))
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def value(self, node: yaml.Node, depth: int) -> Any:
        """Each alias is written out anew, so that the limits hold for what the caller gets."""
        self._count += 1
        if self._count > MAX_VALUES:
            raise too_large(_line(node))
        if depth > MAX_NESTING:
            raise too_deep(_line(node))
        match node.tag.removeprefix(_STANDARD), node:
            case "map", yaml.MappingNode():
                return self._table(node.value, _line(node), depth)
            case "seq" | "python/tuple", yaml.SequenceNode():
                return [self.value(item, depth + 1) for item in node.value]
            case "python/object/apply:collections.OrderedDict", yaml.SequenceNode(
                value=[yaml.SequenceNode(value=items)]
            ) if all(isinstance(i, yaml.SequenceNode) and len(i.value) == 2 for i in items):
                return self._table([item.value for item in items], _line(node), depth)
            case "str" | "timestamp" | "value" | "merge", yaml.ScalarNode():
                return node.value if node.style else parse_scalar(node.value)
            case kind, yaml.ScalarNode() if kind in _TYPED:
                return self._typed(kind, node)
        tag = node.tag.removeprefix(_STANDARD).removeprefix("python/name:")
        return UnevaluatedCode(printable(tag), _line(node))

    def _typed(self, kind: str, node: yaml.ScalarNode) -> Any:
        text = node.value.removesuffix(",")
        try:
            if len(text) <= _LONGEST_NUMBER:
                return self.yaml_constructors[node.tag](self, yaml.ScalarNode(node.tag, text))
        except (ValueError, LookupError):
            pass
        raise LineError(_line(node), f"{printable(text)!r} is not a valid {kind}.")

    def _table(self, pairs: list[Any], line: int, depth: int) -> SourceDict:
        table, own = SourceDict(line=line), SourceDict()
        for key, node in pairs:
            if not isinstance(key, yaml.ScalarNode):
                raise LineError(_line(key), "a key must be a plain name.")
            value = self.value(node, depth + 1)
            if key.tag == _STANDARD + "merge":
                for merged in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(merged, SourceDict):
                        raise LineError(_line(key), "`<<` takes the alias of a mapping.")
                    table.take(merged)
                continue
            if key.value in own:
                table.repeated[key.value] = own.line_of(key.value)
            own.put(key.value, value, _line(key))
        table.take(own)
        return table


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
