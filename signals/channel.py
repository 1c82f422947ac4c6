"""A burst's own channel: how wide it is, and the filter that keeps nothing else."""

from functools import lru_cache
from math import isnan

import numpy as np
from msgspec.structs import replace

from .arrays import Float32Array, power
from .detection.baseband import mix_and_filter
from .detection.burst import Burst

OCCUPIED = 0.95  # of the power lies within the bandwidth
BINS = 64
HALF_SPAN = 4.0  # of the filter, in reciprocals of its width


def bandwidth_of(burst: Burst) -> float:
    """In hertz, as the detector measured it. A burst that was cut or saved without that is measured here."""
    if not isnan(burst.bandwidth_hz):
        return burst.bandwidth_hz
    body = burst.centred().body
    frames = np.pad(body, (0, -len(body) % BINS)).reshape(-1, BINS)
    spectrum = np.fft.fftshift(power(np.fft.fft(frames * np.hanning(BINS))).sum(axis=0))
    below = np.maximum(spectrum - 2 * np.quantile(spectrum, 0.1) - spectrum.max() / 50, 0).cumsum()
    low, high = np.searchsorted(below, below[-1] * np.array([1 - OCCUPIED, 1 + OCCUPIED]) / 2)
    return float(high - low + 1) / BINS * burst.band.known_rate_hz


def filtered(burst: Burst, width: float) -> Burst:
    """Low-passed with no delay. `width` is between the half-amplitude points, in cycles per sample."""
    return replace(burst, samples=mix_and_filter(burst.samples, 0, _lowpass(width)))


@lru_cache(16)
def _lowpass(width: float) -> Float32Array:
    """A Kaiser-windowed sinc, flat to 0.3 of `width` from the centre and 50 dB down beyond 0.7 of it."""
    half = round(HALF_SPAN / width)
    taps = np.sinc(width * np.arange(-half, half + 1)) * np.kaiser(2 * half + 1, 4.6)
    return (taps / taps.sum()).astype(np.float32)
