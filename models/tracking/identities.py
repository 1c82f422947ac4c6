"""Checking fingerprints against claimed ids, where a profile reads one."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ..scoring.gallery import NOISE, Gallery, combine

ENROL_FRAMES = 40
RECENT_FRAMES = 16
EXPIRY_S = 600.0  # an aircraft that is heard again later has another Doppler shift and temperature
MAX_IDS = 10_000
LIMIT = 1.4  # the score of the recent frames' mean against the enrolled mean, in the id's own spread
USUAL_FRAME = 1.7  # the score of one honest frame
FOLLOW = 0.01
ALERT_S = 300.0


@dataclass
class _Identity:
    last_seen: float
    centre: Float32Array | None = None
    spread: FloatArray | float = 1.0  # of one frame, as a squared distance in each block
    noise: float = 0.0
    frames: deque[Float32Array] = field(default_factory=lambda: deque(maxlen=ENROL_FRAMES))
    mismatched_at: float = -np.inf


class Identities:
    """Every id is a stranger at first, so it is enrolled from its first frames unless the gallery has it."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, _Identity] = OrderedDict()

    def observe(
        self, gallery: Gallery, claimed_id: str, features: Float32Array, now: float, row: int | None = None
    ) -> bool | None:
        """Whether this frame is a mismatch, or None while the id is being enrolled. `row` is its own in the gallery."""
        while self._ids and (now - next(iter(self._ids.values())).last_seen > EXPIRY_S or len(self._ids) > MAX_IDS):
            self._ids.popitem(last=False)
        identity = self._ids.setdefault(claimed_id, _Identity(now))
        self._ids.move_to_end(claimed_id)
        identity.last_seen = now
        if identity.centre is None and row is not None:
            identity.centre, identity.noise = gallery.points[row], float(gallery.centroids[row, NOISE])
            identity.spread = float(gallery.scales[row]) ** 2
            identity.frames.extend([gallery.points[row]] * RECENT_FRAMES)
        identity.frames.append(point := gallery.project(features))
        if identity.centre is None:
            identity.noise += float(features[NOISE]) / ENROL_FRAMES
            if len(identity.frames) == ENROL_FRAMES:
                frames = np.array(identity.frames)
                identity.centre = centre = frames.mean(axis=0)
                identity.spread = gallery.squared_distances(frames, centre[None]).mean(axis=1, keepdims=True) + 1e-6
            return None
        recent = np.mean(list(identity.frames)[-RECENT_FRAMES:], axis=0)
        fading = (gallery.growth(features[:1]) / gallery.growth(np.array([identity.noise]))).clip(1)
        squares = gallery.squared_distances(np.array([recent, point]), identity.centre[None]) / (
            identity.spread * fading
        )
        lately, this_frame = combine(squares)[:, 0]
        # One odd frame proves nothing, and the owner's own frames among an impostor's are not to blame.
        if lately > LIMIT and this_frame > LIMIT + USUAL_FRAME:
            identity.mismatched_at = now
            return True
        if lately < LIMIT / 2:
            identity.centre = identity.centre + FOLLOW * (recent - identity.centre)
        return False

    def mismatched(self, now: float) -> list[str]:
        return [name for name, identity in self._ids.items() if now - identity.mismatched_at < ALERT_S]

    def enrolled(self) -> list[str]:
        return [name for name, identity in self._ids.items() if identity.centre is not None]
