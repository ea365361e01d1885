"""Tab completion for the shell. It never runs the user's files."""

import os
from argparse import Action, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from argcomplete import autocomplete
from argcomplete.lexers import split_line

from coach.catalog import part_classes, shipped_presets
from coach.cli.flags import TOOLS, make_parser, make_tool_parser
from coach.errors import InputError
from coach.preprocessing.game_interface import GameInterface
from coach.runs.reader import SavedRun

_PART_FLAGS = {"-at": "agent", "-et": "env", "-ept": "exploration"}
_PRESET_METAVARS = {"PRESET", "A", "B"}
_PATH_METAVARS = {"FILE", "FOLDER", "RUN", *_PRESET_METAVARS}


def answer() -> None:
    """Send the completions of the current command line to the shell, and exit."""
    words = split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3]
    arguments = words[1:]  # those between `coach` and the word being typed
    if arguments and arguments[0] in TOOLS:
        parser = make_tool_parser(arguments[0])
        os.environ["_ARGCOMPLETE"] = "2"  # tells argcomplete to skip `coach TOOL`
    else:
        parser = make_parser()
        if not arguments:
            parser.add_argument("tool", nargs="?", choices=list(TOOLS))
    for action in parser._actions:
        vars(action)["completer"] = _completer(action)
    autocomplete(parser, always_complete_options=False)


def _completer(action: Action) -> Callable[..., list[str]]:
    def candidates(prefix: str, parsed_args: Namespace, **_: Any) -> list[str]:
        if action.metavar == "AGENT":
            return _agents(parsed_args)
        return _names(action) + (_paths(prefix) if action.metavar in _PATH_METAVARS else [])

    return candidates


def _names(action: Action) -> list[str]:
    """The preset names, class names or fixed choices that an argument takes."""
    if action.metavar in _PRESET_METAVARS:
        return list(shipped_presets())
    for flag, part in _PART_FLAGS.items():
        if flag in action.option_strings:
            return list(part_classes(part))
    return [str(choice) for choice in action.choices or ()]


def _agents(flags: Namespace) -> list[str]:
    """The agents of the game whose run is already on the command line."""
    folder = vars(flags).get("run") or vars(flags).get("checkpoint_restore_dir")
    if folder:
        with suppress(InputError):
            game = SavedRun(os.path.expanduser(folder)).stored_interface()  # noqa: PTH111
            if isinstance(game, GameInterface):
                return list(game.agents)
    return []


def _paths(prefix: str) -> list[str]:
    """List the folder that `prefix` lies in. Hidden entries appear only once a dot is typed."""
    folder, slash, typed = prefix.rpartition("/")
    paths = []
    try:
        with os.scandir(os.path.expanduser(folder + slash) or ".") as entries:  # noqa: PTH111
            for entry in entries:
                if typed.startswith(".") or not entry.name.startswith("."):
                    ending = "/" if entry.is_dir() else ""
                    paths.append(folder + slash + entry.name + ending)
    except OSError:
        return []
    return sorted(paths)
