"""Grouping unknown bursts, and deciding when a group is a stranger."""

from collections import deque
from math import nan

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ..decisions import LiveDecision
from ..scoring.gallery import MAX_WIDTH, Gallery, combine
from .group import EVIDENCE, Group

MAX_PENDING = 256
MAX_ESTABLISHED = 1024  # beyond this, new groups stay pending until some are named or dismissed
MIN_BURSTS = 5

# Scores, as multiples of the gallery's threshold.
JOIN = 1.35  # from a burst to its group
RELATIVE_JOIN = (10, 25), (0.45, 0.75)  # the same, as a share of a burst's own score: far out, scatter is wider
FAR = 1.2  # from a group's centre to every known emitter: no known emitter's rejects average this far
NEAR = 0.6  # the same, for a group with too large a share of the traffic to be a tail
MERGE = 1.3  # from a group's centre to an established group, whose tail it then is
RELATIVE_MERGE = 0.65  # the same, as a share of the way to the nearest known emitter
SCATTERED_MERGE = 3.0  # but no more than this many times their scatter: two tight groups are two strangers
RARITY = 0.3  # added to FAR for each tenfold that a group is rarer than one burst in ten
SAME_SHIFT = 0.5
LEAST_SPREAD = 0.4  # of an established group, against a known emitter's
# A near group's least share of its neighbour's traffic, over so many bursts. A drifting emitter's rejects reach half.
SHARES = {EVIDENCE: 0.85, 4 * EVIDENCE: 0.62}


