"""The compiled loops of the down-converter."""

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .compiled import compiled

TABLE = 256  # samples of the oscillator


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
def filter_mixed(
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
