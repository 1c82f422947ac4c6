"""Tracks: runs of bursts from one transmitter, and where each lies in the model's space."""

from collections import deque
from dataclasses import dataclass, field
from math import expm1

import numpy as np

from ...signals.arrays import Float32Array, FloatArray, IntArray
from ...signals.hopping import STEADY_PPM
from ..scoring.model import CARRIER, COVERAGE, MAX_SCALE, TAIL, Centres, Model, Readings
from .claims import Vouching
from .group import KEPT_FEATURES, Group

MEMORY = 32  # bursts that a track's shape, its scatter and its rate are taken over
SETTLED = 8  # bursts, from which a track hardly moves with the next
LEFT_OUT = 1e5  # a block with so wide a scale was left out of its template on purpose, and stays so
SILENT_PAUSES = 2.5  # times its longest recent pause, after which a transmitter would usually have been heard
UNTIMED_BURSTS = 5  # of a new track, after which one whose pauses are not known counts as silent


@dataclass(eq=False, slots=True)
class Track:
    row: int  # in the table
    began: int = 0  # turns count all the bursts that the tracker has seen; a silence begins a track anew
    turns: deque[int] = field(default_factory=lambda: deque(maxlen=MEMORY))
    bursts: int = 0
    last_s: float = 0.0  # in the stream's own time
    pause_s: float = 0.0  # the longest of late
    source: str = ""  # of its latest burst
    background: bool = False  # it began during the baseline
    fits: bool = False  # its latest burst, by itself, fits a known emitter
    weak: bool = False  # too faint to be known
    suspect: bool = False  # its bursts count as unknown, however weak
    withdrawn: bool = False  # it was a known emitter, heard through a receiver that had moved
    contested_until: int = 0  # the count of its bursts up to which another track may claim them
    template: str | None = None  # the id of the known emitter's template that it follows
    first_miss: float = 0.0  # its carrier's score when it became that emitter's; what it has moved since is drift
    group: Group | None = None
    features: deque[Float32Array] = field(default_factory=lambda: deque(maxlen=KEPT_FEATURES))
    vouched: Vouching = field(default_factory=Vouching)  # by the id in its latest burst

    @property
    def established(self) -> bool:
        return bool(self.template or (self.group and self.group.state != "pending"))

    @property
    def averaged(self) -> int:
        """The bursts whose scatter its centre hides. That cannot count against a track whose bursts fit as they are."""
        return 1 if self.fits else self.bursts

    def note(self, turn: int, now_s: float) -> None:
        if not self.turns or self.silent(now_s):
            self.began = turn
            self.turns.clear()
        if self.last_s:
            self.pause_s = max((1 - TAIL / MEMORY) * self.pause_s, now_s - self.last_s)
        self.turns.append(turn)
        self.bursts, self.last_s = self.bursts + 1, now_s

    def silent(self, now_s: float) -> bool:
        return len(self.turns) > 2 and now_s - self.last_s > SILENT_PAUSES * self.pause_s

    def sends_beside(self, other: "Track") -> bool:
        return bool(self.turns) and self.turns[-1] > other.began

    def gave_way_to(self, other: "Track", now_s: float) -> bool:
        """Whether it has not been heard since the other began, while it usually would have been."""
        timed = now_s - self.last_s > SILENT_PAUSES * self.pause_s if self.pause_s else other.bursts >= UNTIMED_BURSTS
        return timed and not self.sends_beside(other)


