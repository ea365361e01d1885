"""Refusing wrappers that keep running statistics.

Each environment would have statistics of its own. Those of an evaluation would start empty, and no
checkpoint or exported policy would hold any, so a policy would meet other inputs than it learned.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium

from coach.errors import InputError
from coach.workers.boundary.wrapper_state import (
    WrapperSnapshot,
    find_wrappers,
    has_own_method,
    read_attributes,
    words_of,
)

# The words by which an attribute is recognised as a statistic.
_MEAN = {"mean", "means", "avg", "average", "mu", "ema", "center", "centre", "baseline"}
_LOCATION = _MEAN | {"min", "max", "lo", "hi", "low", "high", "running"}
_SPREAD = {"var", "variance", "std", "stds", "stddev", "sigma", "m2", "sumsq"}
_TALLY = {"sum", "sums", "total", "sq", "squares"}
_NORMALIZER = re.compile("rms|normali|standardi|whiten|scaler", re.IGNORECASE)
_RESETS_WATCHED = 10

_Statistics = dict[str, bytes]
"""The content of each attribute that may hold a statistic, by its dotted name."""


class StatisticsWatch:
    """Notices when a wrapper carries statistics from one episode into the next.

    gymnasium's own normalizing wrappers are noticed at once. A user's own are noticed by what
    changes in them during the first environment's first few episodes.

    Args:
        envs: the environments, and their batch if they have one. The first is watched.
        warn: is told once of a wrapper that is not refused.
        may_refuse: if False, a warning takes the place of each `InputError`.
    """

    def __init__(
        self, envs: Sequence[Any], warn: Callable[[str], object], may_refuse: bool
    ) -> None:
        self._warn = warn
        self._may_refuse = may_refuse
        self._has_warned = False
        self._resets = 0
        for env in envs:
            for wrapper in find_wrappers(env):
                if hasattr(type(wrapper), "update_running_mean") and not _is_frozen(wrapper):
                    self._report(wrapper, _Finding(attribute="", is_sure=True))
        self._histories = [
            _WrapperHistory(wrapper)
            for wrapper in find_wrappers(envs[0])
            if not _is_frozen(wrapper)
        ]

    def before_reset(self) -> None:
        """Note how an episode has ended. A batch resets by itself, and leaves this out."""
        if self._resets < _RESETS_WATCHED:
            for history in self._histories:
                history.end_episode()

    def after_reset(self) -> None:
        """Raise `InputError`, or warn, if a wrapper has carried statistics into this episode."""
        self._resets += 1
        if self._resets > _RESETS_WATCHED:
            return
        for history in self._histories:
            if finding := history.start_episode():
                self._report(history.wrapper, finding)

    def _report(self, wrapper: Any, finding: "_Finding") -> None:
        which = f" ({finding.attribute})" if finding.attribute else ""
        message = (
            f"The wrapper {type(wrapper).__name__} keeps running statistics{which}, which "
            "evaluations, checkpoints and loaded policies would not share. Remove it, and set "
            "env.normalize_observation = True for observations, or agent.standardize_rewards = "
            "True for rewards. Or freeze it, and give it update_running_mean = False."
        )
        if finding.is_sure and self._may_refuse:
            raise InputError(message)
        if not finding.is_sure:
            message += (
                " This does not matter if reset clears them, or if they change no observation or "
                "reward."
            )
        if not self._has_warned:
            self._has_warned = True
            self._warn(message)


class _Finding(NamedTuple):
    attribute: str
    """The name of one attribute that holds a statistic, if it is known."""
    is_sure: bool
    """False if the wrapper may be harmless, as when it only reports its statistics."""


class _WrapperHistory:
    """Compares one wrapper's state at the start of each episode with that of the first."""

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = wrapper
        self._first: _Statistics = {}
        self._at_start: _Statistics | None = None
        self._at_end: _Statistics | None = None
        self._first_snapshot: WrapperSnapshot | None = None

    def end_episode(self) -> None:
        self._at_end = self._read()

    def start_episode(self) -> _Finding | None:
        """Return the statistic that the wrapper has carried into this episode, if there is one."""
        now = self._read()
        snapshot = WrapperSnapshot.take(self.wrapper)
        if self._at_start is None:
            self._first_snapshot = snapshot
        self._first = now | self._first  # an attribute may appear only in a step
        changed = _changed(self._first, now)
        changed_in_steps = changed
        if self._at_start is not None and self._at_end is not None:
            in_steps = _changed(self._at_start, self._at_end)
            changed_in_steps = [name for name in changed if name in in_steps]
        self._at_start = now

        finding = _judge_by_names(self.wrapper, changed, changed_in_steps)
        if snapshot and self._first_snapshot:
            return _judge_by_trial(finding, snapshot, self._first_snapshot)
        return finding

    def _read(self) -> _Statistics:
        return dict(read_attributes(self.wrapper, _LOCATION | _SPREAD | _TALLY))


def _judge_by_names(
    wrapper: Any, changed: list[str], changed_in_steps: list[str]
) -> _Finding | None:
    """Judge a wrapper by the names of the attributes that have changed since its first reset.

    Args:
        changed_in_steps: those of them that the last episode's steps have changed. What only
            `reset` changes is usually a setting, as in domain randomisation.
    """
    is_normalizer = bool(_NORMALIZER.search(" ".join([type(wrapper).__name__, *changed])))
    transforms = isinstance(wrapper, gymnasium.ObservationWrapper | gymnasium.RewardWrapper)
    # A `reset` of its own may clear the statistics. A mean then still differs between episodes,
    # since it follows the first observation, but a spread does not.
    never_clears = transforms and not has_own_method(wrapper, "reset")
    # A reward wrapper often keeps a best or a running return only to report it.
    may_only_report = isinstance(wrapper, gymnasium.RewardWrapper) and not is_normalizer

    spreads = _with_words(changed_in_steps, _SPREAD)
    if spreads and (transforms or is_normalizer):
        return _Finding(spreads[0], is_sure=True)
    locations = _with_words(changed_in_steps, _LOCATION)
    if locations and never_clears and not may_only_report:
        return _Finding(locations[0], is_sure=True)

    if is_normalizer:
        suspects = _with_words(changed, _LOCATION | _SPREAD)
    else:
        suspects = _with_words(changed_in_steps, _MEAN | _SPREAD)
    if never_clears:
        suspects += changed_in_steps
    return _Finding(suspects[0], is_sure=False) if suspects else None


def _judge_by_trial(
    finding: _Finding | None, now: WrapperSnapshot, first: WrapperSnapshot
) -> _Finding | None:
    """Correct a finding by whether the wrapper still treats the same input as it did at first."""
    changed = now.floats_changed_since(first)
    has_drifted = now.acts_unlike(first) if changed else None
    if has_drifted is None:
        return finding
    if finding is None:
        return _Finding(changed[0], is_sure=False) if has_drifted else None
    is_named = bool(words_of(finding.attribute) & (_LOCATION | _SPREAD))
    return _Finding(finding.attribute, is_sure=has_drifted and is_named)


def _is_frozen(wrapper: Any) -> bool:
    return not getattr(wrapper, "update_running_mean", True)


def _changed(before: _Statistics, after: _Statistics) -> list[str]:
    return [name for name in before if after.get(name, before[name]) != before[name]]


def _with_words(names: list[str], words: set[str]) -> list[str]:
    return [name for name in names if words_of(name) & words]
