"""Coarse spectra of a stream, for the live page."""

from collections import deque
from typing import Any

import numpy as np

from ...signals.arrays import Complex64Array, power

BINS = 256
ROW_S = 0.04
_PROBES = 24
_TAPER = np.hanning(BINS).astype(np.float32)


class Waterfall:
    """One row for each ROW_S of the stream, made from a few spectra so that its cost does not grow with the rate."""

    def __init__(self) -> None:
        self._rows: deque[dict[str, Any]] = deque(maxlen=50)
        self._peak = np.zeros(BINS, np.float32)
        self._row = 0

    def add(self, samples: Complex64Array, position: int, rate_hz: float) -> None:
        span = max(BINS, int(rate_hz * ROW_S))
        stride = max(BINS, span // _PROBES)
        starts = np.arange(-position % stride, len(samples) - BINS + 1, stride)[-len(self._peak) * 4 :]
        if not len(starts):
            return
        spectra = power(np.fft.fft(samples[starts[:, None] + np.arange(BINS)] * _TAPER))
        rows = (position + starts) // span
        for row in np.unique(rows).tolist():
            if row != self._row:
                levels = 10 * np.log10(np.fft.fftshift(self._peak) / BINS**2 + 1e-14)
                self._rows.append({"start": self._row * span, "length": span, "db": levels.astype(int).tolist()})
                self._row, self._peak = row, np.zeros(BINS, np.float32)
            self._peak = np.maximum(self._peak, spectra[rows == row].max(axis=0))

    def take(self) -> list[dict[str, Any]]:
        return [self._rows.popleft() for _ in range(len(self._rows))]
