"""The down-converter: shift, low-pass and keep one sample in so many."""

from functools import lru_cache

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .compiled import compiled

OVERSAMPLING = 1.5  # the output rate over the width of the flat passband
HALF_SPAN = 6  # output samples that the filter reaches to each side
TABLE = 256  # samples of the oscillator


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
def _mix(parts: Float32Array, shift: float, first: int, dc: complex, real: Float32Array, imag: Float32Array) -> None:
    """Shift interleaved samples into separate I and Q, by one short table of the oscillator, turned for each use."""
    count = len(parts) // 2
    cosines, sines = np.empty(TABLE, np.float32), np.empty(TABLE, np.float32)
    leap, step = 1 + 0j, np.exp(-2j * np.pi * shift)
    for index in range(TABLE):
        cosines[index], sines[index], leap = leap.real, leap.imag, leap * step
    turn, dc_real, dc_imag = np.exp(-2j * np.pi * (shift * first % 1)), np.float32(dc.real), np.float32(dc.imag)
    for start in range(0, count, TABLE):
        turn_real, turn_imag = np.float32(turn.real), np.float32(turn.imag)
        for index in range(min(TABLE, count - start)):
            place = np.uint64(start + index)  # unsigned indices spare a test that would stop vectorisation
            i, q = parts[place + place] - dc_real, parts[place + place + np.uint64(1)] - dc_imag
            cosine = cosines[index] * turn_real - sines[index] * turn_imag
            sine = cosines[index] * turn_imag + sines[index] * turn_real
            real[place], imag[place] = i * cosine - q * sine, i * sine + q * cosine
        turn *= leap


@compiled
def _mix_and_filter(
    parts: Float32Array, shift: float, taps: Float32Array, divisor: int, first: int, dc: complex
) -> Complex64Array:
    count, half = len(parts) // 2, len(taps) // 2
    padded = np.zeros((len(taps) + 15) // 16 * 16, np.float32)  # to whole vectors
    padded[: len(taps)] = taps
    mixed = np.empty((2, count + len(padded) + 2 * divisor), np.float32)
    mixed[:, :half] = mixed[:, half + count :] = 0
    real, imag = mixed[0], mixed[1]
    _mix(parts, shift, first, dc, real[half:], imag[half:])
    output = np.empty((count + divisor - 1) // divisor, np.complex64)
    for place in range(0, len(output), 2):  # two at a time, which share the loads of the taps
        i = q = next_i = next_q = np.float32(0)
        for index in range(len(padded)):
            here, later, tap = (
                np.uint64(place * divisor + index),
                np.uint64((place + 1) * divisor + index),
                padded[index],
            )
            i, q = i + tap * real[here], q + tap * imag[here]
            next_i, next_q = next_i + tap * real[later], next_q + tap * imag[later]
        output[min(place + 1, len(output) - 1)] = complex(next_i, next_q)
        output[place] = complex(i, q)
    return output
