"""Spectral correlation and coherence by the FFT accumulation method."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Complex64Array, FloatArray, power
from .rows import fft


class CyclicSpectrum(NamedTuple):
    """Magnitudes on a grid shaped (cycles, frequencies), in cycles per sample."""

    cycles: FloatArray  # -1 to 1
    frequencies: FloatArray  # -0.5 to 0.5
    correlation: FloatArray  # a density: at a cycle of 0 it is the power spectrum
    coherence: FloatArray  # 0 to 1


def cyclic_spectrum(samples: Complex64Array, conjugate: bool = False, channels: int = 64) -> CyclicSpectrum:
    """S(a, f) = <X(f + a/2) conj(X(f - a/2))>, or with `conjugate`, <X(a/2 + f) X(a/2 - f)>.

    The samples are split into `channels` bands, and the product of each pair of bands is transformed over time.
    There must be at least 2 * `channels` samples.
    """
    hop, taper = channels // 4, np.hanning(channels + 2)[1:-1]
    frames = sliding_window_view(samples, channels)[::hop]
    count = len(frames) // 4 * 4
    bins = np.arange(channels) - channels // 2
    bands = fft.fftshift(fft.fft(frames[:count] * taper), axes=1) / np.linalg.norm(taper)
    bands = (bands * np.exp(-2j * np.pi * np.outer(np.arange(count) * hop, bins) / channels)).T.astype(np.complex64)
    density = power(bands).mean(axis=1) + 1e-30

    # A pair of bands covers the cycles within half a band of its own, at half the resolution of the record.
    fine = np.arange(-(count // 4), count // 4)
    correlation, coherence = np.zeros((2, (2 * channels + 1) * len(fine), channels), np.float32)
    for first, band in zip(bins.tolist(), bands, strict=True):
        sizes = np.abs(fft.fft(band * (bands if conjugate else bands.conj()), 2 * count)[:, fine]) / count
        cycle, frequency = (first + bins, first - bins) if conjugate else (first - bins, first + bins)
        at = ((cycle[:, None] + channels) * len(fine) + fine + len(fine) // 2, (frequency[:, None] + channels) // 2)
        correlation[at] = sizes
        coherence[at] = sizes / np.sqrt(density[first + channels // 2] * density[:, None])
    cycles = (np.arange(len(correlation)) - len(fine) // 2) / (len(fine) * channels) - 1
    return CyclicSpectrum(cycles, bins / channels, correlation, coherence)
