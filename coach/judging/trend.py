"""A smooth regression, by which a logged outcome is shifted to a nearby state and action."""

import numpy as np

from coach.env_spec import Array

_BLOCK_ROWS = 4096
_WAVES = 100
_WAVE_PENALTIES = (1e-2, 1.0, 1e2, 1e4, 1e8)
_SLOPE_PENALTY = 1e-8
"""For each point. It gives a direction in which the points do not vary a slope of 0."""


class Trend:
    """Ridge regression of [N, E] outcomes on [N, D] points and their random Fourier features.

    Generalised cross-validation chooses the features' penalty, so few or noisy points get a plane.
    The points should have a variance of about 1 in all.
    """

    def __init__(self, points: Array, outcomes: Array) -> None:
        count, width = points.shape
        random = np.random.default_rng(0)
        self._frequencies = random.normal(size=(width, _WAVES)).astype(np.float32)
        self._phases = random.uniform(0, 2 * np.pi, _WAVES).astype(np.float32)
        self._centre = points.sum(axis=0) / max(count, 1)
        features = self._features(points)
        gram, products = features.T @ features, features.T @ outcomes
        self._coefficients = np.zeros_like(products)
        least_error = np.inf
        for penalty in _WAVE_PENALTIES:
            ridge = np.repeat([_SLOPE_PENALTY * max(count, 1), penalty], [1 + width, _WAVES])
            inverse = np.linalg.inv(gram + np.diag(ridge))
            coefficients = inverse @ products
            spare_points = count - np.sum(inverse * gram)
            if spare_points > 0:
                error = np.square(outcomes - features @ coefficients).sum() / spare_points**2
                if error < least_error:
                    self._coefficients, least_error = coefficients, error

    def __call__(self, points: Array) -> Array:
        """The [B, E] fitted outcomes of [B, D] points."""
        blocks = np.array_split(points, len(points) // _BLOCK_ROWS + 1)
        return np.vstack([self._features(block) @ self._coefficients for block in blocks])

    def _features(self, points: Array) -> Array:
        waves = np.cos(points.astype(np.float32) @ self._frequencies + self._phases)
        return np.hstack([np.ones((len(points), 1)), points - self._centre, waves])
