"""Other ways in which a known emitter sends, such as a second kind of turn-on."""

from dataclasses import replace

import numpy as np

from ...signals.arrays import Float32Array, IntArray
from .gallery import CARRIER, Gallery, combine

MOST_MODES = 4  # per emitter
CANDIDATES = 200  # per emitter: its worst fitting bursts
COVERED = 0.5  # of the threshold: a burst that scores lower needs no mode


def with_modes(gallery: Gallery, features: Float32Array, labels: IntArray) -> Gallery:
    """Add centres where an emitter's bursts lie far from its centroid, greedily by how much score each explains.

    A neighbour's burst in the wrong folder must not become one. So a mode keeps its emitter's carrier, and where
    carriers do not tell emitters apart, it needs two bursts.
    """
    offsets, owners = [np.zeros((0, features.shape[1]))], []
    carriers_vouch = np.median(gallery.squared_distances(gallery.points, gallery.points)[0]) > 1
    for label, centroid in enumerate(gallery.centroids):
        own = features[labels == label]
        unexplained = _scores(gallery, own, centroid[None], label)[:, 0]
        worst = np.argsort(-unexplained)[:CANDIDATES]
        own, unexplained, candidates = own[worst], unexplained[worst], own[worst].astype(float)
        candidates[:, CARRIER] = centroid[CARRIER]
        pairs = _scores(gallery, own, candidates, label)
        for _ in range(MOST_MODES if len(own) else 0):
            members = pairs < unexplained.clip(max=gallery.threshold)[:, None]
            gains = (unexplained[:, None] - pairs.clip(COVERED * gallery.threshold)).clip(0).sum(axis=0)
            gains *= members.sum(axis=0) >= (1 if carriers_vouch else 2)
            if not gains.any():
                break
            mode = candidates[members[:, gains.argmax()]].mean(axis=0, keepdims=True)
            offsets.append(mode - centroid)
            owners.append(label)
            unexplained = np.minimum(unexplained, _scores(gallery, own, mode, label)[:, 0])
    return replace(gallery, modes=np.concatenate(offsets), mode_owners=np.array(owners, int))


def _scores(gallery: Gallery, features: Float32Array, centres: np.ndarray, label: int) -> np.ndarray:
    squares = gallery.squares_to(features, gallery.project(centres.astype(np.float32)))
    return combine(squares / gallery.scales[label] ** 2)
