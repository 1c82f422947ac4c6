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
    def _vectors(self) -> tuple[Float32Array, Float32Array]:
        vectors = self.vectors.astype(np.float32)
        return vectors, np.vecdot(vectors, vectors)

    def margins(self, features: Float32Array) -> FloatArray:
        """How far each class wins its worst duel, so positive for at most one. Shape: (rows, classes)."""
        points, (vectors, norms), classes = self.scaled(features), self._vectors, len(self.counts)
        kernel = np.exp(self.gamma * (2 * points @ vectors.T - norms - np.vecdot(points, points)[:, None]))
        edges = np.cumsum([0, *self.counts])
        sums = np.stack([kernel[:, a:b] @ self.weights[:, a:b].T for a, b in pairwise(edges)], 1)
        first, second = np.triu_indices(classes, 1)
        duels = np.full((len(points), classes, classes), np.inf)
        duels[:, first, second] = sums[:, first, second - 1] + sums[:, second, first] + self.intercepts
        duels[:, second, first] = -duels[:, first, second]
        return duels.min(axis=2)
