"""Samples to bursts. Training, files, requests and live streams all pass through here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from .arrays import Complex64Array, require_finite
from .detection.adsb.detector import AdsbDetector
from .detection.burst import Burst
from .detection.source import Source
from .errors import InputError
from .formats.mapping import release_pages
from .formats.names import parse_hz
from .formats.recording import Capture, Recording
from .tuner import Band, Tuner

USUAL_RATE_HZ = 250e3  # with no bundle, each burst is cut at least this wide
SHORT_CHUNK = 1 << 15  # the detector refuses bad samples as it goes, but never looks at a stream shorter than a frame
THREADED_SAMPLES = 1 << 20  # a capture that is longer, and is all there, is worth both cores
HELD_SAMPLES = 1 << 25  # of a file, which count as the process's memory until they are released

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Watch:
    """What to look for in a stream."""

    band: Band = field(default_factory=Band)  # a bundle's: it supplies a missing rate or centre, and the least rate
    adsb: bool = False  # frames are found by their preamble and checksum, in `band` alone
    limits_hz: tuple[float, float] | None = None  # of carriers; offsets where the centre is not known
    least_rate_hz: float | None = None  # of a baseband, where that is not the rate of `band`
    channel_hz: float = 0.0  # a stream at a lower rate cannot hold the bundle's bursts
    iq: bool = True  # False where bursts are only listed, which is quicker: their `samples` may then be empty

    @staticmethod
    def parse_limits(text: str) -> tuple[float, float]:
        """LOW:HIGH, such as 433.8M:434.1M or -100k:100k."""
        if len(edges := text.split(":")) != 2:
            raise InputError(f"cannot read {text[:40]!r} as a band; write it like 433.8M:434.1M")
        low, high = map(parse_hz, edges)
        if not low < high:
            raise InputError(f"the band {text[:40]!r} must rise from LOW to HIGH, as in 433M:434M")
        return low, high

    def check(self, given: Band) -> Band:
        """Refuse a stream that cannot be watched, and return its band with the gaps filled."""
        given = given.filled_from(self.band)
        rate_hz = given.known_rate_hz
        if self.adsb:
            Tuner(given, self.band)
        elif rate_hz < 0.99999 * self.channel_hz:
            raise InputError(
                f"the sample rate is {rate_hz:,.0f} S/s, but the model needs at least {self.channel_hz:,.0f} S/s"
            )
        elif not self.limits_hz and not given.overlaps(self.band):  # which is usually a mistake
            raise InputError(
                f"the centre frequency is {given.centre_hz:,.0f} Hz, which at this sample rate does not cover"
                f" the model's {self.band.centre_hz:,.0f} Hz; if that is right, say what to watch with --band"
            )
        low, high = ((given.centre_hz or 0) + side * rate_hz / 2 for side in (-1, 1))
        if self.limits_hz and not (self.limits_hz[0] < high and low < self.limits_hz[1]):
            offsets = "; with no centre frequency, give it as offsets" * (given.centre_hz is None)
            raise InputError(f"--band lies outside the {low:,.0f} to {high:,.0f} Hz that the samples cover{offsets}")
        return given

    def admits(self, burst: Burst) -> bool:
        if not self.limits_hz:
            return True
        return self.limits_hz[0] <= (burst.frequency_hz or burst.offset_hz) <= self.limits_hz[1]


WHOLE_BAND = Watch()


class Frontend:
    """Finds the bursts of one unbroken stream. A burst's `start` and `length` count the samples as they came in."""

    def __init__(
        self, watch: Watch, given: Band, first_sample: int = 0, quantum: float = 0, whole: Source | None = None
    ) -> None:
        """Where the `whole` stream is at hand, `scan` goes through it. Otherwise its samples are given to `push`."""
        given = watch.check(given)
        self._watch, self._given, self._first_sample = watch, given, first_sample
        self._tuner = Tuner(given, watch.band if watch.adsb else given)
        if watch.adsb:
            self._detector = AdsbDetector(self._tuner.band, quantum / self._tuner.stretch**0.5)
        else:
            from .detection.band_detector import BandDetector  # bursts that are already cut do without it

            least_rate_hz = min(watch.least_rate_hz or watch.band.rate_hz or USUAL_RATE_HZ, given.known_rate_hz)
            self._detector = BandDetector(given, quantum, least_rate_hz, whole, watch.iq)

    def push(self, samples: Complex64Array) -> list[Burst]:
        if len(samples) < SHORT_CHUNK:
            require_finite(samples)
        return self._placed(self._detector.push(self._tuner.push(samples)))

    def scan(self) -> Iterator[tuple[list[Burst], int]]:
        """Yields bursts, and how many more samples have been read."""
        assert not isinstance(self._detector, AdsbDetector)
        return ((self._placed(bursts), count) for bursts, count in self._detector.scan())

    def finish(self) -> list[Burst]:
        rest = self._detector.push(self._tuner.push(np.zeros(0, np.complex64), last=True))
        return self._placed(rest + self._detector.finish())

    def _placed(self, bursts: list[Burst]) -> list[Burst]:
        for burst in bursts:
            burst.start = self._first_sample + round(burst.start * self._tuner.stretch)
            burst.length = round(burst.length * self._tuner.stretch)
            burst.shift_hz -= self._tuner.shift * self._given.known_rate_hz
        return list(filter(self._watch.admits, bursts))


def scan(recording: Recording, watch: Watch, advance: Progress | None = None) -> Iterator[list[Burst]]:
    """The bursts of a recording, a batch at a time. `advance` is told how many more samples have been read."""
    held = 0
    for captures in _unbroken(recording.captures):
        first = captures[0]
        if first.burst:
            if watch.admits(burst := saved_burst(first, watch.band)):
                yield [burst]
            continue
        whole = Source.of(first) if len(captures) == 1 and len(first) > THREADED_SAMPLES and not watch.adsb else None
        frontend = Frontend(watch, first.band, first.start, first.format.quantum, whole)
        chunks = (chunk for capture in captures for chunk in capture.chunks())
        for bursts, count in frontend.scan() if whole else ((frontend.push(chunk), len(chunk)) for chunk in chunks):
            yield from filter(None, [bursts])
            if advance:
                advance(count)
            if (held := held + count) > HELD_SAMPLES:
                release_pages(first.data)
                held = 0
        yield from filter(None, [frontend.finish()])
    for capture in recording.captures[:1]:
        release_pages(capture.data)


def _unbroken(captures: list[Capture]) -> list[list[Capture]]:
    """In groups that run on from each other. A saved burst stands alone."""
    groups: list[list[Capture]] = []
    for capture in captures:
        if not (groups and capture.follows) or capture.burst or groups[-1][0].burst:
            groups.append([])
        groups[-1].append(capture)
    return groups


def saved_burst(capture: Capture, usual: Band) -> Burst:
    """A burst that was detected before it was saved, and has too little noise about it to be detected again."""
    assert capture.burst
    require_finite(samples := capture.read(0, len(capture)))
    return replace(capture.burst, samples=samples, band=capture.band).placed_in(usual)
