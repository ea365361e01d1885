"""Refusing wrappers that keep running statistics.

Each environment would have statistics of its own. Those of an evaluation would start empty, and no
checkpoint or exported policy would hold any, so a policy would meet other inputs than it learned.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from coach.errors import InputError

_LOCATION = {"mean", "means", "avg", "average", "mu", "ema", "min", "max", "running"}
_SPREAD = {"var", "variance", "std", "stds", "stddev", "sigma", "m2", "sumsq"}
_TALLY = {"sum", "sums", "total", "sq", "squares"}
_NORMALIZER = re.compile("rms|normali|standardi|whiten|scaler", re.IGNORECASE)
_RESETS_WATCHED = 10

_Statistics = dict[str, bytes]
"""The content of each attribute that may hold a statistic, by its dotted name."""


def refuse_known_normalizers(env: Any) -> None:
    """Raise `InputError` for gymnasium's own normalizing wrappers, single or vector."""
    for wrapper in _wrappers(env):
        if getattr(type(wrapper), "update_running_mean", None) and wrapper.update_running_mean:
            raise InputError(_explain(wrapper, ""))


class StatisticsWatch:
    """Notices when a user's own wrapper carries statistics from one episode into the next.

    It calls nothing of the wrapper's. It only compares, after the first few resets, the attributes
    that are named like a mean, a spread or a sum, and the lengths of its lists.

    Args:
        warn: is told of a wrapper whose statistics may only be for its own reports.
    """

    def __init__(self, env: Any, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._wrappers = [
            wrapper for wrapper in _wrappers(env) if getattr(wrapper, "update_running_mean", True)
        ]
        self._first: list[_Statistics] | None = None
        self._resets = 0
        self._at_start: list[_Statistics] = []
        self._at_end: list[_Statistics] = []

    def before_reset(self) -> None:
        """Note how an episode has ended. A batch resets by itself, and leaves this out."""
        if self._resets < _RESETS_WATCHED:
            self._at_end = [dict(_statistics(wrapper)) for wrapper in self._wrappers]

    def after_reset(self) -> None:
        """Raise `InputError` if a wrapper's statistics differ from those after the first reset."""
        self._resets += 1
        if not self._wrappers or self._resets > _RESETS_WATCHED:
            return
        now = [dict(_statistics(wrapper)) for wrapper in self._wrappers]
        self._first = self._first or now
        for index, wrapper in enumerate(self._wrappers):
            changed = _changed(self._first[index], now[index])
            if self._at_start and self._at_end and not _is_named_a_normalizer(wrapper, changed):
                # What only `reset` changes is a setting, as in domain randomisation.
                in_steps = _changed(self._at_start[index], self._at_end[index])
                changed = [name for name in changed if name in in_steps]
            self._judge(wrapper, changed)
        self._at_start = now

    def _judge(self, wrapper: Any, changed: list[str]) -> None:
        # A wrapper may clear its statistics in `reset`, and a mean then follows the first
        # observation. A spread does not.
        transforms = isinstance(wrapper, gymnasium.ObservationWrapper | gymnasium.RewardWrapper)
        has_own_reset = not type(wrapper).reset.__module__.startswith("gymnasium.")
        if has_own_reset or not transforms:
            changed = [name for name in changed if _words(name) & _SPREAD]
        if not changed:
            return
        message = _explain(wrapper, f" ({changed[0]})")
        # A reward wrapper often keeps a best or a running return only to report it.
        telling = _SPREAD if isinstance(wrapper, gymnasium.RewardWrapper) else _SPREAD | _LOCATION
        is_sure = transforms and any(_words(name) & telling for name in changed)
        is_named = any(_words(name) & (_LOCATION | _SPREAD) for name in changed)
        if is_sure or (is_named and _is_named_a_normalizer(wrapper, changed)):
            raise InputError(message)
        self._warn(f"{message} This does not matter if they change no observation or reward.")
        self._resets = _RESETS_WATCHED


def _changed(before: _Statistics, after: _Statistics) -> list[str]:
    return [name for name in before if after.get(name, before[name]) != before[name]]


def _is_named_a_normalizer(wrapper: Any, attributes: list[str]) -> bool:
    return bool(_NORMALIZER.search(" ".join([type(wrapper).__name__, *attributes])))


def _wrappers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        yield env
        env = env.env


def _statistics(holder: Any, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Yield a wrapper's numbers with a statistic's name and its lists' lengths, also in parts."""
    attributes = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    for key, value in attributes.items():
        name = f"{prefix}{key}"
        if isinstance(value, list | deque):  # a history, from which statistics may be computed
            yield name, str(len(value)).encode()
        elif isinstance(value, int | float | np.ndarray | np.number):
            if _words(name) & (_LOCATION | _SPREAD | _TALLY) and "noise" not in name.lower():
                yield name, np.asarray(value).tobytes()
        elif name.count(".") < 2 and not isinstance(value, gymnasium.Env | type):
            yield from _statistics(value, f"{name}.")


def _words(name: str) -> set[str]:
    return set(re.split(r"[._]", name.lower()))


def _explain(wrapper: Any, which: str) -> str:
    return (
        f"The wrapper {type(wrapper).__name__} keeps running statistics{which}, which evaluations, "
        "checkpoints and loaded policies would not share. Remove it, and set "
        "env.normalize_observation = True for observations, or agent.standardize_rewards = True "
        "for rewards. Or freeze it, and give it update_running_mean = False."
    )
