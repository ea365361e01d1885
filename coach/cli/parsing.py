"""The argument parser and the argument types that all commands share."""

import argparse
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from coach.errors import InputError, did_you_mean

CommandResult = tuple[int, Any]
"""An exit status, and the result for --json."""


class Parser(argparse.ArgumentParser):
    """An argument parser that raises `InputError`, with a guess at what the user meant."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**options, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def read(self, arguments: list[str], tools: Iterable[str] = ()) -> argparse.Namespace:
        """Parse the arguments. `tools` are the subcommands' names, for the hints."""
        flags, unknown = self.parse_known_args(arguments)
        if unknown:
            hint = self._hint(unknown[0], list(tools)) or f" See {self.prog} --help."
            raise InputError(f"{unknown[0]!r} is not a flag of {self.prog}.{hint}")
        if len(vars(flags).get("preset") or []) > 1 and not vars(flags).get("test"):
            raise InputError("Give -p once. Only --test takes several presets.")
        return flags

    def _hint(self, word: str, tools: list[str]) -> str:
        """A sentence that suggests what an unknown argument should have been, or nothing."""
        flags = self._option_string_actions
        if word.startswith("-"):
            return did_you_mean(word, flags)
        if f"--{word}" in flags:
            return f" Did you mean --{word}?"
        if not tools:
            return ""
        if word in tools:
            return f" A tool's name comes first: coach {word} …"
        if os.path.isdir(word):  # noqa: PTH112 - never raises
            return " A run folder goes after --resume, or after -crd."
        if word in ("train", "run"):
            return " Training needs no such word: coach -p PRESET."
        return did_you_mean(word, tools)


@dataclass(frozen=True)
class Tool:
    """A subcommand. Besides the flags that it adds, each takes --json and --verbose."""

    summary: str
    add_flags: Callable[[Parser], None]
    run: Callable[[argparse.Namespace], CommandResult]


def whole_number(text: str) -> int:
    """Parse an integer, which may also be written as 1e6 or 200_000."""
    try:
        return int(text)
    except ValueError:
        if (value := number(text)).is_integer():
            return int(value)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def without_flag(flags: argparse.Namespace, name: str) -> argparse.Namespace:
    """A copy of the flags, as if the flag `name` had not been given."""
    return argparse.Namespace(**(vars(flags) | {name: None}))


def refuse(flags: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raise `InputError` if any of the named flags was given. `reason` follows the flag's name."""
    for name in names:
        value = getattr(flags, name)
        if value is not None and value is not False:
            raise InputError(f"--{name} {reason}.")
