"""Every burst joins a track, and a live decision draws on its track."""

from collections.abc import Sequence

import numpy as np

from ...signals.arrays import Float32Array, FloatArray, IntArray
from ...signals.detection.burst import Burst
from ...signals.hopping import STEADY_PPM
from ..decisions import AMBIGUOUS, FAINT_DB, TOO_WEAK, LiveDecision
from ..scoring.gallery import Gallery, Verdicts
from ..scoring.model import CARRIER, COVERAGE, MAX_SCALE, SESSION_PPM, Readings, score_of
from ..scoring.templates import Template
from .air import Air
from .descriptions import most_alike
from .drift import followed
from .group import Group
from .inquiry import Inquiry
from .ownership import Ownership
from .receptions import Reception
from .tracks import MEMORY, SETTLED, Track

AT_ONCE = 128  # bursts, at most, that are compared with the tracks as they stood before


class Tracker:
    """The tracks of one model. A group is a track that has unknown bursts."""

    def __init__(
        self, gallery: Gallery, air: Air, groups: Sequence[Group] = (), model: str = "", rate_hz: float = 0
    ) -> None:
        self._air, self._key, self._rate_hz, self._turn = air, model, rate_hz or 1.0, 0
        self._gallery, self._model = gallery, gallery.model
        self._owners = Ownership(gallery.model, air, model)
        self._table, self.groups = self._owners.table, self._owners.groups
        self._inquiry = Inquiry(gallery, air, self._owners, self._rate_hz)
        air.receivers.known[model] = len(set(gallery.emitter_ids))
        for group in groups:
            self.add(group)

    def add(self, group: Group) -> None:
        """A group that was stored."""
        template = self._gallery.template_of(np.array(group.features)[-MEMORY:])
        track = self._table.add(template.centroid, template.scales, template.spread, template.hop, template.bursts)
        track.features, track.bursts = group.features, len(group.features)
        self._owners.give_group(track, group)

    def remove(self, group: Group) -> None:
        self._owners.drop(self._owners.by_group[group.id])

    def observe(self, gallery: Gallery, receptions: Sequence[Reception]) -> None:
        """Track bursts that have features, and settle their decisions."""
        self._use(gallery)
        done = 0
        while done < len(receptions):
            # While tracks are few, each gets many of the bursts, and moves with them.
            done += self._observe(receptions[done : done + min(MEMORY + len(self._owners.by_template), AT_ONCE)])
            self._inquiry.review()

    def review(self, gallery: Gallery) -> None:
        """Time has passed."""
        self._use(gallery)
        self._inquiry.review()

    def note_copy(self, features: Float32Array, decision: LiveDecision, group_id: int | None) -> bool:
        """Credit a group with another sensor's reception of one of its bursts, if that is like the group.

        Packets can look alike, and a busy stranger at one site must not hide a rare one at another.
        """
        if not (track := self._owners.by_group.get(group_id or 0)):
            return False
        reading, centre = (
            self._model.read(self._corrected(features[None], [decision])),
            self._table.centres([track.row]),
        )
        centre = centre._replace(spreads=self._model.spread_of(centre.spreads))  # the two receivers' crystals differ
        if score_of(self._model.squares(reading, centre)).item() > 2 * self._gallery.threshold:
            return False
        decision.group = (group := self._owners.group_of(track)).id
        group.note_source(decision.source)
        return True

    def drifted(self, gallery: Gallery) -> dict[str, Template]:
        """The new templates of the emitters that have moved."""
        self._use(gallery)
        settled = {gallery.rows[key]: t.row for key, t in self._owners.by_template.items() if t.bursts >= SETTLED}
        return followed(gallery, list(settled), self._table.centroids[list(settled.values())])

    def _use(self, gallery: Gallery) -> None:
        if gallery is not self._gallery:
            self._gallery, self._air.receivers.known[self._key] = gallery, len(set(gallery.emitter_ids))
            self._inquiry.use(gallery)

    def _corrected(self, features: Float32Array, decisions: Sequence[LiveDecision]) -> Float32Array:
        if errors_hz := self._air.receivers.errors_hz:
            features = features.copy()
            features[:, CARRIER] -= [errors_hz.get(decision.source, 0.0) / self._rate_hz for decision in decisions]
        return features

    def _observe(self, receptions: Sequence[Reception]) -> int:
        """Returns how many were tracked, which is fewer than all if a receiver turns out to have moved.

        A burst that fits a settled track, which agrees with its verdict, joins that. Any other is placed by itself.
        """
        air, decisions, shifts = self._air, [reception.decision for reception in receptions], self._air.receivers.shifts
        features = self._corrected(np.array([reception.features for reception in receptions]), decisions)
        readings, joined, done = self._model.read(features), dict[int, Track](), 0
        tracks = self._first_choices(readings, decisions)
        hard = [index for index, track in enumerate(tracks) if not self._agrees(track, decisions[index])]
        verdicts, places = self._gallery.judge(features[hard]), {index: place for place, index in enumerate(hard)}
        placed: dict[Track, None] = {}  # these have moved, or are new, since the first choices were made
        for reception, decision, track in zip(receptions, decisions, tracks, strict=True):
            self._turn += 1
            now_s = air.clock.note(decision.source, reception.burst)
            if track and done not in places and track.row >= 0 and self._agrees(track, decision):
                track.note(self._turn, now_s)
                joined[done], track.source, track.fits = track, decision.source, bool(track.template)
                if not track.template:
                    track.features.append(features[done].copy())
                    self._note_unknown(track, reception)
                elif air.receivers.in_doubt(decision.source):
                    self._confirm(decision.source, readings.carriers[done], track.template)
            elif not (decision.reason == TOO_WEAK and reception.burst.snr_db < FAINT_DB):
                row = features[done : done + 1]
                verdict = verdicts.of(places[done]) if done in places else self._gallery.judge(row)
                rows = np.array([each.row for each in (track, *placed) if each and each.row >= 0], int)
                placed[self._place(reception, row, readings.take([done]), verdict, rows, now_s)] = None
            air.products.note(decision.source, reception.burst, self.groups.get(decision.group or 0))
            done += 1
            if air.receivers.shifts != shifts:
                break
        if kept := [index for index, track in joined.items() if track.row >= 0]:
            self._table.learn(np.array([joined[index].row for index in kept]), features[kept], readings.take(kept))
            self._inquiry.check([track for track in dict.fromkeys(joined.values()) if track.row >= 0])
        return done

    def _first_choices(self, readings: Readings, decisions: Sequence[LiveDecision]) -> list[Track | None]:
        """A known burst is first tried on its emitter's track alone, unless another track has come near that."""
        threshold = self._gallery.threshold
        tracks = [self._owners.by_template.get(decision.emitter_id or "") for decision in decisions]
        tried = [index for index, track in enumerate(tracks) if track and track.bursts > track.contested_until]
        centres = self._table.centres([track.row for index in tried if (track := tracks[index])])
        fitting = score_of(self._model.paired_squares(readings.take(tried), centres)) <= threshold
        if rest := sorted(set(range(len(tracks))).difference(np.array(tried, int)[fitting].tolist())):
            others = readings.take(rest)
            for index, track in zip(
                rest, self._likeliest(others, self._table.within_reach(others, threshold))[0], strict=True
            ):
                tracks[index] = track
        return tracks

    def _agrees(self, track: Track | None, decision: LiveDecision) -> bool:
        if not track or track.bursts < SETTLED:
            return False
        if track.template:
            return self._emitter_of(track.template) == decision.emitter_id
        return bool(decision.decision == "unknown" and track.group and track.group.state not in ("pending", "changed"))

    def _emitter_of(self, template: str) -> str:
        return self._gallery.merged_into.get(template, template)

    def _likeliest(self, readings: Readings, rows: IntArray) -> tuple[list[Track | None], FloatArray]:
        """Of those rows' tracks that each burst fits, with its cost: the negative log posterior."""
        table, threshold, count = self._table, self._gallery.threshold, len(readings.carriers)
        if not len(rows):
            return [None] * count, np.full(count, np.inf)
        scores = score_of(self._model.squares(readings, centres := table.centres(rows)))
        costs = np.where(scores <= threshold, scores, np.inf)
        costs += centres.breadths() - np.log(np.minimum(table.counts[rows] / SETTLED, 1))
        best, least = rows[costs.argmin(axis=1)].tolist(), costs.min(axis=1)
        return [table.tracks[row] if cost < np.inf else None for row, cost in zip(best, least, strict=True)], least

    def _place(
        self,
        reception: Reception,
        features: Float32Array,
        reading: Readings,
        verdicts: Verdicts,
        rows: IntArray,
        now_s: float,
    ) -> Track:
        """One burst, which may join the track of one of the `rows`."""
        gallery, decision, owners = self._gallery, reception.decision, self._owners
        row, score, weak = int(verdicts.nearest[0]), float(verdicts.score[0]), bool(verdicts.weak[0])
        fits = score <= gallery.threshold and not weak
        named = gallery.ids[row] if fits and verdicts.rival[0] < 0 else None
        track = self._join(reception, features, reading, verdicts, rows, named)
        track.note(self._turn, now_s)
        track.fits, track.weak, track.source = fits, weak, decision.source
        track.vouched = self._air.claims.reach_of(decision.claimed_id, decision.decoded)
        if named and not track.established and named not in owners.by_template:
            owners.adopt(track, named, float(score_of(verdicts.squares[0, :1])))
        if not track.template:
            track.features.append(features[0].copy())
        track = self._inquiry.look_into(track)
        if track.template:
            self._table.leave_out(track, gallery.scales[gallery.rows[track.template]])
        beside = score <= 2 * gallery.threshold and len(track.turns) > 1 and owners.by_template.get(gallery.ids[row])
        if beside and beside is not track:
            beside.contested_until = beside.bursts + MEMORY

        if track.template and not weak and (decision.reason != AMBIGUOUS or not fits):
            self._confirm(decision.source, reading.carriers[0], named := track.template)
        elif (track.established or track.suspect) and not track.template:
            named, fits, weak = None, False, False
        if named:
            decision.nearest, decision.nearest_id = gallery.names[gallery.rows[named]], self._emitter_of(named)
            decision.settle("known")
        elif not (fits or weak):
            decision.settle("unknown")
            self._note_unknown(track, reception)
            reception.impostor = bool(decision.claimed_id and track.bursts > 1 and self._inquiry.is_out_of_reach(track))
        elif decision.decision != "undecided":  # it was decided without the receiver's error
            decision.settle("undecided", TOO_WEAK if weak else AMBIGUOUS)
        return track

    def _join(
        self,
        reception: Reception,
        features: Float32Array,
        reading: Readings,
        verdicts: Verdicts,
        rows: IntArray,
        named: str | None,
    ) -> Track:
        """The burst's track, which may be new. It is `named` if it fits one template, by itself."""
        model, gallery, row = self._model, self._gallery, int(verdicts.nearest[0])
        if verdicts.weak[0]:  # such a burst would fit a known emitter's track whoever sent it
            rows = self._table.within_reach(reading, gallery.threshold)
            rows = rows[[not self._table.tracks[each].template for each in rows.tolist()]]
        (track,), (cost,) = self._likeliest(reading, rows)
        if named and track and track.template != named and track.established:
            track = None if verdicts.score[0] + gallery.breadths[row] < cost else track
        scales = model.scales_at(verdicts.squares[0, 1:])
        if track := track or (scales.min() > MAX_SCALE and self._described_alike(reception.burst)):
            self._table.learn(np.array([track.row]), features, reading)
            return track
        self._owners.make_room()
        if named:
            template = gallery.template(row)
            steady = max(template.spread**2 - (SESSION_PPM * model.ppm) ** 2, 0) ** 0.5 + 2 * STEADY_PPM * model.ppm
            spread = max(min(steady, template.spread), COVERAGE * model.jitter)
            track = self._table.add(features[0], template.scales, spread, template.hop)
        else:
            track = self._table.add(features[0], scales, float(model.spread_of(model.jitter)))
        track.background = reception.background
        return track

    def _described_alike(self, burst: Burst) -> Track | None:
        """Of a signal so foreign that its features may fall anywhere, the detector's description says more."""
        near_hz, place = (
            float(self._model.spread_of(self._model.jitter)) * self._rate_hz,
            (burst.frequency_hz, burst.offset_hz),
        )
        group = most_alike((group for group in self.groups.values() if group.apart_hz(*place) < near_hz), burst)
        return self._owners.by_group[group.id] if group else None

    def _note_unknown(self, track: Track, reception: Reception) -> None:
        reception.decision.group = (group := self._owners.group_of(track)).id
        group.note(reception.decision, reception.burst.duration_s, reception.seen)

    def _confirm(self, source: str, carrier: float, template: str) -> None:
        if self._air.receivers.in_doubt(source):
            centre = self._gallery.centres.take([self._gallery.rows[template]])
            offset, spread = centre.offsets(np.array([carrier])).item(), centre.spreads.item()
            self._air.receivers.confirm(source, offset * self._rate_hz, spread * self._rate_hz)
