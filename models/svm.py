"""An RBF support-vector machine as plain arrays, so that it predicts without scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..signals.arrays import Float32Array, FloatArray, IntArray


@dataclass(frozen=True)
class Svm:
    """One machine for each pair of classes, laid out as LIBSVM does, on min-max scaled features."""

    low: Float32Array  # (features,)
    span: Float32Array
    vectors: np.ndarray  # (vectors, features), scaled, and sorted by class
    counts: IntArray  # (classes,) of vectors
    weights: Float32Array  # (classes - 1, vectors): each vector's weight against every other class
    intercepts: Float32Array  # (pairs,)
    gamma: float

    def scaled(self, features: Float32Array) -> Float32Array:
        return np.clip((features - self.low) / self.span, -0.5, 1.5).astype(np.float32)

    @cached_property
    def _exponents(self) -> Float32Array:
        """-gamma |x - v|^2 is the product of this with [x, 1, |x|^2]. Shape: (vectors, features + 2)."""
        vectors = self.vectors.astype(np.float32)
        norms = np.vecdot(vectors, vectors)
        return np.float32(self.gamma) * np.column_stack([2 * vectors, -norms, -np.ones_like(norms)])

    def margins(self, features: Float32Array) -> FloatArray:
        """How far each class wins its worst duel, so positive for at most one. Shape: (rows, classes)."""
        points, classes = self.scaled(features), len(self.counts)
        kernel = self._exponents @ np.vstack([points.T, np.ones_like(points[:, 0]), np.vecdot(points, points)])
        np.exp(kernel, out=kernel)
        edges = np.cumsum([0, *self.counts])
        sums = np.stack([self.weights[:, a:b] @ kernel[a:b] for a, b in pairwise(edges)]).transpose(2, 0, 1)
        first, second = np.triu_indices(classes, 1)
        duels = np.full((len(points), classes, classes), np.inf)
        duels[:, first, second] = sums[:, first, second - 1] + sums[:, second, first] + self.intercepts
        duels[:, second, first] = -duels[:, first, second]
        return duels.min(axis=2)


def confidence(margins: FloatArray, calibration: list[float]) -> FloatArray:
    """Platt's scaling: 1 / (1 + exp(-a m - b)) of the winner's margin m."""
    slope, intercept = calibration
    return 1 / (1 + np.exp(-(slope * margins.max(axis=1).astype(float) + intercept).clip(-30, 30)))
