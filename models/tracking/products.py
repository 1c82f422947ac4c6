"""A signal that is heard only while one stronger transmitter is on is a product of that one, in the receiver."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from ...signals.detection.burst import Burst
from ...signals.dominance import SAME_CARRIER_HZ
from .group import Group

WEAKER_DB = 6.0  # the least by which a harmonic or an image lies under its cause
RECENT = 16  # bursts that may overlap the next


class _Span(NamedTuple):
    start: int
    stop: int
    snr_db: float
    offset_hz: float

    def covers(self, other: "_Span") -> bool:
        shared = min(self.stop, other.stop) - max(self.start, other.start)
        return self.snr_db - other.snr_db >= WEAKER_DB and 2 * shared > other.stop - other.start


class Products:
    """Bursts come in the order of their ends, so a cause may come before its product or after it."""

    def __init__(self) -> None:
        self._recent = defaultdict[str, deque[tuple[_Span, Group | None]]](lambda: deque(maxlen=RECENT))

    def note(self, source: str, burst: Burst, group: Group | None) -> None:
        recent = self._recent[source]
        span = _Span(burst.start, burst.start + burst.length, burst.snr_db, burst.offset_hz)
        if recent and span.start < recent[-1][0].stop <= span.stop:
            _count(group, span, (earlier for earlier, _ in recent))
            for earlier, its_group in recent:
                _count(its_group, earlier, [span])
        recent.append((span, group if group and group.state == "pending" else None))


def _count(group: Group | None, span: _Span, others: Iterable[_Span]) -> None:
    for other in others if group and group.state == "pending" else ():
        if (
            group
            and other.covers(span)
            and abs(other.offset_hz - (group.cause_hz or other.offset_hz)) < SAME_CARRIER_HZ
        ):
            group.cause_hz, group.coincident = other.offset_hz, group.coincident + 1
            return


def is_product(group: Group) -> bool:
    """Whether its bursts had one cause, but for a few and the latest, whose cause may be yet to come."""
    return group.coincident >= max(0.75 * (group.bursts - 1), 1)
