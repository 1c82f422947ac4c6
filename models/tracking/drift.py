"""Following known emitters: their slow drift, and their silence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ..scoring.gallery import Gallery, combine

UPDATE_S = 600.0
UPDATE_BURSTS = 10
STEP = 0.3  # of the way to the latest bursts' mean
REACH = 0.25  # the furthest a centroid goes from where it was enrolled, as a score over the threshold
MIN_SILENCE_S = 60.0
SILENT_INTERVALS = 10


@dataclass
class Activity:
    last_seen: float
    bursts: int = 0
    longest_pause_s: float = 0.0
    updated_at: float = 0.0
    total: FloatArray | float = 0.0  # of the features since the last update
    gathered: int = 0

    def silent(self, now: float) -> bool:
        return self.bursts >= 5 and now - self.last_seen > max(MIN_SILENCE_S, SILENT_INTERVALS * self.longest_pause_s)


class Follower:
    """Moves each centroid after its accepted bursts, on a leash from its anchor that no impostor can lengthen."""

    def __init__(self) -> None:
        self.activity: dict[str, Activity] = {}

    def observe(self, name: str, features: Float32Array, now: float) -> None:
        own = self.activity.get(name) or self.activity.setdefault(name, Activity(now, updated_at=now))
        own.longest_pause_s = max(0.98 * own.longest_pause_s, now - own.last_seen)
        own.last_seen, own.bursts = max(own.last_seen, now), own.bursts + 1
        own.total, own.gathered = own.total + features, own.gathered + 1

    def followed(self, gallery: Gallery, now: float) -> Gallery:
        """The gallery with centroids that are due moved, or the same object if none is."""
        due = [
            (row, own)
            for row, name in enumerate(gallery.names)
            if (own := self.activity.get(name)) and own.gathered >= UPDATE_BURSTS and now - own.updated_at >= UPDATE_S
        ]
        if not due:
            return gallery
        centroids = gallery.centroids.copy()
        for row, own in due:
            offset = centroids[row] + STEP * (own.total / own.gathered - centroids[row]) - gallery.anchors[row]
            while (strain := _strain(gallery, offset[None])[0]) > 1:
                offset *= 0.99 / np.sqrt(strain)
            centroids[row] = gallery.anchors[row] + offset
            own.total, own.gathered, own.updated_at = 0.0, 0, now
        return replace(gallery, centroids=centroids, version=gallery.version + 1)

    def summaries(self, gallery: Gallery, now: float) -> list[dict[str, Any]]:
        """`drift` runs from 0, as enrolled, to 1, as far as it is followed."""
        strains = _strain(gallery, gallery.centroids - gallery.anchors).round(3).tolist()
        return [
            {
                "name": name,
                "enrolled_bursts": count,
                "bursts": own.bursts if (own := self.activity.get(name)) else 0,
                "last_seen": own and own.last_seen,
                "silent": bool(own and own.silent(now)),
                "drift": strain,
            }
            for name, count, strain in zip(gallery.names, gallery.counts.tolist(), strains, strict=True)
        ]


def _strain(gallery: Gallery, offsets: FloatArray) -> FloatArray:
    points = (offsets @ gallery.transform).astype(np.float32)
    scores = combine(gallery.squared_distances(points, np.zeros((1, points.shape[1]), np.float32)))[:, 0]
    return scores / (REACH * gallery.threshold * gallery.scales**2)
