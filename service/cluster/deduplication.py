"""Which bursts the store already has, so that a message that comes again counts nothing twice."""

from bisect import bisect_right
from typing import NamedTuple

from ..store.database import Store

MAX_SPANS = 2000  # for each run; a sensor that sheds bursts leaves a gap between two


class Envelope(NamedTuple):
    source: str
    run: str  # random for each start of a sensor
    first: int  # the number of its first burst in that run


class Deduplicator:
    """For each run of a sensor, the edges of its spans of burst numbers: first, stop, first, stop, ..."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: dict[str, list[int]] = {}
        store.receptions.forget_old_runs()

    def is_new(self, envelope: Envelope, count: int) -> bool:
        """Whether the message is new. If so, it is not from now on."""
        edges = self._unsaved.get(envelope.run) or self._store.receptions.stored_spans(envelope.run)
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
        self._store.receptions.save_spans(self._unsaved)
        self._store.after_commit(self._unsaved.clear)
