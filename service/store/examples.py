"""Example bursts of groups and of enrolled emitters, each with its band."""

from math import nan

import numpy as np

from ...signals.detection.burst import Burst
from ...signals.tuner import Band
from .connection import Connection

MAX_BYTES = 1 << 30  # beyond this, groups make room for one another
_BEST_STOCKED = """SELECT owner, count(*) FROM examples WHERE owner BETWEEN 'group:' AND 'group;'
    GROUP BY owner ORDER BY count(*) DESC LIMIT 1"""


def of_group(group_id: int) -> str:
    return f"group:{group_id}"


def of_emitter(emitter_id: str) -> str:
    return f"emitter:{emitter_id}"


class ExampleTable:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._bytes: float = db.one("SELECT total(length(samples)) FROM examples")

    def count(self, owner: str) -> int:
        return self._db.one("SELECT count(*) FROM examples WHERE owner = ?", owner)

    def add(self, owner: str, burst: Burst, most: int, vital: bool = True) -> None:
        """Keep the owner's latest `most`. Examples that are not `vital` may take only half the space."""
        if not vital and self._bytes > MAX_BYTES / 2:
            return
        where = (burst.lead, burst.extent, burst.samples.tobytes(), burst.band.rate_hz, burst.band.centre_hz)
        row = (owner, *where, burst.snr_db, burst.carrier, burst.precut)
        self._db.rows("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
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
        columns = "samples, rate_hz, centre_hz, lead, length, snr_db, carrier, precut"
        rows = self._db.rows(f"SELECT {columns} FROM examples WHERE owner = ? ORDER BY id DESC LIMIT ?", owner, most)
        return [
            Burst(
                start=0,
                length=length,
                samples=np.frombuffer(samples, np.complex64),
                band=Band(rate_hz, centre_hz),
                lead=lead,
                extent=length,
                snr_db=nan if snr_db is None else snr_db,
                carrier=nan if carrier is None else carrier,
                precut=bool(precut),
            )
            for samples, rate_hz, centre_hz, lead, length, snr_db, carrier, precut in reversed(rows)
        ]

    def _grow(self, size: float) -> None:
        before, self._bytes = self._bytes, self._bytes + size
        self._db.on_rollback.append(lambda: setattr(self, "_bytes", before))
