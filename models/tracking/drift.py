"""Following known emitters: their slow drift, and their silence."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...signals.arrays import FloatArray
from ..scoring.gallery import Gallery
from ..scoring.model import CARRIER, TEMPERATURE_PPM
from ..scoring.templates import Template

LEASH = 0.25  # the furthest a shape goes from where it was enrolled, as a share of the threshold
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


def followed(gallery: Gallery, rows: list[int], centroids: FloatArray) -> dict[str, Template]:
    """The new templates of those emitters whose tracks, at `centroids`, have moved by enough to matter.

    The carrier follows as far as temperature goes. The shape stays on a leash that no impostor can lengthen.
    """
    offsets = centroids - gallery.anchors[rows]
    moved = gallery.anchors[rows] + offsets / np.sqrt(np.maximum(_strain(gallery, rows, offsets), 1))[:, None]
    reach = TEMPERATURE_PPM * gallery.model.ppm
    moved[:, CARRIER] = gallery.anchors[rows, CARRIER] + offsets[:, CARRIER].clip(-reach, reach)
    steps = moved - gallery.centroids[rows]
    due = (_strain(gallery, rows, steps) > 0.5) | (np.abs(steps[:, CARRIER]) > gallery.spreads[rows])
    return {
        gallery.ids[row]: gallery.template(row)._replace(centroid=centroid)
        for row, centroid in compress(zip(rows, moved, strict=True), due)
    }


def drift_of(gallery: Gallery) -> FloatArray:
    """For each emitter, from 0, as enrolled, to 1, as far as it is followed."""
    offsets = gallery.centroids - gallery.anchors
    heat = np.abs(offsets[:, CARRIER]) / (TEMPERATURE_PPM * gallery.model.ppm)
    return np.maximum(heat, _strain(gallery, slice(None), offsets)).clip(max=1)


def _strain(gallery: Gallery, rows: list[int] | slice, offsets: FloatArray) -> FloatArray:
    model = gallery.model
    squares = np.add.reduceat((offsets @ model.transform) ** 2, model.blocks[:-1], axis=1) / gallery.scales[rows]
    return squares.sum(axis=1) / (LEASH * gallery.threshold)
