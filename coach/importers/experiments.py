"""Choosing one of a file's experiments."""

from collections.abc import Callable
from dataclasses import dataclass

from coach.errors import InputError, did_you_mean
from coach.importers.documents import printable
from coach.importers.translation import ImportedPreset


@dataclass(frozen=True)
class Experiment:
    name: str
    translate: Callable[[str | None], ImportedPreset]
    """Takes the level that the user asks for, if any."""
    level: str = ""
    variant: str = ""
    """Its point in a grid."""

    def __str__(self) -> str:
        return printable(f"{self.name}: {self.variant}" if self.variant else self.name)


def choose(file: str, all: list[Experiment], choice: str | None, level: str | None) -> Experiment:
    """`choice` is a name or a number. If that leaves several, `level` may decide among them."""
    numbered = dict(enumerate(all, start=1))
    left = numbered
    if choice is not None:
        left = {n: each for n, each in numbered.items() if each.name.lower() == choice.lower()}
        left = left or {n: each for n, each in numbered.items() if str(n) == choice}
    if not left:
        hint = did_you_mean(choice or "", (each.name for each in all))
        raise InputError(f"{file} has no experiment {choice!r}.{hint} It has:{_list(numbered)}")
    left = {n: each for n, each in left.items() if each.level == level} or left
    if len(left) > 1:
        by_level = len({each.level for each in left.values()}) > 1
        raise InputError(
            f"{file} has {len(left)} experiments. Choose one by name or number, as in "
            f"{file}:{next(iter(left))}{', or with -lvl' * by_level}.{_list(left)}"
        )
    return next(iter(left.values()))


def _list(numbered: dict[int, Experiment]) -> str:
    return "".join(f"\n{number:4}  {each}" for number, each in numbered.items())
