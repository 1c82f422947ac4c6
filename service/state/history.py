"""What becomes of a live decision: it is numbered, tracked, announced and stored."""

import heapq
import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from msgspec import json

from ...models.decisions import LiveDecision
from ...models.scoring.templates import Template
from ...models.tracking.air import Air
from ...models.tracking.receptions import Reception
from ..outputs.events import Events
from ..outputs.metrics import Metrics
from ..pipeline import Pipeline
from ..runtime.errors import StoreError
from ..store.database import Store
from ..store.decisions import RECORD
from .activity import Activities
from .baseline import Baseline
from .claimed_ids import ClaimedIds
from .enrolment import Enrolment
from .groups import Groups
from .keeper import Keeper

SHIFT_S = 600.0  # a receiver counts as shifted for this long after its error has been found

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
        ids: ClaimedIds,
        baseline: Baseline,
        air: Air,
        keeper: Keeper,
        metrics: Metrics,
        events: Events,
    ) -> None:
        self._store, self._enrolment, self._groups, self._activities = store, enrolment, groups, activities
        self._ids, self._air, self._metrics, self._events = ids, air, metrics, events
        self._keeper = keeper
        self._next_id = store.decisions.last_id() + 1
        self._shifts, self._shifted_at, self._baseline = 0, -SHIFT_S, baseline
        self.store_failing = False

    def number(self, receptions: Sequence[Reception]) -> None:
        for key, reception in enumerate(receptions, self._next_id):
            reception.decision.id = reception.decision.transmission = key
        self._next_id += len(receptions)

    def enter(
        self, receptions: Sequence[Reception], pipeline: Pipeline, *more: Callable[[], None]
    ) -> Callable[[], bool]:
        """Track and announce what is numbered. Returns what stores it, in one transaction with `more`, if it can."""
        started, clock, uptime = time.perf_counter(), time.time(), self._activities.uptime()
        decisions, times = [each.decision for each in receptions], [each.burst.found_at for each in receptions]
        stamps = {seconds: utc(seconds) for seconds in set(times)}
        for reception, decision, seconds in zip(receptions, decisions, times, strict=True):
            decision.time, reception.seen = stamps[seconds], min(seconds, clock)
        self._track(receptions, pipeline, uptime)
        for decision in decisions:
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
                for step in (*steps, self._groups.save, self._activities.save, self._ids.save):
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

    def drifted(self, pipeline: Pipeline) -> dict[str, dict[str, Template]]:
        self._air.clock.advance(time.monotonic())
        return self._groups.drifted(pipeline.galleries)

    def receiver_shifted(self) -> bool:
        return self._activities.uptime() - self._shifted_at < SHIFT_S

    def _relabel(self, decision: LiveDecision) -> LiveDecision:
        if (known := self._enrolment.known.get(decision.nearest_id or "")) and known.name:
            decision.nearest, decision.emitter = known.name, decision.emitter and known.name
            decision.nearest_id, decision.emitter_id = known.id, decision.emitter_id and known.id
        return decision

    def _track(self, receptions: Sequence[Reception], pipeline: Pipeline, uptime: float) -> None:
        self._air.clock.advance(time.monotonic())
        tracked, in_baseline = [], self._baseline.left_s() > 0
        for reception in receptions:
            decision = reception.decision
            if decision.claimed_id and pipeline.kinds[reception.model].profile.reads_ids:
                self._ids.check_address(pipeline.galleries[reception.model], reception, uptime)
            else:
                reception.background = in_baseline and self._baseline.covers(decision)
                tracked.append(reception)
        self._groups.track(pipeline.galleries, tracked)
        self._keeper.offer(tracked)
        for reception in tracked:
            if (decision := reception.decision).emitter_id and not reception.copy_of:
                self._activities.note(decision.emitter_id, reception.seen, uptime)
            if decision.claimed_id and "id" in (decision.decoded or ()) and not reception.copy_of:
                self._ids.check_decoded(reception, self._groups.get(decision.group or 0), uptime)
        self._metrics.mismatches.inc(sum(reception.decision.mismatch for reception in receptions))
        self._ids.announce()
        if self._shifts != self._air.receivers.shifts:
            self._shifts, self._shifted_at = self._air.receivers.shifts, uptime
            errors_hz = {source: round(error) for source, error in self._air.receivers.errors_hz.items()}
            log.warning("the receivers are now taken to be off by, in Hz: %s", errors_hz)
