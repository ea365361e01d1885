"""Asking a person in a terminal, until the answer is one of those on offer."""

from collections.abc import Mapping
from typing import TypeVar

from coach.errors import did_you_mean

Answer = TypeVar("Answer")

_WORDS_TO_QUIT = ("q", "quit", "exit")


class PlayerLeft(Exception):
    """The person has typed `q`, or the input has ended."""


def ask(question: str, choices: Mapping[str, Answer], help_text: str) -> Answer:
    """Return the choice whose key is typed, in any case. Anything else gets `help_text`.

    Raises:
        PlayerLeft: if the person quits.
    """
    by_lower = {key.lower(): choice for key, choice in choices.items()}
    while True:
        answer = _read_line(question)
        if answer in choices:
            return choices[answer]
        if answer.lower() in by_lower:
            return by_lower[answer.lower()]
        if answer.lower() in _WORDS_TO_QUIT:
            raise PlayerLeft
        problem = f"{answer!r:.40} is not on offer." if answer else "Nothing was typed."
        hint = "" if answer.isdigit() else did_you_mean(answer, [key for key in choices if key[1:]])
        print(f"{problem}{hint} {help_text} q quits.")


def _read_line(question: str) -> str:
    try:
        return input(question).strip()
    except UnicodeDecodeError:
        return "\N{REPLACEMENT CHARACTER}"
    except EOFError:
        print()
        raise PlayerLeft from None
