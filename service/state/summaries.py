"""Emitters and groups as users see them."""

import time
from collections.abc import Mapping
from typing import Any

from ...models.scoring.gallery import Gallery
from ...models.tracking.drift import drift_of
from ...models.tracking.emitters import Emitter
from ...models.tracking.group import Group
from .activity import Activities
from .history import utc

Summary = dict[str, Any]


def group_summary(group: Group, active: bool, names: Mapping[str, str]) -> Summary:
    return {
        **{name: fact for name, fact in group.facts().items() if name != "model"},
        "first_seen": utc(group.first_seen),
        "last_seen": utc(group.last_seen),
        "nearest": names.get(group.nearest_id or ""),
        "alerting": group.state == "alerting",
        "active": active,
    }


def emitter_summaries(listed: list[Emitter], gallery: Gallery, activities: Activities) -> dict[str, list[Summary]]:
    """Those in the gallery, the enrolled ones that do not fit its model, and the removed ones."""
    rows, drifts = {key: row for row, key in enumerate(gallery.ids)}, drift_of(gallery).round(3).tolist()
    uptime, now = activities.uptime(), time.time()
    lists: dict[str, list[Summary]] = {"emitters": [], "inactive": [], "removed": []}
    for emitter in listed:
        activity = activities.of(emitter.id)
        summary: Summary = {"id": emitter.id, "name": emitter.name, "bursts": activity.bursts if activity else 0}
        summary["last_seen"] = activity and utc(min(activity.last_seen, now))
        if (row := rows.get(emitter.id)) is not None:
            silent = bool(activity and activity.silent(uptime))
            summary |= {"enrolled_bursts": int(gallery.counts[row]), "silent": silent, "drift": drifts[row]}
        elif not emitter.removed:
            summary["reason"] = "its saved bursts do not fit this model; it returns with one that they fit"
        lists["removed" if emitter.removed else "inactive" if row is None else "emitters"].append(summary)
    return lists
