"""Samples to bursts. Training, files, requests and live streams all pass through here."""

from collections.abc import Callable, Iterator

import numpy as np

from .arrays import Complex64Array
from .detection.burst import Burst
from .detection.detector import Detector, Spacing
from .formats.recording import Capture
from .tuner import Band, Tuner

Progress = Callable[[int], None]


class Frontend:
    """Tunes one unbroken stream to `wanted` and finds its bursts.

    A burst's `start` and `length` count the samples as they came in. Its samples and carrier are at `rate_hz`.
    """

    def __init__(self, spacing: Spacing, given: Band, wanted: Band, first_sample: int = 0, quantum: float = 0) -> None:
        self._tuner = Tuner(given, wanted)
        self.rate_hz = self._tuner.rate_hz
        self.detector = Detector(self.rate_hz, spacing, quantum / self._tuner.stretch**0.5)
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


def scan(capture: Capture, spacing: Spacing, wanted: Band, advance: Progress | None = None) -> Iterator[list[Burst]]:
    """The bursts of a capture, a batch at a time. `advance` is told how many more samples have been read."""
    frontend = Frontend(spacing, capture.band.filled_from(wanted), wanted, capture.start, capture.format.quantum)
    for chunk in capture.chunks():
        if bursts := frontend.push(chunk):
            yield bursts
        if advance:
            advance(len(chunk))
    if bursts := frontend.finish():
        yield bursts
