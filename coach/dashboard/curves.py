"""From any number of points to the few hundred that a chart can show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coach.dashboard.run_metrics import Series
from coach.env_spec import Array

SLICES = 400
MOST_DOTS = 40
"""A signal with no more points than this is shown as it is, with a dot at each."""
_SLACK = 0.03
"""Seeds never end an episode at the same step. One that stops within this share of the others is
held at its last value, or the mean would jump as each dropped out."""

Span = tuple[float, float]


@dataclass
class Curve:
    """One run or several on a grid, with NaN where none has been."""

    mean: Array
    low: Array
    high: Array
    runs: Array
    """How many runs each place is the mean of."""
    unsmoothed: Array
    dots: list[int]
    """The places of measurements, if they are few."""


def make_curves(
    groups: Sequence[Sequence[Series]], smoothing: float, span: Span | None = None
) -> tuple[Array, list[Curve | None]]:
    """A grid, and on it a curve for each group of runs; None for a group with nothing in `span`.

    `smoothing` is the width of the window, as a share of what is shown of each run.
    """
    ends = [x for group in groups for xs, _ in group if xs.size for x in (xs[0], xs[-1])]
    low, high = span or (min(ends, default=0), max(ends, default=0))
    edges = np.linspace(float(low), float(high), SLICES + 1)
    thinned = [[each for run in group if (each := _thin(*run, edges))] for group in groups]
    grid = np.unique(np.concatenate([[], *(xs for group in thinned for xs, _ in group)]))
    grid = grid.clip(low, high)
    grid = np.unique(grid) if len(grid) <= 2 * SLICES else edges
    return grid, [_curve(group, grid, smoothing) if group else None for group in thinned]


def _thin(xs: Array, ys: Array, edges: Array) -> Series | None:
    """The mean point of each slice, and the nearest point beyond each end."""
    if not xs.size or xs[0] > edges[-1] or xs[-1] < edges[0]:
        return None
    first, stop = np.searchsorted(xs, edges[0]), np.searchsorted(xs, edges[-1], "right")
    if stop - first <= SLICES:
        starts = np.searchsorted(xs, xs[first:stop])
    else:
        starts = np.searchsorted(xs, edges[:-1].astype(xs.dtype)).clip(first, stop)
    cuts = np.unique(np.r_[first - 1, first, starts, stop, stop + 1].clip(0, len(xs)))
    mean_x, mean_y = (
        np.add.reduceat(values[: cuts[-1]], cuts[:-1], dtype=float) / np.diff(cuts)
        for values in (xs, ys)
    )
    return mean_x, mean_y


def smooth(xs: Array, ys: Array, share: float) -> Array:
    """A moving average with a centred, triangular window: a curve neither lags nor overshoots."""
    reach = share * (xs[-1] - xs[0]) / 4
    starts, stops = np.searchsorted(xs, xs - reach), np.searchsorted(xs, xs + reach, "right")
    for _ in range(2):
        # Running sums would be faster, but one exploding loss would wipe out all digits after it.
        sums = np.add.reduceat(np.append(ys, 0), np.column_stack([starts, stops]).ravel())[::2]
        ys = sums / (stops - starts)
    return ys


def _nearest(xs: Array | Span, grid: Array) -> Array:
    return np.asarray(np.rint(np.interp(xs, grid, np.arange(len(grid)))), int)


def _curve(runs: Sequence[Series], grid: Array, smoothing: float) -> Curve:
    plain, smoothed, dots = [], [], set[int]()
    start, end = min(xs[0] for xs, _ in runs), max(xs[-1] for xs, _ in runs)
    slack = _SLACK * (end - start)
    for xs, ys in runs:
        ends = start if xs[0] < start + slack else xs[0], end if xs[-1] > end - slack else xs[-1]
        (first, last), places = _nearest(ends, grid), _nearest(xs, grid)
        covered = np.full(len(grid), np.nan)
        covered[first : last + 1] = 0
        plain.append(covered + np.interp(grid, xs, ys))
        if len(xs) > MOST_DOTS:
            smoothed.append(covered + np.interp(grid, xs, smooth(xs, ys, smoothing)))
        else:
            inside = (xs >= grid[0]) & (xs <= grid[-1])
            plain[-1][places[inside]] = ys[inside]
            smoothed.append(plain[-1])
            dots.update(places[inside].tolist())
    counts = np.isfinite(smoothed).sum(axis=0)
    divisor = np.where(counts, counts, np.nan)
    return Curve(
        np.nansum(smoothed, axis=0) / divisor,
        np.fmin.reduce(smoothed),
        np.fmax.reduce(smoothed),
        counts,
        np.nansum(plain, axis=0) / divisor,
        sorted(dots) if len(dots) <= MOST_DOTS else [],
    )
