"""A service's emitters, groups, uploaded bundles and counters."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import json

from ...models.scoring.templates import Template
from ...models.tracking.drift import Activity
from ...models.tracking.emitters import Emitter
from ...models.tracking.group import Group
from ..runtime.encoding import decoder, encode
from .connection import Connection

_TEMPLATE = decoder(Template)


class StateTables:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def value(self, key: str) -> bytes | None:
        return self._db.one("SELECT value FROM settings WHERE key = ?", key)

    def save_value(self, key: str, value: bytes) -> None:
        self._db.rows("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, value)

    def number(self, key: str, default: float = 0) -> float:
        value = self.value(key)
        return default if value is None else float(value)

    def save_numbers(self, **numbers: float) -> None:
        self._db.each("INSERT OR REPLACE INTO settings VALUES (?, ?)", numbers.items())

    def upload(self, file_digest: bytes) -> bytes | None:
        """The bundle that was swapped in while the service ran with that file."""
        return self._db.one("SELECT bundle FROM uploads WHERE file = ?", file_digest)

    def save_upload(self, file_digest: bytes, bundle: bytes) -> None:
        self._db.rows("INSERT OR REPLACE INTO uploads VALUES (?, ?)", file_digest, bundle)

    def emitters(self) -> dict[str, Emitter]:
        """In the order in which they first appeared."""
        rows = self._db.rows("SELECT id, facts FROM emitters ORDER BY rowid")
        return {key: json.decode(facts, type=Emitter) for key, facts in rows}

    def save_emitters(self, emitters: Iterable[Emitter]) -> None:
        rows = [(emitter.id, json.encode(emitter)) for emitter in emitters]
        self._db.each("INSERT INTO emitters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET facts = ?2", rows)

    def templates(self, model: str) -> dict[str, Template]:
        rows = self._db.rows("SELECT emitter, template FROM templates WHERE model = ?", model)
        return {key: _TEMPLATE.decode(template) for key, template in rows}

    def save_templates(self, model: str, templates: Mapping[str, Template]) -> None:
        rows = [(model, key, encode(template)) for key, template in templates.items()]
        self._db.each("INSERT OR REPLACE INTO templates VALUES (?, ?, ?)", rows)

    def activity(self) -> dict[str, Activity]:
        return {key: Activity(*facts) for key, *facts in self._db.rows("SELECT * FROM activity")}

    def save_activity(self, activity: Mapping[str, Activity]) -> None:
        rows = [(key, *vars(facts).values()) for key, facts in activity.items()]
        self._db.each("INSERT OR REPLACE INTO activity VALUES (?, ?, ?, ?, ?)", rows)

    def groups(self, only: int | None = None) -> list[Group]:
        """Enrolled ones too: they stay as they were, so that an undo can bring them back."""
        groups, query = [], "SELECT facts, rows, features FROM groups WHERE ?1 IS NULL OR id = ?1"
        for facts, rows, features in self._db.rows(query, only):
            groups.append(Group(**json.decode(facts)))
            groups[-1].features.extend(np.frombuffer(features, np.float32).reshape(rows, -1) if rows else [])
        return groups

    def save_group(self, group: Group) -> None:
        row = (group.id, json.encode(group.facts()), len(group.features), np.array(group.features).tobytes())
        self._db.rows("INSERT OR REPLACE INTO groups VALUES (?, ?, ?, ?)", *row)

    def delete_group(self, group_id: int) -> None:
        self._db.rows("DELETE FROM groups WHERE id = ?", group_id)
