"""Every burst joins a track, and a live decision draws on its track."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...signals.arrays import Float32Array, FloatArray
from ...signals.detection.burst import Burst
from ...signals.hopping import MAX_CHANNELS, STEADY_PPM, grid_of
from ..decisions import AMBIGUOUS, FAINT_DB, TOO_WEAK, LiveDecision
from ..scoring.gallery import Gallery, Verdicts
from ..scoring.model import CARRIER, COVERAGE, MAX_SCALE, SESSION_PPM, Readings, score_of
from ..scoring.templates import Template
from .air import Air
from .appraisal import Appraisal, Rival, appraise, shape_scores
from .descriptions import most_alike
from .drift import followed
from .group import MAX_ESTABLISHED, MAX_PENDING, Group, State
from .receivers import RECEIVER_PPM, Vote
from .receptions import Reception
from .tracks import MEMORY, Track, TrackTable

SETTLED = 8  # bursts, from which a track hardly moves with the next


class Tracker:
    """The tracks of one model. A group is a track that has unknown bursts."""

    def __init__(
        self, gallery: Gallery, air: Air, groups: Sequence[Group] = (), model: str = "", rate_hz: float = 0
    ) -> None:
        self._air, self._key, self._rate_hz = air, model, rate_hz or 1.0
        self._table = TrackTable(gallery.model)
        self.groups: dict[int, Group] = {}
        self._by_group: dict[int, Track] = {}
        self._by_template: dict[str, Track] = {}
        self._waiting: dict[Track, Track] = {}  # for another to be heard, or to stay silent
        self._turn = self._shifts = 0
        self._use(gallery)
        for group in groups:
            self.add(group)

    def add(self, group: Group) -> None:
        """A group that was stored."""
        template = self._gallery.template_of(np.array(group.features)[-MEMORY:])
        track = self._table.add(template.centroid, template.scales, template.spread, template.hop, template.bursts)
        track.group, track.features, track.bursts = group, group.features, len(group.features)
        self._by_group[group.id], self.groups[group.id] = track, group

    def remove(self, group: Group) -> None:
        self._drop(self._by_group[group.id])

    def observe(self, gallery: Gallery, receptions: Sequence[Reception]) -> None:
        """Track bursts that have features, and settle their decisions."""
        self._use(gallery)
        done = 0
        while done < len(receptions):
            done += self._observe(receptions[done : done + MEMORY])
            self.review(gallery)

    def review(self, gallery: Gallery) -> None:
        """Appraise again the tracks that wait for what has now happened."""
        self._use(gallery)
        if self._shifts != self._air.receivers.shifts:
            self._shifts = self._air.receivers.shifts
            for track in [track for track in self._table.tracks if track.withdrawn and not track.template]:
                self._drop(track)
        for track, other in list(self._waiting.items()):
            due = other.row < 0 or other.sends_beside(track) or other.gave_way_to(track, self._air.clock.now_s)
            if due and track in self._waiting:
                self._appraise(track)

    def note_copy(self, features: Float32Array, decision: LiveDecision, group_id: int | None) -> bool:
        """Credit a group with another sensor's reception of one of its bursts, if that is like the group.

        Packets can look alike, and a busy stranger at one site must not hide a rare one at another.
        """
        if not (track := self._by_group.get(group_id or 0)) or not track.group:
            return False
        model, centre = self._gallery.model, self._table.centres().take([track.row])
        centre = centre._replace(spreads=model.spread_of(centre.spreads))  # the two receivers' crystals differ
        if (
            score_of(model.squares(model.read(self._corrected(features[None], [decision])), centre)).item()
            > 2 * self._gallery.threshold
        ):
            return False
        decision.group = track.group.id
        track.group.note_source(decision.source)
        self._air.changed.add(track.group.id)
        return True

    def drifted(self, gallery: Gallery) -> dict[str, Template]:
        """The new templates of the emitters that have moved."""
        self._use(gallery)
        tracks = {self._rows[key]: track.row for key, track in self._by_template.items() if track.bursts >= SETTLED}
        return followed(gallery, list(tracks), self._table.centroids[list(tracks.values())])

    def _use(self, gallery: Gallery) -> None:
        if gallery is getattr(self, "_gallery", None):
            return
        self._gallery, self._rows = gallery, {key: row for row, key in enumerate(gallery.ids)}
        self._air.receivers.known[self._key] = len(set(gallery.emitter_ids))
        for key in self._by_template.keys() - self._rows.keys():
            self._drop(self._by_template[key])

    def _corrected(self, features: Float32Array, decisions: Sequence[LiveDecision]) -> Float32Array:
        if errors_hz := self._air.receivers.errors_hz:
            features = features.copy()
            features[:, CARRIER] -= [errors_hz.get(decision.source, 0.0) / self._rate_hz for decision in decisions]
        return features

    def _observe(self, receptions: Sequence[Reception]) -> int:
        """Returns how many were tracked, which is fewer than all if a receiver turns out to have moved.

        A burst that fits its own emitter's settled track joins it at once. Any other is placed by itself.
        """
        gallery, table, air = self._gallery, self._table, self._air
        decisions, shifts = [reception.decision for reception in receptions], air.receivers.shifts
        features = self._corrected(np.array([reception.features for reception in receptions]), decisions)
        readings, joined = gallery.model.read(features), {}
        tracks, _ = self._nearest_tracks(readings, np.zeros(len(features), bool))
        for index, (reception, decision, track) in enumerate(zip(receptions, decisions, tracks, strict=True)):
            self._turn += 1
            now_s = air.clock.note(decision.source, reception.burst)
            usual = track and track.template and track.bursts >= SETTLED and track.bursts % MEMORY and track.row >= 0
            if track and usual and decision.emitter_id == gallery.emitter_ids[self._rows[track.template or ""]]:
                track.note(self._turn, now_s)
                joined[index] = track
                if air.receivers.in_doubt(decision.source):
                    self._confirm(decision.source, readings.carriers[index], track)
            elif not (decision.reason == TOO_WEAK and reception.burst.snr_db < FAINT_DB):
                self._place(reception, features[index : index + 1], readings.take([index]), now_s)
            air.products.note(decision.source, reception.burst, self.groups.get(decision.group or 0))
            if air.receivers.shifts != shifts:
                receptions = receptions[: index + 1]
                break
        if kept := [index for index, track in joined.items() if track.row >= 0]:
            table.learn(np.array([joined[index].row for index in kept]), features[kept], readings.take(kept))
        return len(receptions)

    def _nearest_tracks(self, readings: Readings, weak: np.ndarray) -> tuple[list[Track | None], FloatArray]:
        """The likeliest of the tracks that each burst fits, and its cost: the negative log posterior."""
        table, centres = self._table, self._table.centres()
        if not table.tracks:
            return [None] * len(weak), np.full(len(weak), np.inf)
        scores = score_of(self._gallery.model.squares(readings, centres))
        costs = scores + centres.breadths() - np.log(np.minimum(table.counts / SETTLED, 1))
        costs[scores > self._gallery.threshold] = np.inf
        if weak.any() and self._by_template:  # such a burst would fit a known emitter's track whoever sent it
            costs[np.flatnonzero(weak)[:, None], [track.row for track in self._by_template.values()]] = np.inf
        rows, least = costs.argmin(axis=1), costs.min(axis=1)
        return [table.tracks[row] if row >= 0 else None for row in np.where(least < np.inf, rows, -1).tolist()], least

    def _place(self, reception: Reception, features: Float32Array, reading: Readings, now_s: float) -> None:
        gallery, decision = self._gallery, reception.decision
        verdicts = gallery.judge(features)
        row, weak = int(verdicts.nearest[0]), bool(verdicts.weak[0])
        fits = bool(verdicts.score[0] <= gallery.threshold) and not weak
        named = gallery.ids[row] if fits and verdicts.rival[0] < 0 else None
        (track,), (cost,) = self._nearest_tracks(reading, verdicts.weak)
        if named and track and track.template != named and track.established:
            # The emitter that the burst fits by itself may be likelier than the track.
            track = None if verdicts.score[0] + gallery.centres.take([row]).breadths()[0] < cost else track
        if not track and gallery.model.scales_at(verdicts.squares[0, 1:]).min() > MAX_SCALE:
            track = self._described_alike(reception.burst)
        if track:
            self._table.learn(np.array([track.row]), features, reading)
        else:
            track = self._found(features[0], verdicts, fits)
            track.background = reception.background
        track.note(self._turn, now_s)
        track.weak, track.source = weak, decision.source
        track.claims.append(decision.claimed_id)
        if named and not track.established and named not in self._by_template:
            self._adopt(track, named)
        if track.template:
            self._check(track)
        if not track.template:
            track.features.append(features[0].copy())
            track = self._look_into(track, decision.source, fits)

        if track.template and not weak and (decision.reason != AMBIGUOUS or not fits):
            self._confirm(decision.source, reading.carriers[0], track)
            row, named = self._rows[track.template], track.template
        elif track.established and not track.template:
            named, fits, weak = None, False, False
        if named:
            decision.nearest, decision.nearest_id = gallery.names[row], gallery.emitter_ids[row]
            decision.settle("known")
        elif not (fits or weak):
            decision.settle("unknown")
            group = self._group_of(track)
            group.note(decision, reception.burst.duration_s, reception.seen)
            decision.group = group.id
        elif decision.decision != "undecided":  # it was decided without the receiver's error
            decision.settle("undecided", TOO_WEAK if weak else AMBIGUOUS)

    def _described_alike(self, burst: Burst) -> Track | None:
        """Of a signal so foreign that its features may fall anywhere, the detector's description says more."""
        near_hz = float(self._gallery.model.spread_of(self._gallery.model.jitter)) * self._rate_hz
        near = (
            group for group in self.groups.values() if group.apart_hz(burst.frequency_hz, burst.offset_hz) < near_hz
        )
        return self._by_group[group.id] if (group := most_alike(near, burst)) else None

    def _found(self, features: Float32Array, verdicts: Verdicts, fits: bool) -> Track:
        model, table = self._gallery.model, self._table
        if len(table.tracks) >= MAX_PENDING:
            pending = [track for track in table.tracks if not track.established]
            if len(pending) >= MAX_PENDING:
                # Each burst buys a track a longer stay, so a slow stranger can outlast a run of one-off outliers.
                self._drop(min(pending, key=lambda t: max(t.turns, default=0) + SETTLED * MAX_PENDING * len(t.turns)))
        if not fits:
            scales = model.scales_at(verdicts.squares[0, 1:])
            return table.add(features, scales, float(model.spread_of(model.jitter)))
        template = self._gallery.template(int(verdicts.nearest[0]))
        steady = max(template.spread**2 - (SESSION_PPM * model.ppm) ** 2, 0) ** 0.5 + 2 * STEADY_PPM * model.ppm
        return table.add(
            features, template.scales, max(min(steady, template.spread), COVERAGE * model.jitter), template.hop
        )

    def _adopt(self, track: Track, template: str) -> None:
        """Make it a known emitter's track, in place of any that the emitter had."""
        if old := self._by_template.get(template):
            track.pause_s = max(track.pause_s, old.pause_s)
            self._drop(old)
        self._end_group(track)
        track.template, track.first_carrier = template, float(self._table.centroids[track.row, CARRIER])
        track.features = type(track.features)(maxlen=track.features.maxlen)
        self._by_template[template] = track

    def _check(self, track: Track) -> None:
        """Disown a track that has gone further from its emitter, as enrolled, than temperature could take it."""
        gallery, row = self._gallery, self._rows[track.template or ""]
        reading, anchor = (
            gallery.model.read(self._table.centroids[track.row, None]),
            gallery.as_enrolled.centres.take([row]),
        )
        squares = gallery.model.squares(reading, anchor)[:, 0] ** gallery.shapes[row]
        if shape_scores(gallery.model, squares, anchor, reading.carriers)[0] > gallery.threshold:
            del self._by_template[track.template or ""]
            track.template = None

    def _confirm(self, source: str, carrier: float, track: Track) -> None:
        if self._air.receivers.in_doubt(source):
            centre = self._gallery.centres.take([self._rows[track.template or ""]])
            offset, spread = centre.offsets(np.array([carrier])).item(), centre.spreads.item()
            self._air.receivers.confirm(source, offset * self._rate_hz, spread * self._rate_hz)

    def _look_into(self, track: Track, source: str, fits: bool) -> Track:
        """Returns the track that this one is, or is a part of."""
        if track.established and track.group and track.group.state != "changed":
            return track
        if len(track.turns) == 1 and not fits and not track.weak:
            track = self._receiver_moved(track, source) or self._hopping(track)
        vouched = self._air.claims.owner_of(track.claims[-1]) if track.claims else None
        return self._appraise(track) if (len(track.turns) > 1 or vouched) and not track.template else track

    def _receiver_moved(self, track: Track, source: str) -> Track | None:
        gallery, model = self._gallery, self._gallery.model
        reading, span = model.read(self._table.centroids[track.row, None]), RECEIVER_PPM * model.ppm
        offsets, shapes = gallery.centres.offsets(reading.carriers), score_of(gallery.squares(reading)[1:, 0])
        rows = np.flatnonzero(
            (shapes <= gallery.threshold) & (np.abs(offsets) < span) & (np.abs(offsets) > gallery.spreads)
        )
        votes = [
            Vote(track, gallery.ids[row], *(self._rate_hz * x for x in (offsets[row], gallery.spreads[row], 2 * span)))
            for row in rows.tolist()
        ]
        if not votes or not (agreeing := self._air.receivers.vote(source, votes)):
            return None
        for vote in agreeing:
            vote.track.withdrawn = vote.track is not track
        own = next(vote for vote in agreeing if vote.track is track)
        self._table.centroids[track.row, CARRIER] = gallery.centroids[self._rows[own.emitter], CARRIER]
        self._adopt(track, own.emitter)
        return track

    def _hopping(self, track: Track) -> Track:
        """Join the tracks of one shape whose carriers lie on a grid."""
        table, model = self._table, self._gallery.model
        shapes = score_of(model.squares(model.read(table.centroids[track.row, None]), table.centres())[1:, 0])
        alike = [table.tracks[row] for row in np.flatnonzero(shapes <= self._gallery.threshold).tolist()]
        alike = [track, *(other for other in alike if not other.template and other is not track)][:MAX_CHANNELS]
        hop, on_grid = grid_of(table.centroids[[other.row for other in alike], CARRIER], model.ppm)
        if not on_grid[0]:
            return track
        first, *rest = sorted(
            (t for t, on in zip(alike, on_grid, strict=True) if on), key=lambda t: (not t.established, t.began)
        )
        table.set_hop(first, hop)
        for other in rest:
            self._merge(other, first)
        return first

    def _appraise(self, track: Track) -> Track:
        gallery, air = self._gallery, self._air
        rivals = [Rival(self._rows[key], other) for key, other in self._by_template.items()]
        rivals += [Rival(-1, other) for other in self._by_group.values() if other.established and other is not track]
        self._waiting.pop(track, None)
        vouched = air.claims.owner_of(track.claims[-1]) if len(set(track.claims)) == 1 else None
        match appraise(track, self._table, gallery, rivals, air.heard, air.clock.now_s):
            case Appraisal("waiting", Rival(_, other)) if other:
                self._waiting[track] = other
            case Appraisal("part", Rival(_, other)) if other and not track.weak:
                return self._merge(track, other)
            case Appraisal("continues" | "jumped", Rival(-1, other)) if other:
                self._table.move_to(other, track)
                return self._merge(track, other)
            case Appraisal("continues", Rival(row, _)) if not track.weak:
                if gallery.judge(self._table.centroids[track.row, None]).rival[0] < 0:
                    self._adopt(track, gallery.ids[row])
            case Appraisal("jumped", Rival(row, _)) if vouched == gallery.emitter_ids[row]:
                self._adopt(track, gallery.ids[row])
            case Appraisal("jumped", Rival(row, _)):
                self._establish(track, "changed", gallery.emitter_ids[row])
            case Appraisal("stranger", Rival(row, other)):
                self._establish(stranger := self._further(track, other, row), "alerting")
                if stranger.group and other and row >= 0:
                    stranger.group.beside = gallery.ids[row]
        return track

    def _further(self, track: Track, other: Track | None, row: int) -> Track:
        """Of two tracks beside one emitter's template, the nearer is the emitter's, whichever was heard first."""
        if not other or not other.template or track.weak:
            return track
        centroids = self._table.centroids[[track.row, other.row]]
        centroids[1, CARRIER] = other.first_carrier
        new, old = score_of(self._gallery.as_enrolled.squares(self._gallery.model.read(centroids)))[:, row]
        if new >= min(old, self._gallery.threshold):
            return track
        template, other.template = other.template, None
        del self._by_template[template]
        other.features.append(self._table.centroids[other.row].astype(np.float32))
        self._adopt(track, template)
        return other

    def _establish(self, track: Track, state: State, nearest_id: str | None = None) -> None:
        if not track.established:
            established = [other for other in self._by_group.values() if other.established]
            if len(established) >= MAX_ESTABLISHED:
                spent = [other for other in established if other.group and other.group.state != "alerting"]
                if not spent:
                    return
                self._drop(min(spent, key=lambda other: other.group.last_seen if other.group else 0))
        self._air.establish(self._group_of(track), state, nearest_id)

    def _group_of(self, track: Track) -> Group:
        if not track.group:
            track.group = replace(self._air.new_group(self._key), features=track.features, background=track.background)
            self._by_group[track.group.id], self.groups[track.group.id] = track, track.group
        self._air.changed.add(track.group.id)
        return track.group

    def _merge(self, track: Track, into: Track) -> Track:
        for turn in track.turns:
            if not into.turns or turn > into.turns[-1]:
                into.note(turn, track.last_s)
        if not into.template:
            into.features.extend(track.features)
            if track.group:
                self._air.merge(track.group, self._group_of(into))
        self._drop(track)
        return into

    def _end_group(self, track: Track) -> None:
        self._waiting.pop(track, None)
        if track.group:
            del self._by_group[track.group.id], self.groups[track.group.id]
            self._air.changed.add(track.group.id)
            track.group = None

    def _drop(self, track: Track) -> None:
        self._end_group(track)
        self._by_template.pop(track.template or "", None)
        self._table.remove(track)
