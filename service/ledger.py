"""What becomes of a live decision: history, groups, drift and events."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

from ..models.decisions import Record
from ..models.scoring.gallery import Gallery
from ..models.tracking.drift import Follower
from ..models.tracking.group import EVIDENCE, Group
from ..models.tracking.identities import Identities
from ..models.tracking.tracker import Tracker
from ..signals.arrays import Float32Array
from .heard import Example, Heard
from .outputs.events import Events
from .outputs.metrics import Metrics
from .store.database import Store, group_owner

EXAMPLES_PER_GROUP = 16

log = logging.getLogger(__name__)


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def group_summary(group: Group) -> dict[str, Any]:
    facts = group.facts()
    seen = {name: utc(facts[name]) for name in ("first_seen", "last_seen")}
    return {**facts, **seen, "alerting": group.state == "alerting"}


@dataclass(slots=True)
class Live:
    """A decided burst on its way into the ledger."""

    source: str
    record: Record
    features: Float32Array | None
    example: Example
    copy_of: Record | None = None  # another sensor's hearing of the same transmission, with the same verdict
    news: bool = True  # no earlier hearing was as telling


class Ledger:
    def __init__(self, store: Store, metrics: Metrics, events: Events) -> None:
        self._store, self._metrics, self._events = store, metrics, events
        self.tracker = Tracker(store.groups(), int(store.get("next_group") or 1))
        self.follower = Follower()
        self.identities = Identities()
        self.store_failing = False

    def record(self, source: str, heard: Heard, features: Float32Array, gallery: Gallery) -> None:
        """Take in one source's decided bursts. A full disk loses their history, but tracking and alerts carry on."""
        rows, batch = iter(features), heard.batch
        bursts = [
            Live(source, record, None if reason else next(rows), example)
            for record, reason, example in zip(batch.records, batch.windows.reasons, heard.examples, strict=True)
        ]
        self.number(bursts)
        self.enter(bursts, gallery)()

    def number(self, bursts: Sequence[Live]) -> None:
        for own, burst in enumerate(bursts, self._store.next_id):
            source = burst.source
            burst.record.update(id=own, source=source, sources=[source], transmission=own, group=None, mismatch=False)
        self._store.next_id += len(bursts)

    def enter(self, bursts: Sequence[Live], gallery: Gallery, *more: Callable[[], None]) -> Callable[[], bool]:
        """Track and announce numbered bursts. Returns what stores them, in one transaction with `more`, if it can."""
        records, started, clock = [burst.record for burst in bursts], time.perf_counter(), time.time()
        times: list[float] = [record["time"] for record in records]
        stamps, examples = {seconds: utc(seconds) for seconds in set(times)}, list[tuple[Group, Example]]()
        for burst, record, seconds in zip(bursts, records, times, strict=True):
            record["time"] = stamps[seconds]
            record.pop("began", None)
            if group := self._track(gallery, burst, min(seconds, clock)):  # a sensor's clock may be ahead
                examples.append((group, burst.example))
        texts = [orjson.dumps(record) for record in records]
        news = (text for text, burst in zip(texts, bursts, strict=True) if burst.news or burst.record["mismatch"])
        self._events.publish("decision", news)
        self._metrics.count_decisions(records)

        def save() -> bool:
            try:
                with self._store.transaction():
                    self._store.add_decisions(records, times, texts)
                    self._save_examples(examples)
                    self.save_groups()
                    for step in more:
                        step()
                self.store_failing = False
            except sqlite3.Error as error:
                self.note_failure(error)
            self._metrics.stage("store").observe(time.perf_counter() - started)
            self._metrics.stage("burst_to_decision").observe(time.time() - times[0])
            return not self.store_failing

        return save

    def announce(self, group: Group) -> None:
        if group.state == "alerting" and group.id in self.tracker.groups:
            log.warning("a stranger has appeared: unknown group %d, modulation %r", group.id, group.modulation)
            self._events.publish("alert", [orjson.dumps(group_summary(group))])

    def forget_features(self) -> None:
        """Drop what was measured with the last model."""
        self.identities = Identities()
        for own in self.follower.activity.values():
            own.total, own.gathered = 0.0, 0

    def note_failure(self, error: sqlite3.Error) -> None:
        if not self.store_failing:
            log.error("the database cannot be written: %s", error)
        self.store_failing = True

    def _track(self, gallery: Gallery, burst: Live, now: float) -> Group | None:
        record, features = burst.record, burst.features
        if features is None or record["decision"] == "undecided":
            return None
        if record["claimed_id"]:
            self._check_identity(gallery, features, record, now)
        elif record["decision"] == "known":
            if not burst.copy_of:
                self.tracker.accept(record["emitter"])
                self.follower.observe(record["emitter"], features, now)
        elif not (burst.copy_of and self.tracker.note_copy(gallery, features, record, burst.copy_of["group"])):
            group = self.tracker.observe(gallery, features, record, now)
            record["group"] = group.id
            return group
        return None

    def _check_identity(self, gallery: Gallery, features: Float32Array, record: Record, now: float) -> None:
        mismatch = self.identities.observe(gallery, record["claimed_id"], features, now)
        if mismatch is None:
            record.update(decision="undecided", emitter=None, reason="its id is still being enrolled")
        else:
            emitter = None if mismatch else record["claimed_id"]
            record.update(decision="unknown" if mismatch else "known", emitter=emitter, mismatch=mismatch)
            record["nearest"] = record["claimed_id"]
            self._metrics.mismatches.inc(mismatch)

    def _save_examples(self, examples: Sequence[tuple[Group, Example]]) -> None:
        for group, example in examples:
            # Once a group has its set, one burst in many refreshes it.
            if group.bursts <= 2 * EXAMPLES_PER_GROUP or group.state == "pending" or group.bursts % 16 == 0:
                most = EVIDENCE if group.state == "pending" else EXAMPLES_PER_GROUP
                self._store.add_example(group_owner(group.id), example, most, group.state != "pending")

    def save_groups(self) -> None:
        """Call inside a transaction."""
        tracker = self.tracker
        merged, tracker.merged, changed, tracker.changed = tracker.merged, [], tracker.changed, set()
        for old_id, new_id in merged:
            self._store.merge_group(old_id, new_id)
        for group_id in changed:
            if group := tracker.groups.get(group_id):
                self._store.save_group(group)
            else:
                self._store.delete_group(group_id)
        if changed:
            self._store.put("next_group", b"%d" % tracker.next_id)
