"""The ids that bursts claim: whose each one is, and when another transmitter uses it."""

from collections.abc import Collection, Mapping
from math import inf, isnan, nan
from typing import Any, Literal, NamedTuple

MAX_IDS = 10_000
AGREEING = 3  # bursts in a row that tie an id to an emitter; a decoder seldom makes one mistake twice
DISAGREEING = 2  # bursts of another transmitter that make a mismatch
PPM_PER_DEGREE = 3.0  # twice what a SAW resonator moves

Reading = Mapping[str, Any] | None


def _celsius(reading: Reading) -> float:
    match reading:
        case {"temperature_C": float() | int() as celsius}:
            return celsius
        case {"temperature_F": float() | int() as fahrenheit}:
            return (fahrenheit - 32) / 1.8
    return nan


class Vouching(NamedTuple):
    """The emitter that a burst's id speaks for, as long as the carrier has jumped no further than this."""

    emitter_id: str | None = None
    ppm: float = 0.0


class Notice(NamedTuple):
    event: Literal["new_id", "mismatch"]
    claimed_id: str
    emitter_id: str
    former_id: str | None = None


class Claims:
    """An id belongs to the emitter whose fingerprint it comes with. It names nobody by itself."""

    def __init__(self, owners: dict[str, str] | None = None, mismatched: dict[str, float] | None = None) -> None:
        self.owners = owners or {}
        self.mismatched = mismatched or {}  # when each last was, until someone dismisses it
        self.notices: list[Notice] = []
        self.edited = False
        self._temperatures: dict[str, float] = {}  # by id, as its owner last read
        self._runs: dict[str, tuple[str, int]] = {}  # by emitter: the id of its latest bursts, and how many

    def reach_of(self, claimed_id: str | None, reading: Reading) -> Vouching:
        """A sensor's own thermometer says how far its carrier can have moved."""
        change = abs(_celsius(reading) - self._temperatures.get(claimed_id or "", nan))
        return Vouching(self.owners.get(claimed_id or ""), inf if isnan(change) else PPM_PER_DEGREE * change)

    def note_reading(self, claimed_id: str, emitter_id: str | None, reading: Reading) -> None:
        if emitter_id and self.owners.get(claimed_id) == emitter_id:
            self._temperatures[claimed_id] = _celsius(reading)

    def observe(self, claimed_id: str, emitter_id: str | None, stranger: bool, now: float) -> bool:
        """Whether a burst is a mismatch. Its fingerprint is a known emitter's, an established group's, or in doubt."""
        owner, count = self.owners.get(claimed_id), 0
        if emitter_id:
            last, count = self._runs.get(emitter_id, (None, 0))
            self._runs[emitter_id] = claimed_id, (count := count + 1 if last == claimed_id else 1)
            if not owner and count >= AGREEING:
                self._learn(claimed_id, emitter_id)
        # A group has already shown, over several bursts, that it is nobody known.
        if owner and owner != emitter_id and (stranger or count >= DISAGREEING):
            return self.flag(claimed_id, owner, now)
        return False

    def flag(self, claimed_id: str, owner: str, now: float) -> bool:
        if claimed_id not in self.mismatched:
            self.notices.append(Notice("mismatch", claimed_id, owner))
            self.edited = True
        self.mismatched.pop(claimed_id, None)
        self.mismatched[claimed_id] = now
        if len(self.mismatched) > MAX_IDS:
            del self.mismatched[next(iter(self.mismatched))]
        return True

    def dismiss(self, claimed_id: str) -> bool:
        """The id is then learnt afresh, in case it has rightly passed to another emitter."""
        self.edited = True
        if claimed_id in self.mismatched:
            self.owners.pop(claimed_id, None)
        return self.mismatched.pop(claimed_id, None) is not None

    def keep_only(self, emitter_ids: Collection[str]) -> None:
        kept = {key: owner for key, owner in self.owners.items() if owner in emitter_ids}
        self.owners, self.edited = kept, self.edited or len(kept) < len(self.owners)

    def _learn(self, claimed_id: str, emitter_id: str) -> None:
        """An id that takes over while the last one is silent replaces it, as after a change of battery."""
        former = [key for key, owner in self.owners.items() if owner == emitter_id]
        for key in former:
            del self.owners[key]
            self._temperatures.pop(key, None)
        self.owners[claimed_id], self.edited = emitter_id, True
        if former:
            self.notices.append(Notice("new_id", claimed_id, emitter_id, former[-1]))
