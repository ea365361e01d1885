"""Tune's `grid_search`: one experiment for each combination."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from coach.importers.documents import LineError, SourceDict

MAX_POINTS = 1000

KeyPath = tuple[str, ...]
GridPoint = tuple[tuple[KeyPath, Any], ...]


def points(spec: SourceDict) -> list[GridPoint]:
    """One empty point, if there is no grid."""
    axes = dict(_axes(spec, ()))
    if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        size = f"{count:,}" if count < 10**12 else "too many"
        raise LineError(spec.line, f"this grid has {size} points. The most is {MAX_POINTS:,}.")
    return [tuple(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def at_point(spec: SourceDict, point: GridPoint, place: KeyPath = ()) -> SourceDict:
    """A copy with the point's values in place of its grids."""
    chosen, table = dict(point), SourceDict(line=spec.line)
    table.repeated = spec.repeated
    for key, value in spec.items():
        if (inner := (*place, key)) in chosen:
            value = chosen[inner]
        elif isinstance(value, SourceDict):
            value = at_point(value, point, inner)
        table.put(key, value, spec.line_of(key))
    return table


def _axes(table: SourceDict, place: KeyPath) -> Iterator[tuple[KeyPath, list[Any]]]:
    for key, value in table.items():
        match value:
            case {"grid_search": [_, *_] as options} if len(value) == 1:
                yield (*place, key), options
            case {"grid_search": _}:
                raise LineError(
                    value.line, "grid_search stands alone, and lists one value or more."
                )
            case SourceDict():
                yield from _axes(value, (*place, key))
