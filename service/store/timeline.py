"""What was heard of one emitter or group, over time."""

from collections.abc import Iterable

from .connection import Connection

END = 2**63 - 1  # above every id

_SPAN = 'FROM decisions INDEXED BY by_{column} WHERE "{column}" = ?1 AND id >= ?2'
# Steps back from the newest id through the index, so that only the records it lands on are read.
_SAMPLE = f"""
WITH RECURSIVE picked (key) AS (
    SELECT max(id) {_SPAN} UNION ALL
    SELECT (SELECT id {_SPAN} AND id < key ORDER BY id DESC LIMIT 1 OFFSET ?3) FROM picked WHERE key IS NOT NULL
)
SELECT time, record FROM decisions WHERE id IN picked AND time >= ?4 AND NOT repeat
"""


class Timeline:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def first_id(self, since: float) -> int:
        """Of the decisions that were recorded from that time on."""
        return self._db.one("SELECT id FROM decisions WHERE latest >= ? ORDER BY latest LIMIT 1", since) or END

    def sample(
        self, emitter_ids: Iterable[str], group_ids: Iterable[int], since: float, most: int
    ) -> tuple[int, list[bytes]]:
        """Up to about `most` of their decisions, evenly spread and oldest first, after how many each stands for."""
        first = self.first_id(since)
        parts = [*(("emitter", key) for key in emitter_ids), *(("group", key) for key in group_ids)]
        total = sum(self._db.one(f"SELECT count(*) {_SPAN}".format(column=column), key, first) for column, key in parts)
        skipped = max(0, total - 1) // most
        rows = [
            row
            for column, key in parts
            for row in self._db.rows(_SAMPLE.format(column=column), key, first, skipped, since)
        ]
        return skipped + 1, [record for _, record in sorted(rows)]
