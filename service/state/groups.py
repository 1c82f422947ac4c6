"""The groups of unknown bursts, with their examples."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ...models.decisions import LiveDecision
from ...models.scoring.gallery import Gallery
from ...models.scoring.model import CARRIER
from ...models.scoring.templates import Template
from ...models.tracking.air import Air
from ...models.tracking.descriptions import ALERTING_BURSTS, most_alike
from ...models.tracking.group import KEPT_FEATURES, MAX_ESTABLISHED, MAX_PENDING, Group, State
from ...models.tracking.receptions import Reception
from ...models.tracking.tracker import Tracker
from ...models.tracking.tracks import SETTLED
from ...signals.detection.burst import Burst
from ..pipeline import Pipeline
from ..runtime.errors import ConflictError, NotFoundError
from ..store.database import Store
from ..store.examples import of_group

EXAMPLES = 16  # of an established group
REFRESH = 16  # once it has them, one burst in so many replaces the oldest
MAX_UNSAVED_EXAMPLES = 64


class Groups:
    """A group whose bursts the running model cannot measure is followed by its description, and keeps what features it
    has for a model that can.
    """

    def __init__(self, store: Store, air: Air) -> None:
        self._store, self._air, self._changed = store, air, air.changed
        self._trackers: dict[str, Tracker] = {}  # by the key of each running kind
        enrolled = {emitter.group for emitter in store.state.emitters().values()}
        self._unmeasured = {group.id: group for group in store.state.groups() if group.id not in enrolled}
        self._recognised: dict[int, Group] = {}  # these gather no more bursts, so only a new gallery can revive them
        self._unsaved_examples: list[tuple[int, Burst]] = []

    def _tables(self) -> list[dict[int, Group]]:
        return [self._unmeasured, self._recognised, *(tracker.groups for tracker in self._trackers.values())]

    def all(self) -> list[Group]:
        return [group for table in self._tables() for group in table.values()]

    def get(self, group_id: int) -> Group | None:
        return next((table[group_id] for table in self._tables() if group_id in table), None)

    def find(self, group_id: int) -> Group:
        if not (group := self.get(group_id)):
            raise NotFoundError("there is no such group")
        return group

    def is_active(self, group: Group) -> bool:
        return group.id not in self._unmeasured

    def examples(self, group: Group, most: int = -1) -> list[Burst]:
        return self._store.examples.latest(of_group(group.id), most)

    def track(self, galleries: Mapping[str, Gallery], receptions: Sequence[Reception]) -> None:
        """Settle the decisions. Another sensor's copy of a burst goes where the first reception went, if it can."""
        self._track(galleries, [each for each in receptions if not each.copy_of])
        self._track(galleries, [each for each in receptions if each.copy_of and not self._follows(each, each.copy_of)])
        self._unsaved_examples += [(each.decision.group, each.burst) for each in receptions if each.decision.group]

    def _track(self, galleries: Mapping[str, Gallery], receptions: Sequence[Reception]) -> None:
        for (model, measured), run in groupby(receptions, lambda each: (each.model, each.features is not None)):
            if measured:
                self._trackers[model].observe(galleries[model], list(run))
                continue
            for reception in run:
                if reception.decision.decision == "unknown":
                    self._note_unmeasured(reception)
                decision = reception.decision
                self._air.products.note(decision.source, reception.burst, self._unmeasured.get(decision.group or 0))

    def _follows(self, reception: Reception, first: LiveDecision) -> bool:
        decision, features = reception.decision, reception.features
        if first.emitter_id and first.emitter_id == decision.nearest_id:
            decision.settle("known")
        elif features is not None and self._trackers[reception.model].note_copy(features, decision, first.group):
            decision.settle("unknown")
        else:
            return decision.decision != "unknown"
        return True

    def _note_unmeasured(self, reception: Reception) -> None:
        groups = self._unmeasured
        if not (group := most_alike(groups.values(), reception.burst)):
            if len(pending := [other for other in groups.values() if other.state == "pending"]) >= MAX_PENDING:
                self.note_changed(groups.pop(min(pending, key=lambda other: (other.bursts, other.last_seen)).id))
            group = self._air.new_group()
            groups[group.id], group.background = group, reception.background
        if reception.copy_of and reception.copy_of.group == group.id:
            group.note_source(reception.decision.source)
        else:
            group.note(reception.decision, reception.burst.duration_s, reception.seen)
        due = group.state == "pending" and (group.lasting or group.bursts >= ALERTING_BURSTS)
        if due and sum(other.state != "pending" for other in groups.values()) < MAX_ESTABLISHED:
            self._air.establish(group, "alerting")
        reception.decision.group = group.id
        self.note_changed(group)

    def drifted(self, galleries: Mapping[str, Gallery]) -> dict[str, dict[str, Template]]:
        """Let time pass for the tracks, and return the templates that have moved, by kind."""
        for model, tracker in self._trackers.items():
            tracker.review(galleries[model])
        moved = {model: tracker.drifted(galleries[model]) for model, tracker in self._trackers.items()}
        return {model: templates for model, templates in moved.items() if templates}

    def note_changed(self, group: Group) -> None:
        self._changed.add(group.id)

    def save(self) -> None:
        """Call inside a transaction, after the decisions have been added."""
        store = self._store
        self._save_examples()
        for old_id, new_id in self._air.merged:
            store.decisions.move_to_group(old_id, new_id)
        for group_id in self._changed:
            if group := self.get(group_id):
                store.state.save_group(group)
            else:
                self._delete(group_id)
        if self._changed:
            store.state.save_numbers(next_group=self._air.next_id)
        store.after_commit(self._air.merged.clear, self._changed.clear, self._unsaved_examples.clear)

    def shed_examples(self) -> None:
        """While nothing can be saved, hold only the latest."""
        del self._unsaved_examples[:-MAX_UNSAVED_EXAMPLES]

    def _save_examples(self) -> None:
        by_group: dict[int, list[Burst]] = {}
        for group_id, burst in self._unsaved_examples:
            by_group.setdefault(group_id, []).append(burst)
        for group_id, bursts in by_group.items():
            if group := self.get(group_id):
                owner, established = of_group(group_id), group.state != "pending"
                most = EXAMPLES if established else SETTLED
                refreshing = group.bursts // REFRESH - (group.bursts - len(bursts)) // REFRESH
                wanted = min(most, max(most - self._store.examples.count(owner), refreshing) if established else most)
                for burst in bursts[-wanted:] if wanted else ():
                    self._store.examples.add(owner, burst, most, vital=established)

    def _delete(self, group_id: int) -> None:
        self._store.state.delete_group(group_id)
        self._store.examples.delete(of_group(group_id))

    def set_state(self, group: Group, state: State) -> None:
        """Call inside a transaction."""
        self._store.state.save_group(replace(group, state=state))
        self._store.after_commit(lambda: setattr(group, "state", state))

    def review(self, galleries: Mapping[str, Gallery]) -> None:
        """End the alerts of the groups that a gallery recognises, and revive those that it no longer does."""
        for group in self.all():
            if group.state not in ("alerting", "changed", "recognised") or not (
                self.is_active(group) and group.features
            ):
                continue
            gallery, tracker = galleries[group.model], self._trackers[group.model]
            nearest, scores, weak, *_ = gallery.judge(np.array(group.features)[-SETTLED:])
            others = np.array([key != group.beside for key in [*gallery.ids, ""]])[nearest]
            recognised = np.mean((scores <= gallery.threshold) & ~weak & others) > 0.5
            if recognised == (group.state == "recognised"):
                continue
            if recognised:
                tracker.remove(group)
                self._recognised[group.id] = group
            else:
                tracker.add(self._recognised.pop(group.id))
            group.state = "recognised" if recognised else "alerting"
            group.nearest_id = [*gallery.emitter_ids, None][nearest[scores.argmin()]]
            self.note_changed(group)
        self._air.claims.keep_only({key for gallery in galleries.values() for key in gallery.emitter_ids})

    def require_active(self, group: Group) -> None:
        if not self.is_active(group):
            raise ConflictError(
                "the running model cannot fingerprint this group's bursts; dismiss it, or serve a bundle for its kind"
            )

    def hand_over(self, group: Group, owner: str) -> None:
        """End a group, and leave its examples to an emitter. Call inside a transaction."""
        self.save()
        self._store.examples.move(of_group(group.id), owner)
        self._store.state.save_group(group)

        def ended() -> None:
            if not self._recognised.pop(group.id, None):
                self._trackers[group.model].remove(group)
                self._changed.discard(group.id)

        self._store.after_commit(ended)

    def take_back(self, group_id: int, owner: str) -> None:
        """Undo `hand_over`, inside a transaction. The group is tracked again after the next `prepare`."""
        self._store.examples.move(owner, of_group(group_id))
        (group,) = self._store.state.groups(group_id)
        self._store.after_commit(lambda: self._unmeasured.update({group_id: group}))

    async def prepare(self, pipeline: Pipeline) -> Callable[[], None]:
        """Measure the groups for another model. Returns the step that moves to it, inside a transaction, at once."""
        kinds = pipeline.kinds
        measured: dict[int, dict[str, Any]] = {}  # the fields that change, by group
        tried: set[int] = set()
        # Groups keep appearing while the new engine works, so go on until none is left behind.
        while left := [g for g in self.all() if g.model not in kinds and g.state != "pending" and g.id not in tried]:
            for group in left:
                tried.add(group.id)
                if found := await pipeline.features_of(self.examples(group)):
                    model, features = found
                    rate_hz = kinds[model].band.rate_hz
                    offset_hz = rate_hz and round(float(features[:, CARRIER].mean()) * rate_hz, 2)
                    kept = deque(features, KEPT_FEATURES)
                    measured[group.id] = {"model": model, "features": kept, "carrier_offset_hz": offset_hz}

        def move() -> None:
            self.save()
            for group in self.all():
                if group.id in measured:
                    self._store.state.save_group(replace(group, **measured[group.id]))
                elif group.model not in (*kinds, "") and group.state == "pending":
                    self._delete(group.id)
            self._store.after_commit(moved)

        def moved() -> None:
            for group in (groups := self.all()):
                vars(group).update(measured.get(group.id, {}))
            self._unmeasured = {
                g.id: g for g in groups if g.model not in kinds and (g.state != "pending" or not g.model)
            }
            self._recognised = {g.id: g for g in groups if g.model in kinds and g.state == "recognised"}
            self._air.receivers.known.clear()
            self._trackers = {}
            for model, kind in kinds.items():
                tracked = [group for group in groups if group.model == model and group.state != "recognised"]
                gallery, rate_hz = pipeline.galleries[model], kind.band.rate_hz or 0
                self._trackers[model] = Tracker(gallery, self._air, tracked, model, rate_hz)

        return move
