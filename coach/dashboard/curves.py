"""Downsampling and smoothing logged metrics to the few hundred points that a chart shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coach.dashboard.run_metrics import Series
from coach.env_spec import Array

SLICES = 400
MAX_DOTS = 40
"""A metric with up to this many points is not smoothed, and has a dot at each."""
_SLACK = 0.03
"""Seeds never end an episode at the same step. One that stops within this share of the others is
held at its last value, or the mean would jump as each dropped out."""

Span = tuple[float, float]


@dataclass
class Curve:
    """The mean and range of a group of runs at each grid point. NaN where no run has data."""

    mean: Array
    low: Array
    high: Array
    runs: Array
    """How many runs have data at each grid point."""
    unsmoothed: Array
    dots: list[int]
    """The grid indices of the measurements, if there are few."""


def make_curves(
    groups: Sequence[Sequence[Series]], smoothing: float, span: Span | None = None
) -> tuple[Array, list[Curve | None]]:
    """Put groups of runs on one grid, as a curve for each group.

    Args:
        groups: for each group, the (x, y) series of its runs.
        smoothing: the width of the moving average, as a share of each run's visible range.
        span: the visible range of x; by default all of it.

    Returns:
        The grid, and each group's curve, or None for a group with no data in `span`.
    """
    ends = [x for group in groups for xs, _ in group if xs.size for x in (xs[0], xs[-1])]
    low, high = span or (min(ends, default=0), max(ends, default=0))
    edges = np.linspace(float(low), float(high), SLICES + 1)
    visible = []
    for group in groups:
        downsampled = [_downsample(xs, ys, edges) for xs, ys in group]
        visible.append([series for series in downsampled if series is not None])
    all_xs = np.concatenate([[], *(xs for group in visible for xs, _ in group)])
    grid = np.unique(all_xs).clip(low, high)
    grid = np.unique(grid) if len(grid) <= 2 * SLICES else edges
    return grid, [_curve(group, grid, smoothing) if group else None for group in visible]


def _downsample(xs: Array, ys: Array, edges: Array) -> Series | None:
    """The mean point of each slice between `edges`, and the nearest point beyond each end."""
    if not xs.size or xs[0] > edges[-1] or xs[-1] < edges[0]:
        return None
    first = np.searchsorted(xs, edges[0])
    stop = np.searchsorted(xs, edges[-1], "right")
    if stop - first <= SLICES:  # few enough to keep, so only equal xs are merged
        starts = np.searchsorted(xs, xs[first:stop])
    else:
        starts = np.searchsorted(xs, edges[:-1].astype(xs.dtype)).clip(first, stop)
    cuts = np.unique(np.r_[first - 1, first, starts, stop, stop + 1].clip(0, len(xs)))
    return _means_between(xs, cuts), _means_between(ys, cuts)


def _means_between(values: Array, cuts: Array) -> Array:
    """The mean of `values` from each index in `cuts` up to the next."""
    means: Array = np.add.reduceat(values[: cuts[-1]], cuts[:-1], dtype=float) / np.diff(cuts)
    return means


def smooth(xs: Array, ys: Array, share: float) -> Array:
    """A moving average with a centred, triangular window: a curve neither lags nor overshoots."""
    reach = share * (xs[-1] - xs[0]) / 4
    starts = np.searchsorted(xs, xs - reach)
    stops = np.searchsorted(xs, xs + reach, "right")
    for _ in range(2):  # two passes of a flat window make a triangular one
        # Running sums would be faster, but one exploding loss would wipe out all digits after it.
        sums = np.add.reduceat(np.append(ys, 0), np.column_stack([starts, stops]).ravel())[::2]
        ys = sums / (stops - starts)
    return ys


def _nearest(xs: Array | Span, grid: Array) -> Array:
    """The index of the grid point nearest to each x."""
    return np.asarray(np.rint(np.interp(xs, grid, np.arange(len(grid)))), int)


def _curve(runs: Sequence[Series], grid: Array, smoothing: float) -> Curve:
    """Interpolate and smooth each run on the grid, and combine them."""
    plain = []
    smoothed = []
    dots: set[int] = set()
    start = min(xs[0] for xs, _ in runs)
    end = max(xs[-1] for xs, _ in runs)
    slack = _SLACK * (end - start)
    for xs, ys in runs:
        run_start = start if xs[0] < start + slack else xs[0]
        run_end = end if xs[-1] > end - slack else xs[-1]
        first, last = _nearest((run_start, run_end), grid)
        places = _nearest(xs, grid)
        covered = np.full(len(grid), np.nan)  # adding it blanks what lies outside the run
        covered[first : last + 1] = 0
        plain.append(covered + np.interp(grid, xs, ys))
        if len(xs) > MAX_DOTS:
            smoothed.append(covered + np.interp(grid, xs, smooth(xs, ys, smoothing)))
        else:
            inside = (xs >= grid[0]) & (xs <= grid[-1])
            plain[-1][places[inside]] = ys[inside]
            smoothed.append(plain[-1])
            dots.update(places[inside].tolist())
    counts = np.isfinite(smoothed).sum(axis=0)
    divisor = np.where(counts, counts, np.nan)
    return Curve(
        mean=np.nansum(smoothed, axis=0) / divisor,
        low=np.fmin.reduce(smoothed),
        high=np.fmax.reduce(smoothed),
        runs=counts,
        unsmoothed=np.nansum(plain, axis=0) / divisor,
        dots=sorted(dots) if len(dots) <= MAX_DOTS else [],
    )
