"""Operators' corrections, each with what it takes to undo it."""

from typing import Any, Literal

from msgspec import Struct, json

from .connection import Connection

KEPT = 1000

Action = Literal["enrol", "merge", "add", "dismiss", "rename", "remove", "restore"]


class Edit(Struct, kw_only=True):
    time: float
    action: Action
    description: str
    subject: str | int  # an emitter's id, or a dismissed group's
    before: dict[str, Any]  # the fields that it changed
    after: dict[str, Any]
    undone: bool = False


class EditTable:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def save(self, edit: Edit, edit_id: int | None = None) -> int:
        key: int = edit_id or (self._db.one("SELECT max(id) FROM edits") or 0) + 1
        self._db.rows("INSERT OR REPLACE INTO edits VALUES (?, ?)", key, json.encode(edit))
        self._db.rows("DELETE FROM edits WHERE id <= ?", key - KEPT)
        return key

    def get(self, edit_id: int) -> Edit | None:
        facts = self._db.one("SELECT facts FROM edits WHERE id = ?", edit_id)
        return facts and json.decode(facts, type=Edit)

    def latest(self, most: int) -> dict[int, Edit]:
        """By id, newest first."""
        rows = self._db.rows("SELECT id, facts FROM edits ORDER BY id DESC LIMIT ?", most)
        return {key: json.decode(facts, type=Edit) for key, facts in rows}
