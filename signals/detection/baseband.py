"""The down-converter: shift, low-pass and keep one sample in so many."""

from functools import lru_cache

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .compiled import compiled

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
    return mix_and_filter(samples, shift, lowpass(divisor), divisor, first)


def mix_and_filter(
    samples: Complex64Array, shift: float, taps: Float32Array, divisor: int = 1, first: int = 0, dc: complex = 0
) -> Complex64Array:
    """`down_convert` through any filter of odd length, after subtracting `dc`."""
    parts = np.require(samples, np.complex64, ["C", "A", "W"]).view(np.float32)
    return _mix_and_filter(parts, float(shift), taps, int(divisor), int(first), complex(dc))


@compiled
def _mix_and_filter(
    parts: Float32Array, shift: float, taps: Float32Array, divisor: int, first: int, dc: complex
) -> Complex64Array:
    """The taps are shifted instead of the samples, and only the outputs are turned. `parts` interleaves I and Q."""
    half, length = len(taps) // 2, (2 * len(taps) + 31) // 32 * 32  # whole vectors
    for_real, for_imaginary = np.zeros(length, np.float32), np.zeros(length, np.float32)
    turn, step, gain = np.exp(2j * np.pi * shift * half), np.exp(-2j * np.pi * shift), 0j
    for index in range(len(taps)):
        tap = taps[index] * turn
        for_real[2 * index], for_real[2 * index + 1] = tap.real, -tap.imag
        for_imaginary[2 * index], for_imaginary[2 * index + 1] = tap.imag, tap.real
        turn, gain = turn * step, gain + tap
    turn, step = np.exp(-2j * np.pi * (shift * first % 1)), np.exp(-2j * np.pi * shift * divisor)
    output = np.empty((len(parts) // 2 + divisor - 1) // divisor, np.complex64)
    for place in range(len(output)):
        origin = 2 * (place * divisor - half)
        real = imaginary = np.float32(0)
        for index in range(max(0, -origin), min(length, len(parts) - origin)):
            value = parts[np.uint64(origin + index)]  # unsigned indices spare a test that would stop vectorisation
            real += value * for_real[np.uint64(index)]
            imaginary += value * for_imaginary[np.uint64(index)]
        output[place] = (complex(real, imaginary) - dc * gain) * turn
        turn *= step
    return output
