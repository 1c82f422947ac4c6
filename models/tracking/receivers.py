"""A shift that all known emitters share is the receiver's."""

from collections import defaultdict, deque
from typing import NamedTuple

from .tracks import Track

RECEIVER_PPM = 100.0  # the most that a receiver's crystal is off
FALSE_SHIFT = 0.05  # the chance that so many strangers agree as well
WITNESSES = 3  # emitters that must agree, or all if fewer are known
MAX_VOTES = 64


class Vote(NamedTuple):
    """A new track that has a known emitter's shape, on another carrier."""

    track: Track
    emitter: str
    offset_hz: float
    spread_hz: float
    range_hz: float  # that a stranger's offset could have fallen in


class Receivers:
    """The error of each source's frequency, as far as it has changed since its emitters were learnt."""

    def __init__(self) -> None:
        self.errors_hz: dict[str, float] = {}
        self.shifts = 0
        self.known: dict[str, int] = {}  # how many emitters each model has
        self._votes: defaultdict[str, deque[Vote]] = defaultdict(lambda: deque(maxlen=MAX_VOTES))

    def in_doubt(self, source: str) -> bool:
        return bool(self._votes.get(source))

    def confirm(self, source: str, offset_hz: float, spread_hz: float) -> None:
        """A known emitter was heard at this offset, which refutes the votes that it fits worse than no shift at all."""
        kept = (vote for vote in self._votes[source] if (vote.offset_hz - offset_hz) ** 2 < offset_hz**2 + spread_hz**2)
        self._votes[source] = deque(kept, MAX_VOTES)

    def vote(self, source: str, new: list[Vote]) -> list[Vote]:
        """If these settle that the receiver has moved, all the votes that agree on it."""
        (votes := self._votes[source]).extend(new)
        for vote in new:
            agreeing = [v for v in votes if abs(v.offset_hz - vote.offset_hz) <= v.spread_hz + vote.spread_hz]
            witnesses = {vote.emitter: vote}
            for other in agreeing:
                if all(other.track is not witness.track for witness in witnesses.values()):
                    witnesses.setdefault(other.emitter, other)
            chance = float(len(new))
            for other in list(witnesses.values())[1:]:
                chance *= sum(each.track is other.track for each in votes)  # it had so many tries
                chance *= 2 * (other.spread_hz + vote.spread_hz) / other.range_hz
            if chance <= FALSE_SHIFT and len(witnesses) >= max(2, min(WITNESSES, sum(self.known.values()))):
                weights = [other.spread_hz**-2 for other in witnesses.values()]
                total = sum(weight * other.offset_hz for weight, other in zip(weights, witnesses.values(), strict=True))
                self.errors_hz[source] = self.errors_hz.get(source, 0.0) + float(total / sum(weights))
                self.shifts += 1
                votes.clear()
                return agreeing
        return []
