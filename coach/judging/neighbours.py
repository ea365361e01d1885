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
_BLOCK_ROWS = 1024
_NEAR_POINTS = 8
_THINNED_POINTS = 24
_THINNING = 16
"""Interpolation uses the nearest points, and the nearest among every 16th. The former alone are
often consecutive states of one episode, which lie on a line and surround nothing."""
_LEAST_WEIGHT = 1e-4
_CLOSENESS_POWER = 4
"""Interpolation starts from weights of 1 / distance to this power. A high one blurs little."""
_NEWTON_STEPS = 12
_LARGEST_STEP = 4.0
"""The most by which a Newton step changes the logarithm of the ratio of two weights."""
_SLACK = 5e-5
"""The penalty that keeps the weights finite where no mean of the neighbours is the query."""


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
        self._thinned = np.argsort(firsts)[::_THINNING]
        self._thinned_tree = KDTree(self._tree.data[self._thinned])
        self._counts = np.bincount(groups, counts)
        shares = counts / self._counts[groups]
        shape = len(firsts), len(points)
        self._members = sparse_matrix(shares, groups, np.arange(len(points)), shape)

    def weights(self, queries: Array, count: int) -> tuple[SparseMatrix, Array]:
        """Weigh the `count` nearest points by 1 / distance. An exact match gets all the weight.

        Returns:
            [B, N] weights that add up to 1 in each row, and the [B] distances to the nearest point.
        """
        distances, found = _nearest(self._tree, queries, count)
        weights = 1 / np.maximum(distances, SAME)
        weights[distances[:, 0] <= SAME, 1:] = 0
        return self._as_matrix(weights, found), distances[:, 0]

    def interpolation(self, queries: Array, emphasis: Array) -> SparseMatrix:
        """Weigh some near points so that their mean is the query, as nearly as it can be.

        Weights by distance alone put the mean on the side where the points are dense.

        Args:
            queries: [B, D]
            emphasis: [D] factors for the mean's error in each coordinate.

        Returns:
            [B, N] weights that are not negative, and add up to 1 in each row. An exact match gets
            all the weight.
        """
        distances, found = _nearest(self._tree, queries, _NEAR_POINTS)
        more_distances, more = _nearest(self._thinned_tree, queries, _THINNED_POINTS)
        distances = np.hstack([distances, more_distances])
        found = np.hstack([found, self._thinned[more]])
        weights = np.zeros_like(distances)
        weights[:, 0] = 1
        inexact = np.flatnonzero(distances[:, 0] > SAME)
        for start in range(0, len(inexact), _BLOCK_ROWS):
            rows = inexact[start : start + _BLOCK_ROWS]
            offsets = (self._tree.data[found[rows]] - queries[rows, None]) * emphasis
            offsets /= np.sqrt(np.square(offsets).sum(axis=2).mean(axis=1))[:, None, None]
            weights[rows] = _balanced_weights(offsets, -_CLOSENESS_POWER * np.log(distances[rows]))
        weights[weights < _LEAST_WEIGHT] = 0
        return self._as_matrix(weights, found)

    def spacing(self, quantile: float) -> float:
        """A quantile of the distance from a point to the nearest other. For a repeat, that is 0."""
        distances = self._tree.query(self._tree.data, [2], eps=_TOLERANCE)[0][:, 0]
        distances[(self._counts > 1) | np.isinf(distances)] = 0
        return float(np.quantile(distances, quantile, weights=self._counts, method="inverted_cdf"))

    def _as_matrix(self, weights: Array, found: Array) -> SparseMatrix:
        """Scale each row of weights to a sum of 1, and share each among the equal points."""
        weights = weights / weights.sum(axis=1, keepdims=True)
        rows, ranks = weights.nonzero()
        shape = len(weights), self._tree.n
        return sparse_matrix(weights[rows, ranks], rows, found[rows, ranks], shape) @ self._members


def _nearest(tree: Any, queries: Array, count: int) -> tuple[Array, Array]:
    """The [B, count] distances and indices of a `KDTree`'s nearest points, nearest first."""
    distances, found = tree.query(queries, range(1, min(count, tree.n) + 1), eps=_TOLERANCE)
    return distances, found


def _balanced_weights(offsets: Array, log_priors: Array) -> Array:
    """The [B, K] weights nearest to the priors under which [B, K, D] offsets have a mean of 0.

    This is maximum-entropy interpolation. The weights are softmax(log prior + offset · tilt), and
    Newton's method finds the tilt that lowers logsumexp(the same) + slack × |tilt|² / 2.
    """
    from scipy.special import softmax

    offsets, logits = offsets.astype(np.float32), log_priors.astype(np.float32)[:, :, None]
    transposed = offsets.transpose(0, 2, 1)
    tilts = np.zeros((len(offsets), offsets.shape[2], 1), np.float32)
    ridge = _SLACK * np.eye(offsets.shape[2], dtype=np.float32)
    for _ in range(_NEWTON_STEPS):
        weights = softmax(logits + offsets @ tilts, axis=1)
        means = transposed @ weights
        covariances = transposed @ (weights * offsets) - means * means.transpose(0, 2, 1)
        steps = np.linalg.solve(covariances + ridge, means + _SLACK * tilts)
        sizes = np.ptp(offsets @ steps, axis=1, keepdims=True)
        tilts -= steps / np.maximum(sizes / _LARGEST_STEP, 1)
    balanced: Array = softmax(logits + offsets @ tilts, axis=1)[:, :, 0]
    return balanced
