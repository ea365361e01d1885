"""Where an action leads from a state, going by the logged steps that did not terminate."""

from functools import cached_property

import numpy as np

from coach.env_spec import Array
from coach.judging.neighbours import SAME, Neighbours, SparseMatrix, sparse_matrix
from coach.judging.trend import Trend


class Motion:
    """Predicts next states from the nearest logged step, since a mean of several would blur them.

    Args:
        points: [N, D + A] the state and action of each step. N may be 0.
        next_states: [N, D]
        counts: [N] how often each step was logged.
    """

    def __init__(self, points: Array, next_states: Array, counts: Array) -> None:
        self._points = points
        self._next_states = next_states
        self._near_steps = Neighbours(points, counts) if len(points) else None

    def __call__(self, points: Array) -> tuple[SparseMatrix, Array]:
        """The [B, C] chances that B states and actions lead to C next states, and those [C, D].

        If the nearest state and action were logged many times, each of their outcomes has a share.
        """
        if self._near_steps is None:
            nothing = np.zeros(0, int)
            return sparse_matrix(nothing, nothing, nothing, (len(points), 0)), self._next_states
        nearest, distances = self._near_steps.weights(points, 1)
        entries = nearest.tocoo()
        rows, steps = entries.row, entries.col
        # A neighbour began elsewhere and acted otherwise, so its next state is shifted to match.
        # Without that, the policy would seem to do whatever its neighbours did.
        arrivals = self._next_states[steps]
        differs = distances[rows] > SAME
        if differs.any():
            wanted, logged = points[rows[differs]], self._points[steps[differs]]
            arrivals[differs] += self._trend(wanted) - self._trend(logged)
        shape = len(points), len(steps)
        return sparse_matrix(entries.data, rows, np.arange(len(steps)), shape), arrivals

    @cached_property
    def _trend(self) -> Trend:
        """How the next state moves with the state and the action."""
        return Trend(self._points, self._next_states)
