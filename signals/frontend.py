"""Samples to bursts. Training, files, requests and live streams all pass through here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .adsb.detector import AdsbDetector
from .arrays import Complex64Array
from .detection.burst import Burst
from .detection.detector import Detector, Spacing, require_finite
from .formats.recording import Capture, Recording
from .tuner import Band, Tuner

Progress = Callable[[int], None]


class Found(NamedTuple):
    bursts: list[Burst]
    rate_hz: float | None  # of their samples


class Frontend:
    """Tunes one unbroken stream to `wanted` and finds its bursts.

    A burst's `start` and `length` count the samples as they came in. Its samples and carrier are at `rate_hz`.
    """

    def __init__(self, spacing: Spacing, given: Band, wanted: Band, first_sample: int = 0, quantum: float = 0) -> None:
        self._tuner = Tuner(given, wanted)
        self.rate_hz = self._tuner.rate_hz
        quantum /= self._tuner.stretch**0.5
        self.detector = (AdsbDetector if spacing.adsb else Detector)(self.rate_hz, spacing, quantum)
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


def scan(recording: Recording, spacing: Spacing, wanted: Band, advance: Progress | None = None) -> Iterator[Found]:
    """The bursts of a recording, a batch at a time. `advance` is told how many more samples have been read."""
    frontend = None
    for capture in recording.captures:
        band = capture.band.filled_from(wanted)
        if frontend and not capture.follows:
            yield from _found(frontend.finish(), frontend.rate_hz)
            frontend = None
        if capture.burst:
            yield Found([saved_burst(capture, wanted)], wanted.filled_from(band).rate_hz)
            continue
        frontend = frontend or Frontend(spacing, band, wanted, capture.start, capture.format.quantum)
        for chunk in capture.chunks():
            yield from _found(frontend.push(chunk), frontend.rate_hz)
            if advance:
                advance(len(chunk))
    if frontend:
        yield from _found(frontend.finish(), frontend.rate_hz)


def saved_burst(capture: Capture, wanted: Band) -> Burst:
    """A burst that was detected before it was saved, and has too little noise about it to be detected again."""
    assert capture.burst
    burst, samples = capture.burst, capture.read(0, len(capture))
    require_finite(samples)
    if capture.band.rate_hz is None:
        return replace(burst, samples=samples)
    tuner = Tuner(capture.band, wanted)
    lead, extent = round(burst.lead / tuner.stretch), round(burst.extent / tuner.stretch)
    carrier = (burst.carrier + tuner.shift) * tuner.stretch
    return replace(burst, samples=tuner.push(samples, last=True), lead=lead, extent=extent, carrier=carrier)


def _found(bursts: list[Burst], rate_hz: float) -> list[Found]:
    return [Found(bursts, rate_hz)] if bursts else []
