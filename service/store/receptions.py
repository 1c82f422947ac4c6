"""What the store keeps about sensors' bursts: which it has, and which are one transmission."""

import time
from collections.abc import Mapping

import numpy as np
from msgspec import json

from ...models.tracking.transmissions import DESCRIPTION
from .connection import Connection

KEEP_RECEIPTS_S = 365 * 86_400

# Of a transmission's receptions, the one of highest priority is shown, and names the sources of all.
_MEMBERS = "FROM decisions WHERE id IN (SELECT id FROM receptions WHERE transmission = ?1 UNION ALL SELECT ?1)"
_BEST = f"(SELECT id {_MEMBERS} ORDER BY mismatch DESC, decision != 'known', decision != 'unknown', id LIMIT 1)"
_SOURCES = f"json((SELECT json_group_array(source) {_MEMBERS}))"
_SHOW_BEST = (
    f"UPDATE decisions SET repeat = 1 WHERE id IN (SELECT id {_MEMBERS} AND NOT repeat)",
    f"""UPDATE decisions SET repeat = 0, record = CAST(json_set(CAST(record AS TEXT), '$.sources', {_SOURCES}) AS BLOB)
    WHERE id = {_BEST}""",
)


class ReceptionTable:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def between(self, low_s: float, high_s: float) -> np.ndarray:
        found = self._db.rows("SELECT reception FROM receptions WHERE began BETWEEN ? AND ?", low_s, high_s)
        return np.frombuffer(b"".join([reception for (reception,) in found]), DESCRIPTION)

    def add(self, described: np.ndarray) -> None:
        """Their decisions must be stored first."""
        ids, blobs = described["id"].tolist(), described.view(f"V{DESCRIPTION.itemsize}").tolist()
        firsts = np.where(described["transmission"] == ids, np.array(None), described["transmission"]).tolist()
        rows = zip(ids, described["began"].tolist(), firsts, blobs, strict=True)
        self._db.each("INSERT INTO receptions VALUES (?, ?, ?, ?)", rows)
        for statement in _SHOW_BEST:
            self._db.each(statement, [(first,) for first in set(firsts) - {None}])

    def stored_spans(self, run: str) -> list[int]:
        return json.decode(self._db.one("SELECT edges FROM receipts WHERE run = ?", run) or "[]")

    def save_spans(self, spans: Mapping[str, list[int]]) -> None:
        rows = [(run, json.encode(edges), time.time()) for run, edges in spans.items()]
        self._db.each("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)", rows)

    def forget_old_runs(self) -> None:
        self._db.rows("DELETE FROM receipts WHERE time < ?", time.time() - KEEP_RECEIPTS_S)
