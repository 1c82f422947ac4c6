"""Example bursts of groups and of emitters, each with its band."""

from typing import Any, NamedTuple

import numpy as np

from ...signals.detection.burst import Burst
from ...signals.tuner import Band
from ..runtime.encoding import decoder, encode
from .connection import Connection

MAX_BYTES = 1 << 30  # beyond this, groups make room for one another
# Fields of a burst that have columns of their own, which are NULL where nothing was measured.
_MEASURED: dict[str, Any] = {
    "snr_db": float,
    "carrier": float,
    "precut": bool,
    "shift_hz": float,
    "bandwidth_hz": float,
    "lasting": bool,
    "began_at": float,
}
_BEST_STOCKED = """SELECT owner, count(*) FROM examples WHERE owner BETWEEN 'group:' AND 'group;'
    GROUP BY owner ORDER BY count(*) DESC LIMIT 1"""
_BURST = decoder(Burst)


def of_group(group_id: int) -> str:
    return f"group:{group_id}"


def of_emitter(emitter_id: str) -> str:
    return f"emitter:{emitter_id}"


class Entry(NamedTuple):
    """A live example without its samples."""

    time: float
    carrier_hz: float
    snr_db: float
    size: int  # bytes
    id: int = 0


class LiveExampleTable:
    """Known emitters' bursts from live sources."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def sizes(self) -> dict[str, int]:
        """Bytes, by emitter."""
        return dict(self._db.rows("SELECT emitter, sum(size) FROM live_examples GROUP BY emitter"))

    def entries(self, emitter_id: str) -> list[Entry]:
        """Oldest first."""
        query = "SELECT time, carrier_hz, snr_db, size, id FROM live_examples WHERE emitter = ? ORDER BY time, id"
        return list(map(Entry._make, self._db.rows(query, emitter_id)))

    def burst(self, entry: Entry) -> Burst:
        return _BURST.decode(self._db.one("SELECT burst FROM live_examples WHERE id = ?", entry.id))

    def add(self, emitter_id: str, entry: Entry, burst: Burst) -> None:
        row = (emitter_id, entry.time, entry.carrier_hz, entry.snr_db, entry.size, encode(burst))
        self._db.rows("INSERT INTO live_examples VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)

    def delete(self, entry: Entry) -> None:
        self._db.rows("DELETE FROM live_examples WHERE id = ?", entry.id)


class ExampleTable:
    """The bursts of groups, and those that emitters were enrolled from."""

    def __init__(self, db: Connection) -> None:
        self._db, self.live = db, LiveExampleTable(db)
        self._bytes: float = db.one("SELECT total(length(samples)) FROM examples")

    def count(self, owner: str) -> int:
        return self._db.one("SELECT count(*) FROM examples WHERE owner = ?", owner)

    def add(self, owner: str, burst: Burst, most: int, vital: bool = True) -> None:
        """Keep the owner's latest `most`. Examples that are not `vital` may take only half the space."""
        if not vital and self._bytes > MAX_BYTES / 2:
            return
        row = (owner, burst.lead, burst.extent, burst.samples.tobytes(), burst.band.rate_hz, burst.band.centre_hz)
        row += tuple(getattr(burst, name) for name in _MEASURED)
        self._db.rows(f"INSERT INTO examples VALUES (NULL{', ?' * len(row)})", *row)
        self._grow(burst.samples.nbytes)
        self.delete(owner, keep=most)
        while self._bytes > MAX_BYTES and (richest := self._db.rows(_BEST_STOCKED)) and richest[0][1] > 1:
            self.delete(richest[0][0], keep=richest[0][1] - 1)

    def delete(self, owner: str, keep: int = 0) -> None:
        old = "FROM examples WHERE id IN (SELECT id FROM examples WHERE owner = ? ORDER BY id DESC LIMIT -1 OFFSET ?)"
        self._grow(-self._db.one(f"SELECT total(length(samples)) {old}", owner, keep))
        self._db.rows(f"DELETE {old}", owner, keep)

    def move(self, old_owner: str, new_owner: str) -> None:
        self._db.rows("UPDATE examples SET owner = ? WHERE owner = ?", new_owner, old_owner)

    def latest(self, owner: str, most: int = -1) -> list[Burst]:
        """The latest `most`, oldest first."""
        columns = f"samples, rate_hz, centre_hz, lead, length, {', '.join(_MEASURED)}"
        rows = self._db.rows(f"SELECT {columns} FROM examples WHERE owner = ? ORDER BY id DESC LIMIT ?", owner, most)
        return [
            Burst(0, length, np.frombuffer(samples, np.complex64), Band(rate_hz, centre_hz), lead, length, **measured)
            for samples, rate_hz, centre_hz, lead, length, *values in reversed(rows)
            for measured in [
                {k: kind(v) for (k, kind), v in zip(_MEASURED.items(), values, strict=True) if v is not None}
            ]
        ]

    def _grow(self, size: float) -> None:
        before, self._bytes = self._bytes, self._bytes + size
        self._db.on_rollback.append(lambda: setattr(self, "_bytes", before))
