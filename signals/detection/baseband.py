"""The down-converter: shift, low-pass and keep one sample in so many."""

from functools import lru_cache

import numpy as np

from ..arrays import Complex64Array, Float32Array

OVERSAMPLING = 1.5  # the output rate over the width of the flat passband
HALF_SPAN = 6  # output samples that the filter reaches to each side
_PIECE = 1 << 15  # input samples worked on at a time, to stay in the cache


def divisor_for(rate_hz: float, passband_hz: float) -> int:
    """The largest divisor of the rate that leaves a flat passband this wide."""
    return max(1, int(rate_hz / (OVERSAMPLING * passband_hz)))


@lru_cache(64)
def _lowpass(divisor: int) -> Float32Array:
    """A Kaiser-windowed sinc: flat within 0.01 dB over the passband, and 60 dB down on all that would alias into it."""
    time = np.arange(-HALF_SPAN * divisor, HALF_SPAN * divisor) / divisor
    taps = np.sinc(time) * np.i0(6.2 * np.sqrt(1 - (time / HALF_SPAN) ** 2))
    return (taps / taps.sum()).astype(np.float32)


def oscillator(frequency: float, first: float, count: int) -> Complex64Array:
    """exp(2 pi j f n) for `count` values of n from `first`, with f in cycles per sample."""
    side = int(count**0.5) + 1
    index = np.arange(side)
    turns = np.stack([frequency * (first + side * index), frequency * index]) % 1
    coarse, fine = np.exp(2j * np.pi * turns).astype(np.complex64)
    return (coarse[:, None] * fine).ravel()[:count]


def down_convert(samples: Complex64Array, shift: float, divisor: int, first: int = 0) -> Complex64Array:
    """Move `shift`, in cycles per input sample, to zero, and divide the rate by `divisor`.

    y[m] = sum_k h[k] x[mD + k] exp(-2 pi j shift (first + mD + k)). There is no delay: y[m] is at x[mD], and x is
    taken as zero beyond its ends. `first` is the position of x[0] in its stream, so that pieces agree in phase.
    """
    if divisor == 1:
        return samples * oscillator(-shift, first, len(samples))
    margin = HALF_SPAN * divisor
    padded = np.pad(samples.astype(np.complex64, copy=False), (margin, margin + -len(samples) % divisor))
    return down_convert_inside(padded, shift, divisor, first - margin)


def down_convert_inside(
    samples: Complex64Array, shift: float, divisor: int, first: int, dc: complex = 0
) -> Complex64Array:
    """`down_convert` without the first and last HALF_SPAN outputs, which depend on what lies beyond the ends."""
    span = 2 * HALF_SPAN
    taps = _lowpass(divisor) * oscillator(-shift, -HALF_SPAN * divisor, span * divisor)
    taps, rows = taps.reshape(span, divisor), samples.reshape(-1, divisor)
    output = np.empty(len(rows) - span, np.complex64)
    step = max(_PIECE // divisor, 2048)
    for done in range(0, len(output), step):
        # Polyphase form: one matrix product, whose diagonals add up to the output.
        products = taps @ rows[done : done + step + span].T
        down, along = products.strides
        diagonals = np.ndarray((span, products.shape[1] - span), np.complex64, products, 0, (down + along, along))
        diagonals.sum(axis=0, out=output[done : done + step])
    output -= dc * taps.sum()
    output *= oscillator(-shift * divisor, first / divisor + HALF_SPAN, len(output))
    return output
