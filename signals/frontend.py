"""Samples to bursts. Training, files, requests and live streams all pass through here."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from .arrays import Complex64Array
from .detection.adsb.detector import AdsbDetector
from .detection.burst import Burst
from .detection.detector import Detector, Spacing, require_finite
from .formats.recording import Capture, Recording
from .tuner import Band, Tuner

Progress = Callable[[int], None]


class Frontend:
    """Tunes one unbroken stream to `wanted` and finds its bursts.

    A burst's `start` and `length` count the samples as they came in.
    """

    def __init__(self, spacing: Spacing, given: Band, wanted: Band, first_sample: int = 0, quantum: float = 0) -> None:
        self._tuner = Tuner(given, wanted)
        quantum /= self._tuner.stretch**0.5
        self.detector = (AdsbDetector if spacing.adsb else Detector)(self._tuner.band, spacing, quantum)
        self._first_sample = first_sample

    def push(self, samples: Complex64Array) -> list[Burst]:
        return self._placed(self.detector.push(self._tuner.push(samples)))

    def finish(self) -> list[Burst]:
        rest = self.detector.push(self._tuner.push(np.zeros(0, np.complex64), last=True))
        return self._placed(rest + self.detector.finish())

    def _placed(self, bursts: list[Burst]) -> list[Burst]:
        for burst in bursts:
            burst.start = self._first_sample + round(burst.start * self._tuner.stretch)
            burst.length = round(burst.length * self._tuner.stretch)
        return bursts


def scan(
    recording: Recording, spacing: Spacing, wanted: Band, advance: Progress | None = None
) -> Iterator[list[Burst]]:
    """The bursts of a recording, a batch at a time. `advance` is told how many more samples have been read."""
    frontend = None
    for capture in recording.captures:
        band = capture.band.filled_from(wanted)
        if frontend and not capture.follows:
            yield from filter(None, [frontend.finish()])
            frontend = None
        if capture.burst:
            yield [saved_burst(capture, wanted)]
            continue
        frontend = frontend or Frontend(spacing, band, wanted, capture.start, capture.format.quantum)
        for chunk in capture.chunks():
            yield from filter(None, [frontend.push(chunk)])
            if advance:
                advance(len(chunk))
    if frontend:
        yield from filter(None, [frontend.finish()])


def saved_burst(capture: Capture, wanted: Band) -> Burst:
    """A burst that was detected before it was saved, and has too little noise about it to be detected again."""
    assert capture.burst
    require_finite(samples := capture.read(0, len(capture)))
    return replace(capture.burst, samples=samples, band=capture.band).tuned_to(wanted)
