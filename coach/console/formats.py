"""Figures as people read them."""

import datetime
from collections.abc import Mapping

_MOST_NAMED = 12


def number(value: float | None) -> str:
    """A return or a loss, to about four digits."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def named_numbers(values: Mapping[str, float]) -> str:
    """As in `profit 12.5, is_success 0.8`. A long list is cut short."""
    items = [f"{name} {number(value)}" for name, value in values.items() if name.isprintable()]
    if rest := items[_MOST_NAMED:]:
        items[_MOST_NAMED:] = [f"and {len(rest)} more"]
    return ", ".join(items)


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
