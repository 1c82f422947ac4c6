"""Checking fingerprints against addresses, where every burst has one and none is known beforehand, as in ADS-B."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ..scoring.gallery import Gallery
from ..scoring.model import CARRIER, Model, score_of
from .claims import MAX_IDS

ENROL_FRAMES = 40
RECENT_FRAMES = 16
EXPIRY_S = 600.0  # an aircraft that is heard again later has another Doppler shift and temperature
LIMIT = 1.4  # nats: the score of the recent frames' mean against the enrolled mean, in the id's own scatter


@dataclass
class _Identity:
    last_seen: float
    centre: FloatArray | None = None
    variances: FloatArray | float = 1.0  # of one frame: the carrier's, then each block's
    frames: deque[Float32Array | FloatArray] = field(default_factory=lambda: deque(maxlen=ENROL_FRAMES))


def _squares(model: Model, features: FloatArray, centre: FloatArray) -> FloatArray:
    """Shape: (frames, 1 + blocks)."""
    readings = model.read(features)
    return np.c_[(readings.carriers - centre[CARRIER]) ** 2, model.shape_squares(readings, model.project(centre))]


class Identities:
    """Every id is a stranger at first, so it is enrolled from its first frames unless the gallery has it."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, _Identity] = OrderedDict()

    def fits(
        self, gallery: Gallery, claimed_id: str, features: Float32Array, now: float, row: int | None = None
    ) -> bool | None:
        """Whether this frame is its id's owner's, or None while that is enrolled. `row` is its own in the gallery."""
        while self._ids and (now - next(iter(self._ids.values())).last_seen > EXPIRY_S or len(self._ids) > MAX_IDS):
            self._ids.popitem(last=False)
        identity = self._ids.setdefault(claimed_id, _Identity(now))
        self._ids.move_to_end(claimed_id)
        identity.last_seen = now
        if identity.centre is None and row is not None:
            identity.centre = gallery.centroids[row]
            identity.variances = np.append(gallery.spreads[row] ** 2, gallery.scales[row])
            identity.frames.extend([gallery.centroids[row]] * RECENT_FRAMES)
        identity.frames.append(features.copy())
        if identity.centre is None:
            if len(identity.frames) == ENROL_FRAMES:
                identity.centre = centre = (frames := np.array(identity.frames, float)).mean(axis=0)
                identity.variances = _squares(gallery.model, frames, centre).mean(axis=0) + 1e-18
            return None
        recent = np.mean(list(identity.frames)[-RECENT_FRAMES:], axis=0)
        squares = _squares(gallery.model, np.array([recent, features]), identity.centre) / identity.variances
        lately, this_frame = score_of(squares.T)
        # One odd frame proves nothing, and the owner's own frames among an impostor's are not to blame.
        if lately > LIMIT and this_frame > 2 * LIMIT:
            return False
        if lately < LIMIT / 2:
            identity.centre = identity.centre + (recent - identity.centre) / (ENROL_FRAMES + RECENT_FRAMES)
        return True

    def enrolled(self) -> list[str]:
        return [name for name, identity in self._ids.items() if identity.centre is not None]
