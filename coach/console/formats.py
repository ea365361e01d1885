"""Figures as people read them."""

import datetime


def number(value: float | None) -> str:
    """A return or a loss, to about four digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def duration(seconds: float) -> str:
    """As in `0:01:30`."""
    return str(datetime.timedelta(seconds=round(min(seconds, 1e9))))


def rate(per_second: float, unit: str) -> str:
    """As in `1,250 steps/s`. A rate under 10 keeps a decimal."""
    figure = f"{per_second:.1f}" if per_second < 10 else f"{per_second:,.0f}"
    return f"{figure} {unit}/s"


def counted(count: int, noun: str) -> str:
    """As in `1 episode` or `1,200 episodes`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
