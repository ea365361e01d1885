"""States and actions as points, so that similar ones are near each other."""

from collections.abc import Sequence

import numpy as np

from coach.env_spec import Array

MAX_COORDINATES = 16
_PICTURE_SIDE = 12
_OPTION_DISTANCE = 3.0
"""How far apart two options of a discrete action are, in standard deviations of the states."""
_LEAST_SPREAD = 0.01
_LEAST_PACE = 0.01
"""As a share of the fastest coordinate's."""


def shrink(pictures: Array) -> Array:
    """Average [B, H, W, C] pictures over a grid of at most 12 × 12 cells."""
    for axis in (1, 2):
        side = pictures.shape[axis]
        edges = np.linspace(0, side, min(side, _PICTURE_SIDE) + 1).astype(int)
        sums = np.add.reduceat(pictures, edges[:-1], axis, dtype=np.float32)
        pictures = sums / np.diff(edges).reshape(-1, *[1] * (3 - axis)).astype(np.float32)
    return pictures


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of the first of each group of equal rows, and the group of each row."""
    rows = np.ascontiguousarray(rows + 0)  # adding turns -0.0 into 0.0
    as_bytes = rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
    return firsts, groups


def state_coordinates(parts: Sequence[Array]) -> Array:
    """Join the [B, ...] parts of some states into [B, at most 16], with a variance of about 1.

    Each part gets an equal share of the variance, so that a picture does not drown a speed. Wider
    states are projected on their main directions. Equal states get equal coordinates.
    """
    scaled = []
    for part in parts:
        columns = part.reshape(len(part), -1)
        columns = columns[:, columns.max(axis=0) > columns.min(axis=0)].astype(np.float64)
        if columns.size:
            columns -= columns.mean(axis=0)
            columns /= columns.std(axis=0) * np.sqrt(columns.shape[1])
            scaled.append(columns)
    if not scaled:
        return np.zeros((len(parts[0]), 1))
    states: Array = np.hstack(scaled) / np.sqrt(len(scaled))
    if states.shape[1] <= MAX_COORDINATES:
        return states
    # One step of the power method. The exact directions could merge one-hot states.
    guesses = np.random.default_rng(0).normal(size=(states.shape[1], MAX_COORDINATES))
    directions = np.linalg.qr(states.T @ (states @ guesses)).Q
    firsts, groups = distinct_rows(states)
    projected: Array = (states[firsts] @ directions)[groups]
    return projected / float(np.sqrt(projected.var(axis=0).sum()))


def pace_scales(states: Array, changes: Array) -> Array:
    """[D] factors that stretch the coordinates that change slowly, and keep the total variance.

    An error in a position stays, where one in a speed is soon forgotten. A factor is 1 over the
    square root of the coordinate's pace: its typical change in a step, over its spread. One that
    never changes, such as a goal, gets the median pace.

    Args:
        states: [M, D] coordinates.
        changes: [N, D] their changes in some steps.
    """
    variances = states.var(axis=0)
    moves = changes.any(axis=0)
    if not moves.any():
        return np.ones(states.shape[1])
    known = np.sqrt(np.square(changes[:, moves]).mean(axis=0) / variances[moves])
    paces = np.full(states.shape[1], np.median(known))
    paces[moves] = known
    scales: Array = np.maximum(paces, _LEAST_PACE * paces.max()) ** -0.5
    return scales / float(np.sqrt(scales**2 @ variances / variances.sum()))


def action_scales(logged_actions: Array, discrete_parts: int) -> Array:
    """[action_size] the factors that turn an action's row of numbers into coordinates."""
    spreads = logged_actions[:, discrete_parts:].astype(np.float64).std(axis=0)
    for_values = 1 / (np.maximum(spreads, _LEAST_SPREAD) * np.sqrt(len(spreads)))
    for_options = np.full(discrete_parts, _OPTION_DISTANCE / max(discrete_parts, 1))
    return np.concatenate([for_options, for_values])
