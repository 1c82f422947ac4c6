"""Bringing a database from an earlier release up to date."""

import dataclasses
import hashlib
import io
import logging
from collections.abc import Iterator
from typing import Any

from msgspec import json
from msgspec.structs import replace

from ...models.bundle import Bundle, Kind, gallery_from_bytes
from ...models.scoring.gallery import Gallery, new_id
from ...models.tracking.drift import Activity
from ...models.tracking.emitters import Emitter, emitters_of
from . import schema
from .connection import Connection
from .decisions import RECORD
from .examples import of_emitter
from .state import StateTables

ROWS_AT_ONCE = 10_000

_TABLES_2 = f"""{schema.EMITTER_TABLES}
ALTER TABLE hearings RENAME TO receptions;
ALTER TABLE receptions RENAME COLUMN hearing TO reception;
ALTER TABLE examples ADD COLUMN rate_hz REAL;
ALTER TABLE examples ADD COLUMN centre_hz REAL;
ALTER TABLE examples ADD COLUMN snr_db REAL;
ALTER TABLE examples ADD COLUMN carrier REAL;
ALTER TABLE examples ADD COLUMN precut INTEGER;
ALTER TABLE examples ADD COLUMN shift_hz REAL;
ALTER TABLE examples ADD COLUMN bandwidth_hz REAL;
ALTER TABLE examples ADD COLUMN lasting INTEGER;
ALTER TABLE examples ADD COLUMN began_at REAL;
"""

log = logging.getLogger(__name__)


def migrate(db: Connection, version: int) -> None:
    """Back the database up, and then migrate it in one transaction, so that a crash at any point loses nothing."""
    backup = db.path.with_name(f"{db.path.name}.schema-{version}")
    log.warning("migrating the database to schema %d; a copy of the old one is kept as %s", schema.VERSION, backup)
    db.copy_to(backup)
    with db.transaction():
        for step in (_give_emitters_ids,)[version - 1 :]:
            step(db)
        db.rows(f"PRAGMA user_version={schema.VERSION}")


def _give_emitters_ids(db: Connection) -> None:
    """Schema 1 knew emitters by name, and kept one bundle with its edited gallery."""
    db.script(_TABLES_2)
    settings, state = dict(db.rows("SELECT key, value FROM settings")), StateTables(db)
    if "bundle" not in settings:  # the service never finished starting
        return
    (kind,) = Bundle.read(io.BytesIO(settings["bundle"])).kinds
    gallery = _own_rows(gallery_from_bytes(settings["gallery"], kind.band))
    kind = dataclasses.replace(kind, gallery=_own_rows(kind.gallery))
    if hashlib.sha256(settings["bundle"]).digest() != settings["seed"]:
        state.save_upload(settings["seed"], settings["bundle"])
    emitters = _emitters(kind, gallery, *json.decode(settings["edits"]))
    state.save_emitters(emitters)
    state.save_templates(kind.windowing.key, {key: gallery.template(row) for row, key in enumerate(gallery.ids)})
    db.rows("DELETE FROM settings WHERE key IN ('bundle', 'seed', 'gallery', 'edits')")

    ids = {name: emitter.id for emitter in emitters for name in emitter.bundle_names}
    ids |= dict(zip(gallery.names, gallery.ids, strict=True))
    owners = [(of_emitter(key), of_emitter(name)) for name, key in zip(gallery.names, gallery.ids, strict=True)]
    db.each("UPDATE examples SET owner = ? WHERE owner = ?", owners)
    band = kind.band.rate_hz, kind.band.centre_hz
    db.rows("UPDATE examples SET rate_hz = ?, centre_hz = ?, precut = lead < 0, lead = max(lead, 0)", *band)
    for key, text, rows in db.rows("SELECT id, facts, rows FROM groups"):
        facts = json.decode(text)
        facts |= {"nearest_id": ids.get(facts.pop("nearest")), "model": kind.windowing.key if rows else ""}
        db.rows("UPDATE groups SET facts = ? WHERE id = ?", json.encode(facts), key)
    state.save_activity(_relabel_history(db, emitters, ids, kind.gallery.version))
    if not kind.profile.reads_ids:  # which still watches only its own band
        state.save_numbers(watched_hz=kind.band.rate_hz or 0)
    state.save_numbers(gallery_version=gallery.version, renamed_at=db.one("SELECT max(id) FROM decisions") or 0)


