"""What a live stream is made of: samples, and the events between them."""

from dataclasses import dataclass

from .arrays import Complex64Array
from .detection.burst import Burst
from .tuner import Band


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
