"""What operators change about emitters and groups, and taking it back."""

import time
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...models.classifier import Measured, to_enrol
from ...models.scoring.gallery import new_id
from ...models.tracking.emitters import Emitter
from ...models.tracking.group import Group
from ...signals.arrays import Float32Array
from ..pipeline import Pipeline
from ..runtime.errors import ConflictError, NotFoundError
from ..store.database import Store
from ..store.edits import Action, Edit
from ..store.examples import of_emitter
from .enrolment import Enrolment
from .groups import Groups

EXAMPLES = 32  # of an enrolled emitter
# An emitter whose enrolment is undone keeps its id, as an exported bundle may still hold its template.
_NEVER_ENROLLED = {"name": "", "renamed": False, "enrolled": False, "removed": True, "group": None}


class Corrected(NamedTuple):
    edit: int
    emitter: Emitter  # as users know it, so never a merged one


class Corrections:
    """Each changes one emitter or one group, in one transaction with the record of the fields that it changed."""

    def __init__(self, store: Store, enrolment: Enrolment, groups: Groups) -> None:
        self._store, self._enrolment, self._groups = store, enrolment, groups

    def enrol_bursts(self, pipeline: Pipeline, name: str, add: bool, measured: Sequence[Measured]) -> Corrected:
        """The name goes to the dominant transmitter among the bursts."""
        emitter, known = self._new_emitter(name, add)
        kept, model, features = to_enrol(measured)
        bursts = [each.burst for each in compress(measured, kept)]
        count = f"{len(bursts)} burst{'s' * (len(bursts) != 1)}"
        description = f"Added {count} to {known.name}" if add else f"Enrolled {known.name} from {count}"
        with self._store.transaction():
            for burst in bursts[-EXAMPLES:]:
                self._store.examples.add(of_emitter(emitter.id), burst, EXAMPLES)
            self._enrol(pipeline, emitter, model, features)
            return Corrected(self._record_enrolment("add" if add else "enrol", description, emitter), known)

    def enrol_group(self, pipeline: Pipeline, name: str, merge: bool, group: Group) -> Corrected:
        self._groups.require_active(group)
        emitter, known = self._new_emitter(name, merge)
        emitter = replace(emitter, group=group.id)
        description = f"Merged group {group.id} into" if merge else f"Enrolled group {group.id} as"
        with self._store.transaction():
            self._groups.hand_over(group, of_emitter(emitter.id))
            self._enrol(pipeline, emitter, group.model, np.array(group.features))
            edit = self._record_enrolment("merge" if merge else "enrol", f"{description} {known.name}", emitter)
            return Corrected(edit, known)

    def _new_emitter(self, name: str, merged: bool) -> tuple[Emitter, Emitter]:
        """One for a new template, and the one that it answers as."""
        if merged:
            known = self._enrolment.find(name)
            return Emitter(id=new_id(), name="", enrolled=True, merged_into=known.id), known
        emitter = Emitter(id=new_id(), name=self._enrolment.require_free(name), enrolled=True)
        return emitter, emitter

    def _enrol(self, pipeline: Pipeline, emitter: Emitter, model: str, features: Float32Array) -> None:
        template = pipeline.galleries[model].fit_template(features)
        placed = emitter.placed(template, pipeline.kinds[model].band)
        self._enrolment.change(pipeline, [placed], {model: {emitter.id: template}})

    def _record_enrolment(self, action: Action, description: str, emitter: Emitter) -> int:
        return self._record(action, description, emitter.id, _NEVER_ENROLLED, {"enrolled": True})

    def merge(self, pipeline: Pipeline, emitter: Emitter, into: Emitter) -> Corrected:
        if emitter.id == into.id:
            raise ConflictError("an emitter cannot be merged into itself")
        description = f"Merged {emitter.name} into {into.name}"
        return Corrected(self._change(pipeline, "merge", description, emitter, merged_into=into.id).edit, into)

    def rename(self, pipeline: Pipeline, emitter: Emitter, name: str) -> Corrected:
        name = self._enrolment.require_free(name)
        return self._change(pipeline, "rename", f"Renamed {emitter.name} to {name}", emitter, name=name, renamed=True)

    def remove(self, pipeline: Pipeline, emitter: Emitter) -> Corrected:
        return self._change(pipeline, "remove", f"Removed {emitter.name}", emitter, removed=True)

    def restore(self, pipeline: Pipeline, emitter: Emitter) -> Corrected:
        self._enrolment.require_free(emitter.name)
        return self._change(pipeline, "restore", f"Restored {emitter.name}", emitter, removed=False)

    def _change(self, pipeline: Pipeline, action: Action, description: str, old: Emitter, **after: Any) -> Corrected:
        before = {field: getattr(old, field) for field in after}
        with self._store.transaction():
            self._enrolment.change(pipeline, [emitter := replace(old, **after)])
            return Corrected(self._record(action, description, old.id, before, after), emitter)

    def dismiss(self, group: Group) -> int:
        if group.state == "recognised":
            raise ConflictError("this group's bursts are now recognised, so it does not alert")
        before, after = {"state": group.state}, {"state": "dismissed"}
        with self._store.transaction():
            self._groups.set_state(group, "dismissed")
            return self._record("dismiss", f"Dismissed group {group.id}", group.id, before, after)

    def _record(
        self, action: Action, description: str, subject: str | int, before: dict[str, Any], after: dict[str, Any]
    ) -> int:
        return self._store.edits.save(
            Edit(time=time.time(), action=action, description=description, subject=subject, before=before, after=after)
        )

    def undo(self, pipeline: Pipeline, edit_id: int) -> Edit:
        if not (edit := self._store.edits.get(edit_id)):
            raise NotFoundError("there is no such edit")
        if edit.undone:
            raise ConflictError("this edit has already been undone")
        with self._store.transaction():
            if isinstance(edit.subject, int):
                self._undo_dismissal(edit, edit.subject)
            else:
                self._undo_change(pipeline, edit, self._enrolment.get(edit.subject))
            self._store.edits.save(edit := replace(edit, undone=True), edit_id)
        return edit

    def _undo_dismissal(self, edit: Edit, group_id: int) -> None:
        if not (group := self._groups.get(group_id)):
            raise ConflictError(f"group {group_id} has since been enrolled, or has given way to newer groups")
        if group.state != "dismissed":
            raise ConflictError(f"group {group_id} is no longer dismissed")
        self._groups.set_state(group, edit.before["state"])

    def _undo_change(self, pipeline: Pipeline, edit: Edit, emitter: Emitter) -> None:
        if any(getattr(emitter, field) != value for field, value in edit.after.items()):
            raise ConflictError("a later edit has changed this emitter; undo that first")
        known, enrolment = self._enrolment.known[emitter.id], edit.before == _NEVER_ENROLLED
        if enrolment and emitter.name and emitter.merged_into:
            raise ConflictError(f"{emitter.name} has since been merged into {known.name}; undo that first")
        if enrolment and len(self._enrolment.members(emitter.id)) > 1:
            raise ConflictError(f"something has since been merged into {emitter.name}; undo that first")
        earlier = replace(emitter, **edit.before)
        if earlier.holds_name and not (emitter.holds_name and emitter.name == earlier.name):
            self._enrolment.require_free(earlier.name)
        if enrolment and emitter.group is not None:
            self._groups.take_back(emitter.group, of_emitter(emitter.id))
        elif enrolment:
            self._store.examples.delete(of_emitter(emitter.id))
        self._enrolment.change(pipeline, [earlier])