def _own_rows(gallery: Gallery) -> Gallery:
    """One for each emitter. Its further ones come from the bundle again."""
    kept = gallery.keeping([key not in gallery.merged_into for key in gallery.ids])
    return dataclasses.replace(kept, merged_into={}, version=gallery.version)


def _emitters(kind: Kind, gallery: Gallery, enrolled: list[str], renamed: dict[str, str | None]) -> list[Emitter]:
    """`renamed` says what became of a bundle's names. Ids come from the anchors, which no edit changed."""
    names = dict(zip(gallery.ids, gallery.names, strict=True))
    emitters = {
        emitter.id: replace(emitter, name=names.get(emitter.id, emitter.name), removed=emitter.id not in names)
        for emitter in emitters_of([kind])
    }
    for emitter in emitters_of([dataclasses.replace(kind, gallery=gallery)]):
        emitters.setdefault(emitter.id, replace(emitter, bundle_ids=(), bundle_names=()))
    for key, emitter in emitters.items():
        former = (*emitter.bundle_names, *(old for old, new in renamed.items() if new == emitter.name))
        emitters[key] = replace(
            emitter,
            bundle_names=tuple(dict.fromkeys(former)),
            renamed=any(name != emitter.name for name in former),
            enrolled=not emitter.removed and (emitter.name in enrolled or not emitter.bundle_ids),
        )
    listed = {name for emitter in emitters.values() for name in emitter.bundle_names}
    absent = [(old, new) for old, new in renamed.items() if new and old not in listed]  # from an earlier bundle
    return [
        *emitters.values(),
        *(Emitter(id=new_id(), name=new, bundle_names=(old,), renamed=True) for old, new in absent),
    ]


def _history(db: Connection) -> Iterator[list[Any]]:
    query, last = "SELECT id, time, repeat, record FROM decisions WHERE id > ? ORDER BY id LIMIT ?", 0
    while rows := db.rows(query, last, ROWS_AT_ONCE):
        yield rows
        last = rows[-1][0]


def _relabel_history(
    db: Connection, emitters: list[Emitter], ids: dict[str, str], unedited: int
) -> dict[str, Activity]:
    """Put ids into the decisions, and rebuild each emitter's activity from them.

    The time of a rename was not kept. So a name that has passed to another emitter is its first holder's in every
    version of the gallery up to the last in which the new holder still went by its own old name.
    """
    versions = "max(json_extract(CAST(record AS TEXT), '$.gallery'))"
    last_used = dict(db.rows(f"SELECT emitter, {versions} FROM decisions WHERE emitter NOT NULL GROUP BY emitter"))
    holders = {emitter.id: emitter for emitter in emitters}
    first_holders = {
        name: (
            emitter.id,
            max(
                [
                    unedited,
                    *(last_used.get(old, 0) for old in later.bundle_names if ids[old] == later.id and old != name),
                ]
            ),
        )
        for emitter in emitters
        for name in emitter.bundle_names
        if (later := holders[ids[name]]) is not emitter
    }

    def id_of(name: str | None, version: int) -> str | None:
        """A name that is not known any more, such as an aircraft's address, is its own id."""
        if name in first_holders and version <= first_holders[name][1]:
            return first_holders[name][0]
        return name and ids.get(name, name)

    activity: dict[str, Activity] = {}
    end: float = db.one("SELECT max(latest) FROM decisions")
    for rows in _history(db):
        changed = []
        for key, time, repeat, text in rows:
            record = RECORD.decode(text)
            record.nearest_id = id_of(record.nearest, record.gallery)
            record.emitter_id = emitter = record.emitter and record.nearest_id
            changed.append((emitter, json.encode(record), key))
            if emitter in holders and not repeat:
                activity.setdefault(emitter, Activity(time, 0)).note(time, time - end)
        db.each("UPDATE decisions SET emitter = ?, record = ? WHERE id = ?", changed)
    return activity
