"""A box's place in its baseband, and the filter that keeps its neighbours out of measurements."""

from functools import lru_cache
from math import log2
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .baseband import mix_and_filter
from .spectrogram import FRAME_S


class Channel(NamedTuple):
    """Frequencies are in cycles per sample of the baseband."""

    rate_hz: float
    centre: float
    width: float
    noise: float  # the power that the noise around the box would have over the whole baseband

    @property
    def divisor(self) -> int:
        """Of the rate, which leaves about twice the width."""
        return max(1, int(0.5 / self.width))

    @property
    def taps(self) -> Float32Array:
        return _lowpass(self.width)

    @property
    def noise_inside(self) -> float:
        return self.noise * float(self.taps @ self.taps)

    @property
    def frame(self) -> int:
        """Samples from which to take a spectrum."""
        return max(32, 1 << round(log2(min(self.rate_hz * FRAME_S, 64 / self.width))))

    def narrowed(self, samples: Complex64Array, divisor: int | None = None) -> Complex64Array:
        """The channel alone, centred on zero."""
        return mix_and_filter(samples, self.centre, self.taps, divisor or self.divisor)


@lru_cache(256)
def _lowpass(width: float) -> Float32Array:
    if width > 0.6:
        return np.ones(1, np.float32)
    half = int(1.5 / width)
    time = np.arange(-half, half + 1)
    taps = np.sinc(1.5 * width * time) * np.cos(np.pi / 2 * time / (half + 1))
    return (taps / taps.sum()).astype(np.float32)


def kurtosis(strengths: Float32Array) -> float:
    """E|x|^4 / (E|x|^2)^2 from the values of |x|^2. It is 1 for a steady carrier and 2 for noise."""
    values = strengths.astype(np.float64)
    return len(values) * float(values @ values) / (float(values.sum()) ** 2 + 1e-300)
