"""Coarse spectra of a stream, for the live page."""

from collections import deque
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from ...signals.arrays import TINY, Complex64Array, power

BINS = 256
ROW_S = 0.04
_PROBES = 24
_MAX_ROWS = 50  # the latest, of a file that plays faster than they are taken
_TAPER = np.hanning(BINS).astype(np.float32)


class Waterfall:
    """One row for each ROW_S of the stream, made from a few spectra so that its cost does not grow with the rate."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, int, Complex64Array]] = deque(maxlen=_MAX_ROWS * _PROBES)  # with the row's span
        self._peak = np.zeros(BINS, np.float32)
        self._span = 0, BINS

    def add(self, samples: Complex64Array, position: int, rate_hz: float) -> None:
        """Only keeps the frames: reads are many and short, and their spectra cost less when worked out together."""
        length = max(BINS, int(rate_hz * ROW_S))
        stride = max(BINS, length // _PROBES)
        for start in range(-position % stride, len(samples) - BINS + 1, stride)[-_MAX_ROWS * _PROBES :]:
            self._frames.append(((position + start) // length * length, length, samples[start : start + BINS].copy()))

    def take(self) -> list[dict[str, Any]]:
        """The rows that have ended since the last call."""
        rows = []
        for span, frames in groupby(self._frames, itemgetter(0, 1)):
            if span != self._span and self._peak.any():
                levels = 10 * np.log10(np.fft.fftshift(self._peak) / BINS**2 + 1e-14)
                rows.append({"start": self._span[0], "length": self._span[1], "db": levels.astype(int).tolist()})
                self._peak[:] = 0
            spectra = power(np.fft.fft(np.array([frame for *_, frame in frames]) * _TAPER))
            self._span, self._peak = span, np.maximum(self._peak, spectra.max(axis=0) + TINY)
        self._frames.clear()
        return rows
