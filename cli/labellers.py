"""Ways to name the sender of a burst without a model."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..service.ingest.decoding import Decoding
from ..service.ingest.reader import Status
from ..signals.detection.burst import Burst

SAME_CARRIER_HZ = 5000.0
SAME_DURATION = 1.5
MAX_SORTED = 200


@dataclass
class _Kind:
    name: str
    carrier_hz: float
    duration: float


class Sorter:
    """Likely emitters, told apart by carrier and duration. Both are followed as they drift.

    None joins a folder of an earlier run: two sensors of one model can lie closer than one of them drifts.
    """

    def __init__(self, out: Path) -> None:
        self._out = out
        self._kinds: list[_Kind] = []

    def __call__(self, burst: Burst) -> str | None:
        carrier_hz = burst.offset_hz if burst.band.rate_hz else burst.carrier
        duration = burst.duration_s if burst.band.rate_hz else burst.extent
        alike = [kind for kind in self._kinds if 1 / SAME_DURATION < duration / kind.duration < SAME_DURATION]
        kind = min(alike, key=lambda kind: abs(kind.carrier_hz - carrier_hz), default=None)
        if kind is None or abs(kind.carrier_hz - carrier_hz) > SAME_CARRIER_HZ:
            if len(self._kinds) == MAX_SORTED:
                return None
            self._kinds.append(kind := _Kind(self._claim_folder(), carrier_hz, duration))
        kind.carrier_hz += 0.3 * (carrier_hz - kind.carrier_hz)
        kind.duration += 0.3 * (duration - kind.duration)
        return kind.name

    def _claim_folder(self) -> str:
        self._out.mkdir(parents=True, exist_ok=True)
        numbers = count(1)
        while True:
            with suppress(FileExistsError):
                (folder := self._out / f"unnamed-{next(numbers)}").mkdir()
                return folder.name


class Rtl433:
    """The id that rtl_433 reads. It is fed with our own samples, since two programs cannot share a dongle."""

    def __init__(self) -> None:
        self.status = Status()
        self._decoding = Decoding[Burst](self.status, lossless=True)
        self._decoding.wait_until_started()

    def __call__(self, burst: Burst) -> str | None:
        self._decoding.add([(burst, burst)])
        self._decoding.take()
        return burst.claimed_id if burst.decoded else None

    def close(self) -> None:
        self._decoding.close()
