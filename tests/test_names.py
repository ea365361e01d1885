"""No class or type has the name of another, so that a search for a name finds one thing."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
CAMEL_CASE = re.compile(r"_?[A-Z]\w*[a-z]\w*")


def type_names(source):
    """The classes, and the module's assignments to CamelCase names: aliases and type variables."""
    module = ast.parse(source)
    names = {node.name for node in ast.walk(module) if isinstance(node, ast.ClassDef)}
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                if CAMEL_CASE.fullmatch(name):
                    names.add(name)
    return {name.lstrip("_") for name in names}


def test_classes_and_aliases_count_as_types_and_constants_do_not():
    source = "class _A: pass\nBb = int\nCc: TypeAlias = str\nLIMIT = 1\nvalue = 2\n"
    assert type_names(source) == {"A", "Bb", "Cc"}


def test_no_class_or_type_name_is_defined_twice():
    files_of = defaultdict(list)
    for folder in ("coach", "environments", "presets"):
        for file in sorted((ROOT / folder).rglob("*.py")):
            for name in type_names(file.read_bytes()):
                files_of[name].append(str(file.relative_to(ROOT)))
    assert {name: files for name, files in files_of.items() if len(files) > 1} == {}
