"""`coach import`: convert another toolkit's experiment into a preset file."""

import sys
from argparse import Namespace
from pathlib import Path

from coach.cli.outputs import make_folder_of, new_file
from coach.cli.parsing import CommandResult, Parser, Tool
from coach.cli.preset_flags import add_accept_flag
from coach.parameters.base import as_json
from coach.parameters.source import WIDTH, as_source
from coach.runs.files import replacing


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach import FILE[:EXPERIMENT] [options]"
    # fmt: off
    add = parser.add_argument
    add("file", metavar="FILE",
        help="a DI-engine .py, or an RLlib or RL Zoo YAML; FILE:NAME or FILE:2 picks an experiment")
    add("-lvl", "--level", help="the environment, which in an RL Zoo file also picks the entry")
    add("-o", "--output", metavar="FILE", help="write the preset to this new file")
    add_accept_flag(add)
    # fmt: on


def import_(flags: Namespace) -> CommandResult:
    """Print the preset's source to stdout or write it to -o. The report goes to stderr."""
    from coach.importers import import_experiment

    output = None if flags.output is None else new_file(flags.output, [".py"])
    imported = import_experiment(flags.file, flags.level, accept=flags.accept_unsupported)
    preset = imported.preset
    report = imported.report
    source = as_source(preset, type(preset).__name__, report.docstring(WIDTH - 10))
    if output:
        _write(output, source)
    if not flags.json:
        print(report.text(in_full=True), end="\n\n", file=sys.stderr)
        print(f"Train it with: coach -p {flags.output}" if flags.output else source.rstrip())
    return 0, report.as_json() | {"source": source, "preset": as_json(preset)}


def _write(path: Path, source: str) -> None:
    make_folder_of(path)
    with replacing(path) as file:
        file.write(source.encode())


TOOL = Tool("turn another toolkit's experiment into a preset", _add_flags, import_)
