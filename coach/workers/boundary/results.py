"""Checking the form of what an environment's `reset` and `step` return."""

import numbers
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from coach.errors import InputError
from coach.preprocessing.observer import Info

StepResult = tuple[Any, float, bool, bool, Info]
"""Observation, reward, terminated, truncated and info, as from `gymnasium.Env.step`."""

OLD_INTERFACE = (
    "That is the interface of the old `gym`. Define reset(self, *, seed=None, options=None) to "
    "return (observation, info), and step to return (observation, reward, terminated, truncated, "
    "info). Or wrap the environment in Shimmy's GymV21CompatibilityV0 (pip install shimmy)."
)
_RESET_FORM = "reset must return (observation, info)"
_STEP_FORM = "step must return (observation, reward, terminated, truncated, info)"

_PLAIN_REWARDS = frozenset({float, int, np.float64, np.float32, np.int64})
_PLAIN_FLAGS = frozenset({bool, np.bool_})
_BOOL = np.dtype(bool)


def checked_reset(answer: Any) -> tuple[Any, Info]:
    """Return what `reset` gave, or raise `InputError` if it is no observation with an info."""
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    if is_pair and isinstance(answer[1], dict | Mapping | None):
        return answer[0], _info("reset", answer[1])
    advice = "" if answer is None else f" {OLD_INTERFACE}"
    raise InputError(f"{_RESET_FORM}, but gave {describe(answer)}.{advice}")


def checked_step(answer: Any) -> StepResult:
    """Return what `step` gave, with a float as its reward, or raise `InputError`."""
    try:
        observation, reward, terminated, truncated, info = answer
    except (TypeError, ValueError):
        raise _wrong_step(answer) from None
    if (  # the usual case, which needs no conversion
        type(info) is dict
        and type(terminated) in _PLAIN_FLAGS
        and type(truncated) in _PLAIN_FLAGS
        and type(reward) in _PLAIN_REWARDS
    ):
        return observation, float(reward), terminated, truncated, info
    return (
        observation,
        _reward(reward),
        _flag("terminated", terminated),
        _flag("truncated", truncated),
        _info("step", info),
    )


def checked_batch_step(answer: Any, count: int) -> tuple[Any, Any, Any, Any, Info]:
    """Return what a `VectorEnv`'s step gave, with [count] rewards and flags, or raise."""
    try:
        observations, rewards, terminated, truncated, infos = answer
    except (TypeError, ValueError):
        raise _wrong_step(answer) from None
    try:
        is_plain = (
            rewards.shape == terminated.shape == truncated.shape == (count,)
            and terminated.dtype is truncated.dtype is _BOOL
            and rewards.dtype.kind in "fiu"
            and type(infos) is dict
        )
    except AttributeError:
        is_plain = False
    if is_plain:
        return observations, rewards, terminated, truncated, infos
    return (
        observations,
        np.array([_reward(each) for each in _rows("rewards", rewards, count)]),
        np.array([_flag("terminated", each) for each in _rows("terminated", terminated, count)]),
        np.array([_flag("truncated", each) for each in _rows("truncated", truncated, count)]),
        _info("step", infos),
    )


def describe(value: Any) -> str:
    """A value in a few words, on one line."""
    if isinstance(value, np.ndarray) and value.size > 4:
        return f"an array of the shape {value.shape}"
    return " ".join(reprlib.repr(value).split())


def _wrong_step(answer: Any) -> InputError:
    if not isinstance(answer, tuple | list):
        return InputError(f"{_STEP_FORM}, but gave {describe(answer)}.")
    advice = f" {OLD_INTERFACE}" if len(answer) == 4 else ""
    return InputError(f"{_STEP_FORM}, but gave {len(answer)} values.{advice}")


def _rows(name: str, values: Any, count: int) -> list[Any]:
    """Split a batch's rewards or flags into one value for each environment."""
    rows = list(values) if np.iterable(values) else []
    if len(rows) != count:
        raise InputError(
            f"The batch's step gave {describe(values)} as {name}, which must have one entry for "
            f"each of its {count} environments."
        )
    return rows


def _one_number(value: Any) -> Any:
    """The number in a scalar, or in an array or tensor of one entry. None if there is none."""
    if isinstance(value, numbers.Real):
        return value
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    return array.item() if array.size == 1 and array.dtype.kind in "biuf" else None


def _reward(value: Any) -> float:
    number = _one_number(value)
    if number is None and not isinstance(value, np.ndarray | np.complexfloating):
        with suppress(TypeError, ValueError, RuntimeError):
            number = float(value)  # such as a Decimal, or a tensor on a GPU
    if number is None:
        is_vector = np.iterable(value) and not isinstance(value, str)
        advice = " Add up its parts, and give them in info as well." if is_vector else ""
        raise InputError(
            f"step gave {describe(value)} as reward, which must be one number.{advice}"
        )
    return float(number)


def _flag(name: str, value: Any) -> bool:
    """Convert `terminated` or `truncated` as an `if` would, or raise if that would mislead.

    A count of collisions is accepted, and so is `self.crash_reason or None`. A fraction is not:
    it is more likely a reward or a discount in the wrong place.
    """
    number = _one_number(value)
    if number is not None and float(number).is_integer():
        return bool(number)
    if number is None and not _is_true_but_says_false(value):
        with suppress(TypeError, ValueError, RuntimeError):
            return bool(value)
    raise InputError(f"step gave {describe(value)} as {name}, which must be True or False.")


def _is_true_but_says_false(value: Any) -> bool:
    """Whether it is a text such as 'False', or several flags of which one is False."""
    if isinstance(value, str):
        return value.strip().lower() in ("false", "0", "no", "none")
    parts = value.values() if isinstance(value, Mapping) else value
    return isinstance(value, Mapping | list | tuple) and any(
        type(part) in _PLAIN_FLAGS and not part for part in parts
    )


def _info(method: str, value: Any) -> Info:
    if type(value) is dict:
        return value
    if not isinstance(value, Mapping):
        raise InputError(
            f"{method} gave {describe(value)} as info, which must be a dict, such as {{}}."
        )
    return dict(value)