class TrackTable:
    """A track's carrier is followed closely, and its spread is learnt from how far each burst misses it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.tracks: list[Track] = []
        # Row by row: a mean feature vector, its point, the scales, the spread, the hop and the bursts behind them.
        sizes = (len(model.origin), model.transform.shape[1], len(model.block_names), 1, 1, 1)
        self._edges = np.cumsum(sizes).tolist()
        self._rows = np.zeros((16, self._edges[-1]))

    @property
    def centroids(self) -> FloatArray:
        return self._rows[: len(self.tracks), : self._edges[0]]

    @property
    def counts(self) -> FloatArray:
        return self._rows[: len(self.tracks), -1]

    def _columns(self) -> Centres:
        rows, (points, scales, end, *_) = self._rows[: len(self.tracks)], self._edges
        return Centres(rows[:, CARRIER], rows[:, -3], rows[:, -2], rows[:, points:scales], rows[:, scales:end])

    def centres(self, rows: slice | IntArray | list[int] = slice(None)) -> Centres:
        """With the uncertainty of a mean of few bursts in their scales."""
        columns = self._columns().take(rows)
        return columns._replace(scales=columns.scales * (1 + 1 / self.counts[rows, None]))

    def within_reach(self, readings: Readings, score: float) -> IntArray:
        """The rows whose carriers alone do not take every one of these bursts past that score."""
        columns = self._columns()
        variances = columns.spreads**2 + readings.carrier_variances[:, None]
        near = columns.offsets(readings.carriers[:, None]) ** 2 <= TAIL * expm1(score / TAIL) * variances
        return np.flatnonzero(near.any(axis=0))

    def add(self, centroid: FloatArray, scales: FloatArray, spread: float, hop: float = 0.0, count: int = 1) -> Track:
        if len(self.tracks) == len(self._rows):
            self._rows = np.vstack([self._rows, np.zeros_like(self._rows)])
        self.tracks.append(track := Track(len(self.tracks)))
        self._rows[track.row] = np.concatenate([centroid, self._model.project(centroid), scales, [spread, hop, count]])
        return track

    def remove(self, track: Track) -> None:
        if (last := self.tracks.pop()) is not track:
            self._rows[track.row], self.tracks[track.row], last.row = self._rows[last.row], last, track.row
        track.row = -1

    def move_to(self, track: Track, other: Track) -> None:
        self._rows[track.row] = self._rows[other.row]

    def leave_out(self, track: Track, scales: FloatArray) -> None:
        """The blocks that a template with these scales leaves out."""
        self._columns().scales[track.row, scales >= LEFT_OUT] = LEFT_OUT

    def set_hop(self, track: Track, hop: float) -> None:
        self._rows[track.row, -2] = hop

    def learn(self, rows: IntArray, features: Float32Array, readings: Readings) -> None:
        """Move each row's track after its bursts."""
        columns, model = self._columns(), self._model
        centres, (moved, places) = columns.take(rows), np.unique(rows, return_inverse=True)
        members = (places == np.arange(len(moved))[:, None]).astype(float)
        added = members.sum(axis=1)
        before, means = self.counts[moved], members / added[:, None]
        gains = added / (np.minimum(before, MEMORY) + added)
        steps = features - self.centroids[rows]
        steps[:, CARRIER] = centres.offsets(readings.carriers)
        misses = means @ np.maximum(steps[:, CARRIER] ** 2 - readings.carrier_variances, (STEADY_PPM * model.ppm) ** 2)
        squares = model.shape_squares(readings, centres.points) / (1 + 1 / self.counts[rows, None])
        # Past twice the scale, a burst's square is the tail's and not the scatter's.
        squares = means @ np.minimum(squares, 2 * centres.scales)
        scales = columns.scales[moved]
        least, most = np.where(scales >= LEFT_OUT, scales, 1), np.maximum(scales, MAX_SCALE)
        columns.scales[moved] = np.clip(scales + gains[:, None] * (squares - scales), least, most)
        variances, jitter = columns.spreads[moved] ** 2, (COVERAGE * model.jitter) ** 2
        variances += np.maximum(gains, TAIL / MEMORY) * (COVERAGE**2 * misses - variances)
        columns.spreads[moved] = np.sqrt(variances := np.maximum(variances, jitter))
        # As in a Kalman filter, the carrier follows the share of its misses that is not jitter.
        steps = means @ steps
        steps[:, CARRIER] *= np.maximum(1 - np.maximum(jitter / variances, 0.5) ** added, gains) / gains
        self.centroids[moved] += gains[:, None] * steps
        columns.points[moved] = model.project(self.centroids[moved])
        self.counts[moved] += added
