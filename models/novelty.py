"""Whether a burst is unlike anything that its class was trained on, which an SVM cannot say."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..signals.arrays import BoolArray, Float32Array, IntArray


@dataclass(frozen=True)
class Novelty:
    """A few Gaussian clusters for each class, and how far from them its held-out examples lay."""

    centres: Float32Array  # (classes, clusters, features)
    whitening: np.ndarray  # (classes, clusters, features, features)
    limits: Float32Array  # (classes,)

    @cached_property
    def _whitening(self) -> Float32Array:
        return self.whitening.astype(np.float32)

    def distances(self, points: Float32Array, label: int) -> Float32Array:
        """Squared Mahalanobis distance to the class's nearest cluster."""
        whitened = (points - self.centres[label][:, None]) @ self._whitening[label]
        return np.vecdot(whitened, whitened).min(axis=0)

    def outside(self, points: Float32Array, labels: IntArray) -> BoolArray:
        novel = np.zeros(len(points), bool)
        for label in np.unique(labels).tolist():
            novel[labels == label] = self.distances(points[labels == label], label) > self.limits[label]
        return novel
