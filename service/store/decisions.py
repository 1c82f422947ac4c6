"""The history of decisions."""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from ...models.decisions import LiveDecision
from .connection import Connection

PRUNED_AT_ONCE = 20_000  # so that the service never stalls
RECORD = json.Decoder(LiveDecision)


class DecisionTable:
    """Each decision is kept as the JSON that was sent out, beside the columns that filters need."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._latest: float = db.one("SELECT max(latest) FROM decisions") or 0.0

    def last_id(self) -> int:
        return self._db.one("SELECT max(id) FROM decisions") or 0

    def add(self, decisions: Sequence[LiveDecision], times: Sequence[float], texts: Sequence[bytes]) -> None:
        self._latest = latest = max(self._latest, *times)
        rows = [
            (new.id, time, latest, new.source, new.decision, new.emitter_id, new.group, new.mismatch or None, text)
            for new, time, text in zip(decisions, times, texts, strict=True)
        ]
        self._db.each("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)", rows)

    def get(self, decision_id: int) -> LiveDecision | None:
        text = self._db.one("SELECT record FROM decisions WHERE id = ?", decision_id)
        return text and RECORD.decode(text)

    def page(self, limit: int, before: int | None, since: float | None, **equal: Any) -> list[tuple[int, bytes]]:
        """Newest first. The keywords name columns. Each transmission comes once, unless a source is named."""
        earliest = "SELECT id FROM decisions WHERE latest >= ? ORDER BY latest LIMIT 1"
        if (first := 0 if since is None else self._db.one(earliest, since)) is None:
            return []
        equal = {column: value for column, value in equal.items() if value is not None}
        # Each filter's index is in the order of ids, so SQLite merges them, and reads only the records that pass all.
        wheres = [f'INDEXED BY by_{name} WHERE "{name}" = ?{place} AND' for place, name in enumerate(equal, 5)]
        ids = " INTERSECT ".join(
            f"SELECT id FROM decisions {where} id >= ?1 AND id < ?2" for where in wheres or ["WHERE"]
        )
        query = f"SELECT id, record FROM ({ids} ORDER BY id DESC LIMIT -1) CROSS JOIN decisions USING (id)"
        query += " WHERE time >= ?3" + " AND NOT repeat" * ("source" not in equal)
        return self._db.rows(f"{query} LIMIT ?4", first, before or 2**63 - 1, since or 0, limit, *equal.values())

    def move_to_group(self, old_id: int, new_id: int) -> None:
        self._db.rows(
            """UPDATE decisions SET "group" = ?1, record = CAST(json_set(CAST(record AS TEXT), '$.group', ?1) AS BLOB)
            WHERE "group" = ?2""",
            new_id,
            old_id,
        )

    def prune(self, keep: int) -> None:
        """Drop some of those that are older than the latest `keep`."""
        oldest = self._db.one("SELECT min(id) FROM decisions") or 0
        for table in ("receptions", "decisions"):
            self._db.rows(f"DELETE FROM {table} WHERE id <= ?", min(self.last_id() - keep, oldest + PRUNED_AT_ONCE))
