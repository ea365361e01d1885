"""What the flags of training and of each tool share."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from coach.errors import InputError, did_you_mean

Result = tuple[int, Any]
"""An exit status, and the result for --json."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**options, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def read(self, arguments: list[str], tools: Iterable[str] = ()) -> argparse.Namespace:
        flags, unknown = self.parse_known_args(arguments)
        if unknown:
            known = self._option_string_actions if unknown[0].startswith("-") else tools
            hint = did_you_mean(unknown[0], known) or f" See {self.prog} --help."
            raise InputError(f"{unknown[0]!r} is not a flag of {self.prog}.{hint}")
        return flags


@dataclass(frozen=True)
class Tool:
    """A subcommand. Each takes --json and --verbose, beside the flags that it adds."""

    summary: str
    add_flags: Callable[[Parser], None]
    run: Callable[[argparse.Namespace], Result]


def whole_number(text: str) -> int:
    """Also 1e6 and 200_000."""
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


def refuse(flags: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """If one of these flags was given."""
    for name in names:
        if (value := getattr(flags, name)) is not None and value is not False:
            raise InputError(f"--{name} {reason}.")
