"""Checking fingerprints against claimed ids, where a profile reads one."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from ..models.gallery import Gallery, combine
from ..signals.arrays import Float32Array

ENROL_FRAMES = 30
RECENT_FRAMES = 8
EXPIRY_S = 600.0  # an aircraft that is heard again later has another Doppler shift and temperature
MAX_IDS = 10_000
LIMIT = 0.55  # the score, over the threshold, of the recent frames' mean against the enrolled mean
FOLLOW = 0.01
ALERT_S = 300.0


@dataclass
class _Identity:
    last_seen: float
    centre: Float32Array | None = None
    frames: deque[Float32Array] = field(default_factory=lambda: deque(maxlen=ENROL_FRAMES))
    mismatched_at: float = -np.inf


class Identities:
    """Every id is a stranger at first, so it is enrolled from its first frames, and only later change is news."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, _Identity] = OrderedDict()

    def observe(self, gallery: Gallery, claimed_id: str, features: Float32Array, now: float) -> bool | None:
        """Whether this frame is a mismatch, or None while the id is still being enrolled."""
        while self._ids and (now - next(iter(self._ids.values())).last_seen > EXPIRY_S or len(self._ids) > MAX_IDS):
            self._ids.popitem(last=False)
        own = self._ids.setdefault(claimed_id, _Identity(now))
        self._ids.move_to_end(claimed_id)
        own.last_seen = now
        own.frames.append(features.copy())
        if own.centre is None:
            if len(own.frames) == ENROL_FRAMES:
                own.centre = np.median(own.frames, axis=0)
            return None
        recent = np.median(list(own.frames)[-RECENT_FRAMES:], axis=0)
        points = gallery.project(np.array([recent, features]))
        noise = np.maximum([recent[0], features[0]], own.centre[0])
        squares = gallery.squared_distances(points, gallery.project(own.centre[None])) / gallery.growth(noise)
        lately, this_frame = combine(squares)[:, 0] / gallery.threshold
        # One odd frame proves nothing, and the owner's own frames among an impostor's are not to blame.
        if lately > LIMIT and this_frame > LIMIT:
            own.mismatched_at = now
            return True
        if lately < LIMIT / 2:
            own.centre = own.centre + FOLLOW * (recent - own.centre)
        return False

    def mismatched(self, now: float) -> list[str]:
        return [name for name, own in self._ids.items() if now - own.mismatched_at < ALERT_S]

    def enrolled(self) -> list[str]:
        return [name for name, own in self._ids.items() if own.centre is not None]
