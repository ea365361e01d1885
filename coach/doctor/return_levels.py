"""Comparing a run's returns at different times, with an allowance for chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from coach.env_spec import Array

MIN_EPISODES = 6
MIN_STANDARD_ERRORS = 2.5
"""How far the mean return must rise to count as an improvement."""
PEAK_STANDARD_ERRORS = 4.0
"""How far a peak must stand out. It is more, since the peak is the highest of many means."""
MAX_SHARE_KEPT = 0.25
"""A run has collapsed if it keeps less than this share of what it had gained at its peak."""


@dataclass(frozen=True)
class ReturnLevel:
    """The returns of some consecutive episodes."""

    mean: float
    std: float
    episodes: int

    @classmethod
    def of(cls, returns: Array) -> Self:
        return cls(float(returns.mean()), float(returns.std(ddof=1)), len(returns))

    def exceeds(self, other: "ReturnLevel", standard_errors: float) -> bool:
        """Whether this mean is clearly above the other, by Welch's t statistic."""
        error = math.sqrt(self.std**2 / self.episodes + other.std**2 / other.episodes)
        return self.mean - other.mean > standard_errors * error


@dataclass(frozen=True)
class Collapse:
    """The mean returns of a run that has lost most of what it had learned."""

    peak: float
    end: float


def first_and_last(returns: Array) -> tuple[Array, Array] | None:
    """The first and the last few returns, or None if there are too few to compare."""
    if len(returns) < MIN_EPISODES:
        return None
    count = max(min(len(returns) // 3, 20), min(len(returns) // 20, 100))
    return returns[:count], returns[-count:]


def has_risen(returns: Array) -> bool:
    """Whether the last returns are clearly above the first."""
    ends = first_and_last(returns)
    if ends is None:
        return False
    first, last = map(ReturnLevel.of, ends)
    return last.exceeds(first, MIN_STANDARD_ERRORS)


def training_levels(returns: Array) -> list[ReturnLevel]:
    """The returns in stretches as long as those of `first_and_last`, from first to last."""
    ends = first_and_last(returns)
    if ends is None:
        return []
    size = len(ends[0])
    starts = [*range(0, len(returns) - size, size), len(returns) - size]
    return [ReturnLevel.of(returns[start : start + size]) for start in starts]


def find_collapse(levels: Sequence[ReturnLevel], *, began_trained: bool) -> Collapse | None:
    """Find a clear peak from which the last level has fallen most of the way back to the first.

    Args:
        began_trained: the run began with trained weights, so its first level may be the peak.
            It has then collapsed if it has lost half of the peak's size.
    """
    if len(levels) < 2:
        return None
    start, end = levels[0], levels[-1]
    peak = max(levels, key=lambda level: level.mean)
    # A few episodes may agree by chance, so the end is taken to vary at least as the peak does.
    end = ReturnLevel(end.mean, max(end.std, peak.std), end.episodes)
    if not peak.exceeds(end, PEAK_STANDARD_ERRORS):
        return None
    has_gained = peak.episodes >= MIN_EPISODES - 1 and peak.exceeds(start, PEAK_STANDARD_ERRORS)
    if has_gained and end.mean - start.mean < MAX_SHARE_KEPT * (peak.mean - start.mean):
        return Collapse(peak.mean, end.mean)
    if began_trained and end.mean < start.mean - abs(start.mean) / 2:
        return Collapse(peak.mean, end.mean)
    return None
