"""The failures that Coach explains itself, and that the command line shows without a traceback."""

import difflib
from collections.abc import Iterable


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
    """The known name that `name` most resembles, in any letter case."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    match = nearest(name, known)
    return f" Did you mean {match!r}?" if match else ""


def at_step(step: int, error: CoachError) -> CoachError:
    """A copy of `error` whose message starts with the step at which it happened."""
    return type(error)(f"At step {step:,}: {error}")
