"""Following known emitters: their slow drift, and their silence."""

from dataclasses import dataclass

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ..scoring.gallery import Gallery, Template, combine

UPDATE_S = 600.0
UPDATE_BURSTS = 10
STEP = 0.3  # of the way to the latest bursts' mean
REACH = 0.25  # the furthest a centroid goes from where it was enrolled, as a score over the threshold
MIN_SILENCE_S = 60.0
SILENT_INTERVALS = 10


@dataclass
class Activity:
    """How an emitter has been heard. Silence is counted in uptime, which no clock step and no restart disturbs."""

    last_seen: float  # Unix time
    heard_at: float  # uptime
    bursts: int = 0
    longest_pause_s: float = 0.0

    def note(self, time: float, uptime: float, unbroken: bool = True) -> None:
        """Count a burst. The pause before it counts only if the watch was `unbroken`."""
        self.longest_pause_s = max(0.98 * self.longest_pause_s, (time - self.last_seen) * unbroken)
        self.last_seen, self.heard_at, self.bursts = max(self.last_seen, time), uptime, self.bursts + 1

    def silent(self, uptime: float) -> bool:
        patience_s = max(MIN_SILENCE_S, SILENT_INTERVALS * self.longest_pause_s)
        return self.bursts >= 5 and uptime - self.heard_at > patience_s


@dataclass
class _Gathered:
    since: float
    total: FloatArray | float = 0.0  # of the features
    bursts: int = 0


class Follower:
    """Moves each centroid after its accepted bursts, on a leash from its anchor that no impostor can lengthen."""

    def __init__(self) -> None:
        self._gathered: dict[str, _Gathered] = {}

    def observe(self, emitter_id: str, features: Float32Array, now: float) -> None:
        gathered = self._gathered.get(emitter_id) or self._gathered.setdefault(emitter_id, _Gathered(now))
        gathered.total, gathered.bursts = gathered.total + features, gathered.bursts + 1

    def moved(self, gallery: Gallery, now: float) -> dict[str, Template]:
        """The new templates of the emitters that are due to move."""
        moved = {}
        for row, key in enumerate(gallery.ids):
            gathered = self._gathered.get(key)
            if gathered and gathered.bursts >= UPDATE_BURSTS and now - gathered.since >= UPDATE_S:
                old = gallery.template(row)
                offset = old.centroid + STEP * (gathered.total / gathered.bursts - old.centroid) - old.anchor
                while (strain := _strain(gallery, offset[None])[row]) > 1:
                    offset *= 0.99 / np.sqrt(strain)
                moved[key], self._gathered[key] = old._replace(centroid=old.anchor + offset), _Gathered(now)
        return moved


def drift_of(gallery: Gallery) -> FloatArray:
    """For each emitter, from 0, as enrolled, to 1, as far as it is followed."""
    return _strain(gallery, gallery.centroids - gallery.anchors)


def _strain(gallery: Gallery, offsets: FloatArray) -> FloatArray:
    points = (offsets @ gallery.transform).astype(np.float32)
    scores = combine(gallery.squared_distances(points, np.zeros((1, points.shape[1]), np.float32)))[:, 0]
    return scores / (REACH * gallery.threshold * gallery.scales**2)
