"""What outputs have yet to deliver, and which emitters a broker has been told of."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import json

from .connection import Connection

REMEMBERED = 1000  # keys of what has been delivered, for each output


class Delivery(NamedTuple):
    key: str
    time: float  # Unix time at which it was raised
    body: bytes


class DeliveryTables:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def waiting(self, output: str) -> list[Delivery]:
        query = "SELECT key, time, body FROM deliveries WHERE output = ? AND body NOT NULL ORDER BY id"
        return list(map(Delivery._make, self._db.rows(query, output)))

    def has(self, output: str, key: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM deliveries WHERE output = ? AND key = ?", output, key))

    def add(self, output: str, delivery: Delivery) -> None:
        self._db.rows("INSERT OR IGNORE INTO deliveries VALUES (NULL, ?, ?, ?, ?)", output, *delivery)

    def settle(self, output: str, key: str) -> None:
        self._db.rows("UPDATE deliveries SET body = NULL WHERE output = ? AND key = ?", output, key)
        settled = "SELECT id FROM deliveries WHERE output = ? AND body IS NULL ORDER BY id DESC LIMIT -1 OFFSET ?"
        self._db.rows(f"DELETE FROM deliveries WHERE id IN ({settled})", output, REMEMBERED)

    def announced(self) -> dict[str, dict[str, Any]]:
        """By emitter id, the latest that was decoded from each."""
        return {key: json.decode(reading) for key, reading in self._db.rows("SELECT * FROM announced")}

    def save_announced(self, readings: Mapping[str, dict[str, Any]], gone: Iterable[str]) -> None:
        rows = [(key, json.encode(reading)) for key, reading in readings.items()]
        self._db.each("INSERT OR REPLACE INTO announced VALUES (?, ?)", rows)
        self._db.each("DELETE FROM announced WHERE emitter = ?", [(key,) for key in gone])
