"""The down-converter: shift, low-pass and keep one sample in so many."""

from functools import lru_cache

import numpy as np

from ..arrays import Complex64Array, Float32Array

OVERSAMPLING = 1.5  # the output rate over the width of the flat passband
HALF_SPAN = 6  # output samples that the filter reaches to each side


def divisor_for(rate_hz: float, passband_hz: float) -> int:
    """The largest divisor of the rate that leaves a flat passband this wide."""
    return max(1, int(rate_hz / (OVERSAMPLING * passband_hz)))


@lru_cache(64)
def lowpass(divisor: int) -> Float32Array:
    """A Kaiser-windowed sinc: flat within 0.01 dB over the passband, and 60 dB down on all that would alias into it."""
    if divisor == 1:
        return np.ones(1, np.float32)
    time = np.arange(1 - HALF_SPAN * divisor, HALF_SPAN * divisor) / divisor
    taps = np.sinc(time) * np.i0(6.2 * np.sqrt(1 - (time / HALF_SPAN) ** 2))
    return (taps / taps.sum()).astype(np.float32)


def down_convert(samples: Complex64Array, shift: float, divisor: int, first: int = 0) -> Complex64Array:
    """Move `shift`, in cycles per input sample, to zero, and divide the rate by `divisor`.

    y[m] = sum_k h[k] x[mD + k] exp(-2 pi j shift (first + mD + k)). There is no delay: y[m] is at x[mD], and x is
    taken as zero beyond its ends. `first` is the position of x[0] in its stream, so that pieces agree in phase.
    """
    if divisor > 1:
        return mix_and_filter(samples, shift, lowpass(divisor), divisor, first)
    # A plain shift does without Numba, which would add over 100 MB to processes that need it for nothing else.
    side = int(len(samples) ** 0.5) + 1
    coarse, fine = np.exp(-2j * np.pi * shift * (np.arange(side) * [[side], [1]] + [[first], [0]])).astype(np.complex64)
    return np.multiply(samples, np.outer(coarse, fine).ravel()[: len(samples)], dtype=np.complex64)


def mix_and_filter(
    samples: Complex64Array, shift: float, taps: Float32Array, divisor: int = 1, first: int = 0, dc: complex = 0
) -> Complex64Array:
    """`down_convert` through any filter of odd length, after subtracting `dc`."""
    from .mixer import filter_mixed

    parts = np.require(samples, np.complex64, ["C", "A", "W"]).view(np.float32)
    return filter_mixed(parts, float(shift), taps, int(divisor), int(first), complex(dc))
