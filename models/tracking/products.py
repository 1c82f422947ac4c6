"""A signal that is heard only while one stronger transmitter is on is a product of that one, in the receiver."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from ...signals.detection.burst import Burst
from ...signals.dominance import SAME_CARRIER_HZ
from .group import Group

WEAKER_DB = 6.0  # the least by which a harmonic or an image lies under its cause
RECENT = 8  # bursts that may overlap the next


class _Span(NamedTuple):
    start: int
    stop: int
    snr_db: float
    offset_hz: float

    @staticmethod
    def of(burst: Burst) -> "_Span":
        return _Span(burst.start, burst.start + burst.length, burst.snr_db, burst.offset_hz)

    def covers(self, other: "_Span") -> bool:
        """Or adjoins, as a transmitter does its own oscillator's start."""
        apart = max(self.start, other.start) - min(self.stop, other.stop)
        return self.snr_db - other.snr_db >= WEAKER_DB and apart < min(other.stop - other.start, self.stop - self.start)


class Products:
    """Bursts come in the order of their ends, so a cause may come before its product or after it."""

    def __init__(self) -> None:
        self._recent = defaultdict[str, deque[Burst]](lambda: deque(maxlen=RECENT))
        self._pending = defaultdict[str, list[tuple[_Span, Group]]](list)

    def note(self, source: str, burst: Burst, group: Group | None) -> None:
        recent, pending = self._recent[source], self._pending[source]
        if pending or group:
            span = _Span.of(burst)
            counted = _count(group, span, map(_Span.of, recent))
            for earlier, its_group in pending:
                _count(its_group, earlier, [span])
            pending[:] = [pair for pair in pending[-RECENT:] if not span.covers(pair[0]) and span.start < pair[0].stop]
            pending += [(span, group)] if group and group.state == "pending" and not counted else []
        recent.append(burst)


def _count(group: Group | None, span: _Span, others: Iterable[_Span]) -> bool:
    if not group or group.state != "pending":
        return False
    for other in others:
        if other.covers(span) and abs(other.offset_hz - (group.cause_hz or other.offset_hz)) < SAME_CARRIER_HZ:
            group.cause_hz, group.coincident = other.offset_hz, group.coincident + 1
            return True
    return False


def is_product(group: Group) -> bool:
    """Whether its bursts had one cause, but for a few and the latest, whose cause may be yet to come."""
    return group.coincident >= max(0.75 * (group.bursts - 1), 1)
