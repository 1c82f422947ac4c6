"""Emitters and groups as users see them."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ...models.tracking.drift import drift_of
from ...models.tracking.emitters import Emitter
from ...models.tracking.group import Group
from ..pipeline import Pipeline
from ..store.edits import Edit
from .activity import Activities
from .enrolment import Enrolment
from .history import utc

Summary = dict[str, Any]


def group_summary(group: Group, kind: str | None, known: Mapping[str, Emitter]) -> Summary:
    """`kind` names the one that measures its bursts, if any does."""
    nearest = known.get(group.nearest_id or "")
    return {
        **{
            name: fact
            for name, fact in group.facts().items()
            if name not in ("model", "beside", "coincident", "cause_hz")
        },
        "first_seen": utc(group.first_seen),
        "last_seen": utc(group.last_seen),
        "nearest": (nearest and nearest.name) or None,
        "nearest_id": nearest.id if nearest else group.nearest_id,
        "alerting": group.state == "alerting",
        "active": kind is not None,
        "kind": kind,
    }


def edit_summary(edit_id: int, edit: Edit) -> Summary:
    facts = {"action": edit.action, "description": edit.description, "undone": edit.undone}
    return {"edit": edit_id, "time": utc(edit.time), **facts}


def emitter_summaries(enrolment: Enrolment, pipeline: Pipeline, activities: Activities) -> dict[str, list[Summary]]:
    """Those in a gallery, the enrolled ones that fit no running kind, and the removed ones."""
    templates, heard = defaultdict(list), defaultdict(list)
    for model, gallery in pipeline.galleries.items():
        for key, *facts in zip(gallery.emitter_ids, gallery.counts.tolist(), drift_of(gallery).tolist(), strict=True):
            templates[key].append((*facts, pipeline.kinds[model].name))
    for key, known in enrolment.known.items():
        heard[known.id] += filter(None, [activities.of(key)])
    uptime, now = activities.uptime(), time.time()
    lists: dict[str, list[Summary]] = {"emitters": [], "inactive": [], "removed": []}
    for emitter in enrolment.listed():
        latest = max(heard[emitter.id], key=lambda activity: activity.last_seen, default=None)
        summary: Summary = {"id": emitter.id, "name": emitter.name}
        summary["bursts"] = sum(activity.bursts for activity in heard[emitter.id])
        summary["last_seen"] = latest and utc(min(latest.last_seen, now))
        if rows := templates[emitter.id]:
            counts, drifts, kinds = zip(*rows, strict=True)
            summary |= {"enrolled_bursts": sum(counts), "templates": len(rows), "drift": round(max(drifts), 3)}
            summary["kinds"] = list(dict.fromkeys(kinds))
            summary["silent"] = bool(latest and latest.silent(uptime))
        elif not emitter.removed:
            summary["reason"] = "its saved bursts do not fit this model; it returns with one that they fit"
        lists["removed" if emitter.removed else "emitters" if rows else "inactive"].append(summary)
    return lists
