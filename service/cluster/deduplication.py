"""Which bursts the store already has, so that a message that comes again counts nothing twice."""

import time
from bisect import bisect_right

import orjson

from ..store.database import Store
from .messages import Envelope

MAX_SPANS = 2000  # for each run; a sensor that sheds bursts leaves a gap between two
KEEP_S = 365 * 86_400


class Receipts:
    """For each run of a sensor, the edges of its spans of burst numbers: first, stop, first, stop, ..."""

    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._unsaved: dict[str, list[int]] = {}
        with store.transaction():
            self._db.execute("DELETE FROM receipts WHERE time < ?", (time.time() - KEEP_S,))

    def is_new(self, envelope: Envelope, count: int) -> bool:
        """Whether the message is new. If so, it is not from now on."""
        if (edges := self._unsaved.get(envelope.run)) is None:
            row = self._db.execute("SELECT edges FROM receipts WHERE run = ?", (envelope.run,)).fetchone()
            edges = orjson.loads(row[0]) if row else []
        first, stop = envelope.first, envelope.first + count
        if (place := bisect_right(edges, first)) % 2:
            return False
        joins_before, joins_after = first in edges[place - 1 : place], stop in edges[place : place + 1]
        edges[place - joins_before : place + joins_after] = [first] * (not joins_before) + [stop] * (not joins_after)
        if len(edges) > 2 * MAX_SPANS:
            del edges[1:3]
        self._unsaved[envelope.run] = edges
        return True

    def save(self) -> None:
        """Call inside the transaction that stores the decisions."""
        rows = [(run, orjson.dumps(edges), time.time()) for run, edges in self._unsaved.items()]
        self._db.executemany("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)", rows)

    def saved(self) -> None:
        self._unsaved.clear()
