"""Looking into the tracks that belong to nobody, and acting on what is found."""

from itertools import compress

import numpy as np

from ...signals.hopping import MAX_CHANNELS, grid_of
from ..scoring.gallery import Gallery
from ..scoring.model import CARRIER, TAIL, TEMPERATURE_PPM, Readings, score_of
from .air import Air
from .appraisal import Appraisal, Rival, appraise, closest, shape_scores
from .ownership import Ownership
from .receivers import RECEIVER_PPM, Vote
from .tracks import Track


class Inquiry:
    def __init__(self, gallery: Gallery, air: Air, owners: Ownership, rate_hz: float) -> None:
        self._air, self._owners, self._table, self._rate_hz = air, owners, owners.table, rate_hz
        self._waiting: dict[Track, Track] = {}  # for another to be heard, or to stay silent
        self._shifts = air.receivers.shifts
        self.use(gallery)

    def use(self, gallery: Gallery) -> None:
        self._gallery, self._model = gallery, gallery.model
        for key in self._owners.by_template.keys() - gallery.rows.keys():
            self._owners.drop(self._owners.by_template[key])

    def review(self) -> None:
        """Appraise again the tracks that wait for what has now happened."""
        if self._shifts != self._air.receivers.shifts:
            self._shifts = self._air.receivers.shifts
            for track in [track for track in self._table.tracks if track.withdrawn and not track.template]:
                self._owners.drop(track)
        for track, other in list(self._waiting.items()):
            if track.row < 0 or track.template:
                del self._waiting[track]
            elif other.row < 0 or other.sends_beside(track) or other.gave_way_to(track, self._air.clock.now_s):
                self._appraise(track)

    def look_into(self, track: Track) -> Track:
        """After a burst. Returns the track that this one is, or is a part of."""
        self.check([track])
        if track.template or (track.group and track.group.state not in ("pending", "changed")):
            return track
        if len(track.turns) > 1:
            return self._appraise(track)
        return track if track.fits or track.weak or self._receiver_moved(track) else self._joined_on_a_grid(track)

    def _reading(self, track: Track) -> Readings:
        return self._model.read(self._table.centroids[track.row, None])

    def check(self, tracks: list[Track]) -> None:
        """Disown those that are further from their emitters, as enrolled, than temperature could take them."""
        if not (tracks := [track for track in tracks if track.template]):
            return
        gallery, rows = self._gallery, [self._gallery.rows[track.template or ""] for track in tracks]
        readings = self._model.read(self._table.centroids[[track.row for track in tracks]])
        anchors = gallery.as_enrolled.centres.take(rows)
        squares = self._model.paired_squares(readings, anchors) ** gallery.shapes[rows]
        squares = self._model.with_scatter(squares, np.array([track.averaged for track in tracks], float))
        scores = shape_scores(self._model, squares, anchors, readings.carriers) + [each.first_miss for each in tracks]
        for track in compress(tracks, scores > gallery.threshold):
            self._owners.disown(track)

    def _receiver_moved(self, track: Track) -> bool:
        """If this track's vote settles that, it becomes its emitter's."""
        gallery, reading, span = self._gallery, self._reading(track), RECEIVER_PPM * self._model.ppm
        offsets = gallery.centres.offsets(reading.carriers)
        rows = np.flatnonzero((gallery.spreads < np.abs(offsets)) & (np.abs(offsets) < span))
        shapes = score_of(self._model.squares(reading, gallery.centres.take(rows))[1:, 0])
        votes = [
            Vote(
                track,
                gallery.ids[row],
                *(self._rate_hz * np.array([offsets[row], gallery.spreads[row], 2 * span])).tolist(),
            )
            for row in rows[shapes <= gallery.threshold].tolist()
        ]
        if not votes or not (agreeing := self._air.receivers.vote(track.source, votes)):
            return False
        for vote in agreeing:
            vote.track.withdrawn = vote.track is not track
        emitter = next(vote.emitter for vote in agreeing if vote.track is track)
        self._table.centroids[track.row, CARRIER] = gallery.centroids[gallery.rows[emitter], CARRIER]
        self._owners.adopt(track, emitter)
        return True

    def _joined_on_a_grid(self, track: Track) -> Track:
        """Join the tracks of one shape whose carriers lie on a grid, as a hopper's do."""
        table = self._table
        shapes = score_of(self._model.squares(self._reading(track), table.centres())[1:, 0])
        alike = [table.tracks[row] for row in np.flatnonzero(shapes <= self._gallery.threshold).tolist()]
        alike = [track, *(other for other in alike if not other.template and other is not track)][:MAX_CHANNELS]
        hop, on_grid = grid_of(table.centroids[[other.row for other in alike], CARRIER], self._model.ppm)
        if not on_grid[0]:
            return track
        channels = [other for other, on in zip(alike, on_grid, strict=True) if on]
        first, *rest = sorted(channels, key=lambda other: (not other.established, other.began))
        table.set_hop(first, hop)
        for other in rest:
            self._owners.merge(other, first)
        return first

    def _rivals(self, track: Track) -> list[Rival]:
        """The emitters and the established groups that are near enough to matter."""
        gallery, table, reading = self._gallery, self._table, self._reading(track)
        near = [table.tracks[row] for row in closest(self._model, reading, table.centres())]
        rows = {
            *closest(self._model, reading, gallery.centres),
            *(gallery.rows[t.template] for t in near if t.template),
        }
        groups = [other for other in near if other.established and not other.template and other is not track]
        emitters = [Rival(row, self._owners.by_template.get(gallery.ids[row])) for row in sorted(rows)]
        return [*emitters, *(Rival(-1, other) for other in groups)]

    def _appraise(self, track: Track) -> Track:
        gallery, air, owners = self._gallery, self._air, self._owners
        self._waiting.pop(track, None)
        match appraise(track, self._table, gallery, self._rivals(track), air.heard, air.clock.now_s):
            case Appraisal("waiting", Rival(_, other)) if other:
                self._waiting[track] = other
            case Appraisal("part", Rival(_, other)) if other and not track.weak:
                return owners.merge(track, other)
            case Appraisal("continues", Rival(-1, other)) if other:
                self._table.move_to(other, track)
                return owners.merge(track, other)
            case Appraisal("continues", Rival(row, _)) if not track.weak:
                if gallery.judge(self._table.centroids[track.row, None]).rival[0] < 0:
                    owners.adopt(track, gallery.ids[row], self._carrier_miss(track, row))
            case Appraisal("jumped", Rival(row, _)) if track.vouched.emitter_id == gallery.emitter_ids[
                row
            ] and not self.is_out_of_reach(track):
                owners.adopt(track, gallery.ids[row])
            case Appraisal("jumped", Rival(row, _)):
                owners.establish(track, "changed", gallery.emitter_ids[row])
            case Appraisal("stranger", Rival(row, other)):
                owners.establish(stranger := self._further(track, other, row), "alerting")
                if stranger.group and other and row >= 0:
                    stranger.group.beside = gallery.ids[row]
        return track

    def is_out_of_reach(self, track: Track) -> bool:
        """Whether its carrier is further from the owner of the id that it claims than temperature can explain."""
        emitter_id, ppm = track.vouched
        rows = [row for row, key in enumerate(self._gallery.emitter_ids) if key == emitter_id] if emitter_id else []
        templates = self._gallery.centres.take(rows)
        jumps = np.abs(templates.offsets(self._reading(track).carriers)) - TAIL * templates.spreads
        return bool(rows) and bool(jumps.min() > min(ppm, TEMPERATURE_PPM) * self._model.ppm)

    def _carrier_miss(self, track: Track, row: int) -> float:
        """From where the emitter was last followed to, or from where it was enrolled."""
        places = (gallery.centres.take([row]) for gallery in (self._gallery, self._gallery.as_enrolled))
        return min(score_of(self._model.paired_squares(self._reading(track), place)[:1]).item() for place in places)

    def _further(self, track: Track, other: Track | None, row: int) -> Track:
        """Of two tracks beside one emitter's template, the nearer is the emitter's, whichever was heard first."""
        if not other or not other.template or track.weak:
            return track
        readings = self._model.read(self._table.centroids[[track.row, other.row]])
        new, old = score_of(self._gallery.as_enrolled.squares(readings)[1:, :, row])
        new, old = new + (miss := self._carrier_miss(track, row)), old + other.first_miss
        if new >= min(old, self._gallery.threshold):
            return track
        self._owners.disown(other)
        other.features.append(self._table.centroids[other.row].astype(np.float32))
        self._owners.adopt(track, self._gallery.ids[row], miss)
        return other
