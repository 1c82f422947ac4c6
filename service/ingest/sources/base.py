"""The contract between a source and its reader."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from ....signals.arrays import Complex64Array
from ....signals.detection.burst import Burst
from ....signals.tuner import Band

POLL_S = 0.1  # the longest that a read may block


class SourceError(Exception):
    """The source has failed. It is closed, and opened again shortly."""


@dataclass(frozen=True)
class Gap:
    """The next samples do not follow on from the last."""

    lost: int = 0  # samples, where that is known
    overflow: bool = True  # False where nothing went wrong, as between the captures of a file


@dataclass(frozen=True)
class Retune:
    band: Band


@dataclass(frozen=True)
class Packet:
    """One burst that the sender has already cut."""

    samples: Complex64Array
    burst: Burst | None = None  # where it was detected and saved by us


@dataclass(frozen=True)
class Garbage:
    reason: str


class End:
    """A finite source has nothing more."""


Event = Complex64Array | Gap | Retune | Packet | Garbage | End


class Source(Protocol):
    band: Band  # as first opened
    quantum: float  # the step between sample values, or 0
    silence_limit_s: float | None  # after this long without samples it is reopened

    def read(self) -> Iterable[Event]:
        """What has arrived, in order. Waits at most POLL_S."""
        ...

    def close(self) -> None: ...