class Tracker:
    """Known emitters' rejected bursts scatter about their own centroids, so their groups centre close to those.

    A stranger's bursts centre somewhere else. Pending and established groups are bounded apart, so a flood of the
    first never evicts the second.
    """

    def __init__(self, groups: list[Group] | None = None, next_id: int = 1, model: str = "") -> None:
        self.groups = {group.id: group for group in groups or []}
        self.next_id, self._model = next_id, model
        self.changed: set[int] = set()  # ids to save, or to delete if they are gone
        self.merged: list[tuple[int, int]] = []  # (from, into)
        self.alerts = 0
        self._turn = 0
        self._accepted: dict[str, deque[int]] = {}  # the latest turns of each known emitter
        self._rows: list[Group] = []
        self._points = np.zeros((0, 0), np.float32)
        self._weights = np.zeros((0, 0))  # of each group's squared distances, by block
        self._projected_with: np.ndarray | None = None

    def accept(self, emitter_id: str) -> None:
        """Note a burst that was recognised."""
        self._turn += 1
        self._accepted.setdefault(emitter_id, deque(maxlen=4 * EVIDENCE)).append(self._turn)

    def observe(
        self, gallery: Gallery, features: Float32Array, decision: LiveDecision, now: float, duration_s: float = nan
    ) -> Group:
        """Place one unknown burst. Shape of `features`: (features,)."""
        self._turn += 1
        if self._projected_with is not gallery.transform:
            self._index(gallery)
        group = self._match(gallery, features, decision) or self._found(gallery, now)
        group.note(decision, duration_s, now)
        group.features.append(features.copy())
        group.turns.append(self._turn)
        row = self._rows.index(group)
        self._points[row], self._weights[row] = _place(gallery, group)
        self.changed.add(group.id)
        if group.state == "pending" and len(group.turns) >= MIN_BURSTS:
            return self._judge(gallery, group)
        return group

    def note_copy(self, gallery: Gallery, features: Float32Array, decision: LiveDecision, group_id: int | None) -> bool:
        """Credit a group with another sensor's reception of one of its bursts, if that is like the group.

        Packets can look alike, and a busy stranger at one site must not hide a rare one at another.
        """
        if not (group := self.groups.get(group_id or 0)) or not group.features:
            return False
        score = self._scores(gallery, gallery.project(features), gallery.project(group.centre())[None])[0]
        if score > max(JOIN, RELATIVE_MERGE * (decision.outlier_score or 0.0) / gallery.threshold):
            return False
        decision.group = group.id
        group.note_source(decision.source)
        self.changed.add(group.id)
        return True

    def add(self, group: Group) -> None:
        group.turns.clear()
        self.groups[group.id], self._projected_with, self._rows = group, None, []

    def remove(self, group: Group) -> None:
        del self.groups[group.id]
        self.changed.add(group.id)
        if group in self._rows:
            row = self._rows.index(group)
            del self._rows[row]
            self._points, self._weights = np.delete(self._points, row, axis=0), np.delete(self._weights, row, axis=0)

    def new_group(self, now: float, model: str = "") -> Group:
        """With the next id, and not yet among `groups`."""
        self.next_id += 1
        return Group(self.next_id - 1, now, now, model=model)

    def _index(self, gallery: Gallery) -> None:
        self._rows, self._projected_with = [g for g in self.groups.values() if g.features], gallery.transform
        self._points = np.zeros((len(self._rows), gallery.transform.shape[1]), np.float32)
        self._weights = np.ones((len(self._rows), len(gallery.blocks) - 1))
        for row, group in enumerate(self._rows):
            self._points[row], self._weights[row] = _place(gallery, group)

    def _scores(self, gallery: Gallery, point: Float32Array, others: Float32Array) -> FloatArray:
        return combine(gallery.squared_distances(point[None], others))[0] / gallery.threshold

    def _match(self, gallery: Gallery, features: Float32Array, decision: LiveDecision) -> Group | None:
        if not self._rows:
            return None
        squares = gallery.squares_to(features[None], self._points)
        scores = combine(squares * self._weights.T[:, None])[0] / gallery.threshold
        pending = np.array([group.state == "pending" for group in self._rows])
        out = (decision.outlier_score or 0.0) / gallery.threshold
        reach = np.where(pending, max(JOIN, out * np.interp(out, *RELATIVE_JOIN)), JOIN)
        close = [row for row in np.flatnonzero(scores <= reach).tolist() if _same_channel(self._rows[row], decision)]
        # A lone burst's group has a wide reach, and must not lure bursts from one that is gathering evidence.
        best = min(close, key=lambda row: scores[row] + 0.5 / len(self._rows[row].features), default=None)
        return None if best is None else self._rows[best]

    def _found(self, gallery: Gallery, now: float) -> Group:
        pending = [group for group in self._rows if group.state == "pending"]
        if len(pending) >= MAX_PENDING:
            # Each burst buys a group a longer stay, so a slow stranger can outlast a run of one-off outliers.
            self.remove(min(pending, key=lambda g: (g.turns[-1] if g.turns else 0) + 2000 * min(g.bursts, EVIDENCE)))
        group = self.new_group(now, self._model)
        self.groups[group.id] = group
        self._rows.append(group)
        self._points = np.vstack([self._points, np.zeros((1, gallery.transform.shape[1]), np.float32)])
        self._weights = np.vstack([self._weights, np.ones(len(gallery.blocks) - 1)])
        return group

    def _judge(self, gallery: Gallery, group: Group) -> Group:
        point = self._points[self._rows.index(group)]
        to_known = self._scores(gallery, point, gallery.points)
        closest = gallery.ids[int(to_known.argmin())] if gallery.ids else ""
        if gallery.ids and not _stands_apart(to_known.min(), group, self._accepted.get(closest, ())):
            return group
        established = [row for row, other in enumerate(self._rows) if other.state != "pending"]
        if near := [row for row in established if _same_channel(self._rows[row], group)]:
            squares = gallery.squared_distances(point[None], self._points[near])
            to_others = combine(squares * self._weights[near].T[:, None])[0] / gallery.threshold
            other = self._rows[near[int(to_others.argmin())]]
            scatter = max(np.median(combine(_steps(gallery, each))) for each in (group, other)) / gallery.threshold
            if to_others.min() < max(MERGE, min(RELATIVE_MERGE * min(to_known, default=0), SCATTERED_MERGE * scatter)):
                other.bursts, other.last_seen = other.bursts + group.bursts, max(other.last_seen, group.last_seen)
                other.features.extend(list(group.features)[-EVIDENCE:])
                self.merged.append((group.id, other.id))
                self.changed.add(other.id)
                self.remove(group)
                return other
        if len(established) >= MAX_ESTABLISHED:
            spent = [self._rows[row] for row in established if self._rows[row].state != "alerting"]
            if not spent:
                return group
            self.remove(min(spent, key=lambda other: other.last_seen))
        group.state = "shifted" if self._receiver_shifted(gallery, group, point) else "alerting"
        self.alerts += group.state == "alerting"
        return group

    def _receiver_shifted(self, gallery: Gallery, group: Group, point: Float32Array) -> bool:
        """Whether most known emitters fell silent just as groups appeared, each displaced from one in the same way."""
        last_turns = np.array([self._accepted.get(key, [-1])[-1] for key in gallery.ids])
        since = list(group.turns)[-EVIDENCE:][0]
        silent, heard = gallery.points[last_turns < since], int((last_turns >= since).sum())
        if len(silent) < max(2, heard):
            return False
        recent = [row for row, other in enumerate(self._rows) if other.turns and other.turns[-1] >= since]
        needed = max(2, (int((last_turns >= 0).sum()) + 1) // 2)
        for origin in silent[np.argsort(self._scores(gallery, point, silent))[:16]]:
            # An offset between two estimates is twice as uncertain as either.
            squares = gallery.squared_distances(silent + (point - origin), self._points[recent]) / 2
            matched = combine(squares * self._weights[recent].T[:, None]) < SAME_SHIFT * gallery.threshold
            if min(matched.any(axis=0).sum(), matched.any(axis=1).sum()) >= needed:
                return True
        return False


def _same_channel(group: Group, other: Group | LiveDecision) -> bool:
    """Scores grow only with the logarithm of a distance, so far from all known emitters they blur channels."""
    return group.apart_hz(other.frequency_hz, other.carrier_offset_hz) <= group.channel_hz


def _place(gallery: Gallery, group: Group) -> tuple[Float32Array, FloatArray]:
    """A group's centre, and weights that allow for its uncertainty and, once it is established, its own scatter."""
    point = gallery.project(group.centre())
    spread = np.ones(len(gallery.blocks) - 1)
    if group.state != "pending":
        spread = _steps(gallery, group).mean(axis=1).clip(LEAST_SPREAD, MAX_WIDTH**2)
    return point, 1 / (spread * (1 + 1 / len(group.features)))


def _steps(gallery: Gallery, group: Group) -> FloatArray:
    """A group's scatter, as half the squared distances from each burst to the next. Shape: (blocks, steps).

    About its centre, every stranger that it took in would widen it, and it would take in ever more.
    """
    points = gallery.project(np.array(group.features))
    steps = np.diff(points, axis=0) if len(points) > 1 else 0 * points
    return gallery.squared_distances(steps, 0 * points[:1])[:, :, 0] / 2


def _stands_apart(score: float, group: Group, neighbour_turns: deque[int] | tuple[()]) -> bool:
    """Among enough bursts, a known emitter's wildest few can gather anywhere, so a rare group must be further out."""
    one_in = float(np.median(np.diff(group.turns)[1 - EVIDENCE :]))
    early = len(group.turns) < EVIDENCE
    if score > FAR + RARITY * (max(0.0, np.log10(one_in / 10)) + early):
        return True
    return score > NEAR and any(
        count >= share * (count + sum(turn > group.turns[-count] for turn in neighbour_turns))
        for count, share in SHARES.items()
        if count <= len(group.turns)
    )
