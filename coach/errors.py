"""The failures that Coach explains itself, and that the command line shows without a traceback."""

import difflib
import re
from collections.abc import Iterable
from numbers import Integral

_LONGEST_NAME = 300
ONLY_ONE_AGENT = "This command works only with environments of one agent."


class CoachError(Exception):
    """The base class of errors whose message is written for the user."""


class InputError(CoachError, ValueError):
    """The user's input was refused. The message names the cause and the fix."""


class RunError(CoachError, RuntimeError):
    """A run failed although its input was valid."""


class WorkerError(RunError):
    """A worker died or hung, or its environment failed. A restart may help."""


class BadValueError(RunError):
    """An observation, a reward or a loss is NaN or infinite."""


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` is a slip for, in any letter case, or None if none is close.

    Every suggestion of a name comes from here, since a far-off guess misleads more than none.

    Args:
        cutoff: the least similarity, as `difflib` measures it. With 1, only the case may differ.
    """
    by_lower = {candidate.lower(): candidate for candidate in known}
    typed = name.lower()[:_LONGEST_NAME]
    for match in difflib.get_close_matches(typed, by_lower, n=10, cutoff=cutoff):
        if _is_typo(typed, match) or _differs_by_one_word(typed, match):
            return by_lower[match]
    return None


def _is_typo(typed: str, known: str) -> bool:
    """Whether few enough characters differ. A longer name may have more of them wrong."""
    # A folder, a version or a suffix that two names share does not make them more alike.
    length = len(re.sub(r"^.*/|-v\d+$|(?<=\w)\.\w+$|[-_ ]", "", typed))
    typed, known = (re.sub(r"[-_ ]", "", each) for each in (typed, known))
    changes = difflib.SequenceMatcher(None, typed, known, autojunk=False).get_opcodes()
    edits = sum(max(j - i, m - k) for kind, i, j, k, m in changes if kind != "equal")
    if sorted(typed) == sorted(known):  # a letter in the wrong place
        return edits <= 2 + length // 8
    if length < 3:  # where one wrong letter is the whole name
        return edits == 1 and len(typed) != len(known)
    return edits <= min(1 + length // 8, 3)


def _differs_by_one_word(typed: str, known: str) -> bool:
    """Whether one has two or more words, and the other those and one more: `on_episode_end`."""
    shorter, longer = sorted((re.findall(r"[^\W_]+", each) for each in (typed, known)), key=len)
    if len(shorter) < 2 or re.search(r"-v\d+$", typed):
        return False
    return any(longer[:i] + longer[i + 1 :] == shorter for i in range(len(longer)))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    match = nearest(name, known)
    return f" Did you mean {match!r}?" if match else ""


def require_whole(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return the argument `name` as an int. Raise `InputError` unless it is one in this range."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    allowed = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")


def at_step(step: int, error: CoachError) -> CoachError:
    """A copy of `error` whose message starts with the step at which it happened."""
    return type(error)(f"At step {step:,}: {error}")
