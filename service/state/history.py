"""What becomes of a live decision: it is numbered, tracked, announced and stored."""

import heapq
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from msgspec import json

from ...models.decisions import LiveDecision
from ...models.scoring.gallery import Gallery, Template
from ...models.tracking.drift import Follower
from ...models.tracking.identities import Identities
from ...models.tracking.receptions import Reception
from ...signals.arrays import Float32Array
from ..outputs.events import Events
from ..outputs.metrics import Metrics
from ..runtime.errors import StoreError
from ..store.database import Store
from ..store.decisions import RECORD
from .activity import Activities
from .baseline import Baseline
from .enrolment import Enrolment
from .groups import Groups

SHIFT_S = 600.0  # a receiver counts as shifted for this long after the last sign of it

log = logging.getLogger(__name__)


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class History:
    """Tracking and alerts go on while the database cannot be written, and what they change is saved once it can."""

    def __init__(
        self,
        store: Store,
        enrolment: Enrolment,
        groups: Groups,
        activities: Activities,
        metrics: Metrics,
        events: Events,
    ) -> None:
        self._store, self._enrolment, self._groups, self._activities = store, enrolment, groups, activities
        self._metrics, self._events = metrics, events
        self._next_id = store.decisions.last_id() + 1
        self.forget_features()
        self._shifted_at, self._baseline = -SHIFT_S, Baseline(store)
        self.store_failing = False

    def number(self, receptions: Sequence[Reception]) -> None:
        for key, reception in enumerate(receptions, self._next_id):
            reception.decision.id = reception.decision.transmission = key
        self._next_id += len(receptions)

    def enter(
        self, receptions: Sequence[Reception], galleries: Mapping[str, Gallery], *more: Callable[[], None]
    ) -> Callable[[], bool]:
        """Track and announce what is numbered. Returns what stores it, in one transaction with `more`, if it can."""
        started, clock, uptime = time.perf_counter(), time.time(), self._activities.uptime()
        decisions, times = [each.decision for each in receptions], [each.burst.found_at for each in receptions]
        stamps = {seconds: utc(seconds) for seconds in set(times)}
        for reception, decision, seconds in zip(receptions, decisions, times, strict=True):
            decision.time = stamps[seconds]
            if decision.decision != "undecided":
                self._track(galleries[reception.model], reception, min(seconds, clock), uptime)
            self._relabel(decision)  # it may have been decided before a rename
        texts = list(map(json.encode, decisions))
        news = (text for text, each in zip(texts, receptions, strict=True) if each.news or each.decision.mismatch)
        self._events.publish("decision", news)
        self._metrics.count_decisions(decisions)

        def save() -> bool:
            if saved := self.save(lambda: self._store.decisions.add(decisions, times, texts), *more):
                self.store_failing = False
            self._metrics.stage("store").observe(time.perf_counter() - started)
            self._metrics.stage("burst_to_decision").observe(max(0, time.time() - times[0]))
            return saved

        return save

    def save(self, *steps: Callable[[], None]) -> bool:
        """Run the steps and save what tracking has changed, in one transaction. Returns whether it committed."""
        try:
            with self._store.transaction():
                for step in (*steps, self._groups.save, self._activities.save):
                    step()
        except StoreError as error:
            self.note_failure(error)
            self._groups.shed_examples()
            return False
        return True

    def note_failure(self, error: StoreError) -> None:
        if not self.store_failing:
            log.error("the database cannot be written: %s", error)
        self.store_failing = True

    def page(
        self, limit: int, before: int | None, since: float | None, emitter: str | None, **equal: Any
    ) -> list[tuple[int, bytes]]:
        """Ids and JSON of decisions, newest first, with their emitters' present names."""
        filters = [equal]
        if emitter:
            emitter_ids, group_ids = self.parts_of(emitter)
            filters = [equal | {"emitter": key} for key in emitter_ids]
            filters += [equal | {"group": key} for key in group_ids if equal.get("group") in (None, key)]
        pages = [self._store.decisions.page(limit, before, since, **each) for each in filters]
        return [
            (key, text if key > self._enrolment.renamed_at else json.encode(self._relabel(RECORD.decode(text))))
            for key, text in islice(heapq.merge(*pages, reverse=True), limit)
        ]

    def parts_of(self, name: str) -> tuple[list[str], list[int]]:
        """The ids of the emitters and of the former groups under which one emitter's decisions are stored."""
        members = self._enrolment.members(emitter_id := self._enrolment.id_of(name))
        return [each.id for each in members] or [emitter_id], [each.group for each in members if each.group is not None]

    def forget_features(self) -> None:
        """Drop what was measured with the last model."""
        self._followers = defaultdict[str, Follower](Follower)  # by the key of their kind
        self._identities = defaultdict[str, Identities](Identities)

    def drifted(self, galleries: Mapping[str, Gallery]) -> dict[str, dict[str, Template]]:
        uptime = self._activities.uptime()
        moved = {model: follower.moved(galleries[model], uptime) for model, follower in self._followers.items()}
        return {model: templates for model, templates in moved.items() if templates}

    def baseline_left_s(self) -> float:
        return self._baseline.left_s(self._activities.uptime())

    def end_baseline(self) -> None:
        self._baseline.end()

    def receiver_shifted(self) -> bool:
        return self._activities.uptime() - self._shifted_at < SHIFT_S

    def enrolled_ids(self) -> list[str]:
        return [key for identities in self._identities.values() for key in identities.enrolled()]

    def mismatched_ids(self) -> list[str]:
        uptime = self._activities.uptime()
        return [key for identities in self._identities.values() for key in identities.mismatched(uptime)]

    def _relabel(self, decision: LiveDecision) -> LiveDecision:
        if (known := self._enrolment.known.get(decision.nearest_id or "")) and known.name:
            decision.nearest, decision.emitter = known.name, decision.emitter and known.name
            decision.nearest_id, decision.emitter_id = known.id, decision.emitter_id and known.id
        return decision

    def _track(self, gallery: Gallery, reception: Reception, seen: float, uptime: float) -> None:
        decision, features, first = reception.decision, reception.features, reception.copy_of
        if decision.claimed_id:
            if features is not None:
                self._check_identity(gallery, reception, decision.claimed_id, features, uptime)
        elif decision.emitter_id:
            if not first:
                row_id = decision.emitter_id
                if features is not None and row_id in gallery.merged_into.values():  # each template drifts by itself
                    row_id = gallery.ids[gallery.judge(features[None]).nearest[0]]
                self._groups.note_known(reception.model, row_id)
                self._activities.note(decision.emitter_id, seen, uptime)
                if features is not None:  # which it lacks if a replaced model decided it
                    self._followers[reception.model].observe(row_id, features, uptime)
        elif not self._groups.note_copy(gallery, reception):
            group = self._groups.note_unknown(gallery, reception, seen, self._baseline.covers(decision, uptime))
            self._shifted_at = uptime if group.state == "shifted" else self._shifted_at

    def _check_identity(
        self, gallery: Gallery, reception: Reception, claimed_id: str, features: Float32Array, uptime: float
    ) -> None:
        """An address that the gallery lacks serves as its sender's name and id."""
        decision, row = reception.decision, self._enrolment.rows_by_name[reception.model].get(claimed_id)
        mismatch = self._identities[reception.model].observe(gallery, claimed_id, features, uptime, row)
        decision.emitter = decision.emitter_id = None
        if mismatch is None:
            decision.decision, decision.reason = "undecided", "its id is still being enrolled"
            return
        decision.nearest, decision.nearest_id = claimed_id, claimed_id if row is None else gallery.emitter_ids[row]
        decision.decision, decision.mismatch = "unknown" if mismatch else "known", mismatch
        if not mismatch:
            decision.emitter, decision.emitter_id = decision.nearest, decision.nearest_id
        self._metrics.mismatches.inc(mismatch)
