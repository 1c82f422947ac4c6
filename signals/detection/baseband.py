"""The down-converter: shift, low-pass and keep one sample in so many."""

from math import factorial

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .kernels import entry, kernel
from .mixer import convert_array, room_for, sinc

OVERSAMPLING = 1.5  # the output rate over the width of the flat passband
HALF_SPAN = 6  # output samples that the filter reaches to each side
_BESSEL = tuple((6.2 / 2) ** (2 * order) / factorial(order) ** 2 for order in range(14, -1, -1))  # I0(6.2 sqrt(x))


@kernel
def divisor_for(rate_hz: float, passband_hz: float) -> int:
    """The largest divisor of the rate that leaves a flat passband this wide."""
    return max(1, int(rate_hz / (OVERSAMPLING * passband_hz)))


@kernel
def lowpass_length(divisor: int) -> int:
    return 2 * HALF_SPAN * divisor - 1


@entry
def fill_lowpass(divisor: int, taps: Float32Array) -> None:
    """A Kaiser-windowed sinc: flat within 0.01 dB over the passband, and 60 dB down on all that would alias into it."""
    half, total = len(taps) // 2, 0.0
    for index in range(half + 1):
        time, window = index / divisor, 0.0
        for term in _BESSEL:
            window = window * (1 - (time / HALF_SPAN) ** 2) + term
        taps[half - index] = taps[half + index] = sinc(time) * window
        total += taps[half + index] * (2 if index else 1)
    for index in range(len(taps)):
        taps[index] /= total


def down_convert(samples: Complex64Array, shift: float, divisor: int) -> Complex64Array:
    """Move `shift`, in cycles per input sample, to zero, and divide the rate by `divisor`.

    y[m] = sum_k h[k] x[mD + k] exp(-2 pi j shift (mD + k)). There is no delay: y[m] is at x[mD], and x is
    taken as zero beyond its ends.
    """
    if divisor > 1:
        fill_lowpass(divisor, taps := np.empty(lowpass_length(divisor), np.float32))
        return mix_and_filter(samples, shift, taps, divisor)
    # A plain shift does without the kernels, which would add 40 MB to processes that need them for nothing else.
    side = int(len(samples) ** 0.5) + 1
    coarse, fine = np.exp(-2j * np.pi * shift * np.arange(side) * [[side], [1]]).astype(np.complex64)
    return np.multiply(samples, np.outer(coarse, fine).ravel()[: len(samples)], dtype=np.complex64)


def mix_and_filter(samples: Complex64Array, shift: float, taps: Float32Array, divisor: int = 1) -> Complex64Array:
    """`down_convert` through any filter of odd length."""
    room = np.empty(room_for(len(taps), divisor), np.complex64)
    output = np.empty(-(-len(samples) // divisor), np.complex64)
    convert_array(np.ascontiguousarray(samples, np.complex64), shift, taps, divisor, room, output)
    return output
