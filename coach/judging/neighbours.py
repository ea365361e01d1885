"""Nearest-neighbour regression, as a sparse matrix of weights."""

from typing import Any

import numpy as np

from coach.env_spec import Array
from coach.judging.coordinates import distinct_rows

SparseMatrix = Any
"""A SciPy sparse array. SciPy ships no types."""

SAME = 1e-9
"""Points that are no further apart are the same."""
_TOLERANCE = 2.0
"""A search may return a point 1 + this times as far as the nearest. It seldom does, and in 16
dimensions it is many times as fast."""


def sparse_matrix(
    values: Array, rows: Array, columns: Array, shape: tuple[int, int]
) -> SparseMatrix:
    """A matrix with these entries. Entries in the same place add up."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape=shape)


class Neighbours:
    """Finds the nearest of [N, D] points. Equal points count as one, and share its weight.

    Args:
        counts: [N] how often each point was seen.
    """

    def __init__(self, points: Array, counts: Array) -> None:
        from scipy.spatial import KDTree

        firsts, groups = distinct_rows(points)
        self._tree = KDTree(points[firsts])
        self._counts = np.bincount(groups, counts)
        shares = counts / self._counts[groups]
        shape = len(firsts), len(points)
        self._members = sparse_matrix(shares, groups, np.arange(len(points)), shape)

    def weights(self, queries: Array, count: int) -> tuple[SparseMatrix, Array]:
        """Weigh the `count` nearest points by 1 / distance. An exact match gets all the weight.

        Returns:
            [B, N] weights that add up to 1 in each row, and the [B] distances to the nearest point.
        """
        count = min(count, self._tree.n)
        distances, found = self._tree.query(queries, range(1, count + 1), eps=_TOLERANCE)
        weights = 1 / np.maximum(distances, SAME)
        weights[distances[:, 0] <= SAME, 1:] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        rows, ranks = weights.nonzero()
        shape = len(queries), self._tree.n
        matrix = sparse_matrix(weights[rows, ranks], rows, found[rows, ranks], shape)
        return matrix @ self._members, distances[:, 0]

    def spacing(self, quantile: float) -> float:
        """A quantile of the distance from a point to the nearest other. For a repeat, that is 0."""
        distances = self._tree.query(self._tree.data, [2], eps=_TOLERANCE)[0][:, 0]
        distances[(self._counts > 1) | np.isinf(distances)] = 0
        return float(np.quantile(distances, quantile, weights=self._counts, method="inverted_cdf"))
