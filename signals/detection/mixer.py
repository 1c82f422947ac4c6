"""The compiled loops of the down-converter.

The oscillator is folded into the taps, y[m] = exp(-j w m D) sum_k h[k] exp(-j w k) x[m D + k], so that nothing but the
filter runs at the input's rate.
"""

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .kernels import entry, kernel
from .simd import LANES, PAIRS, Vector, load, scratch, shuffle, splat, store_part, swapped
from .source import Source, read, source_of

TILE = 2048  # input samples that are decoded at a time

_even_pairs = shuffle(lane for lane in range(2 * LANES) if not lane & 2)
_odd_pairs = shuffle(lane for lane in range(2 * LANES) if lane & 2)
_reals = shuffle(lane & ~1 for lane in range(LANES))
_imaginaries = shuffle(lane | 1 for lane in range(LANES))


@kernel
def sinc(time: float) -> float:
    return np.sin(np.pi * time) / (np.pi * time) if time else 1.0


@kernel
def room_for(taps: int, divisor: int) -> int:
    """The samples of working memory that `convert` needs."""
    return 3 * (taps + PAIRS) + TILE + PAIRS * (divisor + 1)


@kernel
def _folded(one: Vector, other: Vector) -> Vector:
    return _even_pairs(one, other) + _odd_pairs(one, other)


@kernel
def _joined(real: Vector, imaginary: Vector) -> Vector:
    """real + j imaginary, where both are complex."""
    return real + swapped(imaginary, imaginary) * (-1 + 1j)


@kernel
def _four_outputs(tile: Complex64Array, start: int, divisor: int, taps: Complex64Array) -> Vector:
    """Each is the sum of two neighbouring pairs of lanes. `taps` alternates vectors of real and imaginary parts."""
    a_real = a_imag = b_real = b_imag = c_real = c_imag = d_real = d_imag = splat(0)
    for index in range(0, len(taps) // 2, PAIRS):
        real, imaginary, place = load(taps, 2 * index), load(taps, 2 * index + PAIRS), start + index
        a, b = load(tile, place), load(tile, place + divisor)
        c, d = load(tile, place + 2 * divisor), load(tile, place + 3 * divisor)
        a_real, a_imag = a_real + a * real, a_imag + a * imaginary
        b_real, b_imag = b_real + b * real, b_imag + b * imaginary
        c_real, c_imag = c_real + c * real, c_imag + c * imaginary
        d_real, d_imag = d_real + d * real, d_imag + d * imaginary
    early = _folded(_joined(a_real, a_imag), _joined(b_real, b_imag))
    return _folded(early, _folded(_joined(c_real, c_imag), _joined(d_real, d_imag)))


@kernel
def convert(
    source: Source,
    start: int,
    dc: complex,
    shift: float,
    taps: Float32Array,
    divisor: int,
    room: Complex64Array,
    output: Complex64Array,
) -> None:
    """Fill `output`, whose first sample lies at the source's position `start`. The oscillator's phase is 0 at 0."""
    half, length = len(taps) // 2, len(taps) + -len(taps) % PAIRS
    room = room[PAIRS - np.int64(room.ctypes.data) // 8 % PAIRS :]  # from the start of a cache line
    tuned, tile = room[: 2 * length], room[2 * length :]
    turn, step = np.exp(2j * np.pi * (shift * half % 1)), np.exp(-2j * np.pi * shift)
    for index in range(length):
        tap, place = turn * (taps[index] if index < len(taps) else 0), 2 * index - index % PAIRS
        tuned[place], tuned[place + PAIRS] = complex(tap.real, tap.real), complex(tap.imag, tap.imag)
        turn *= step
    turns, leap, step = scratch(PAIRS, np.complex64), 1 + 0j, np.exp(-2j * np.pi * (shift * divisor % 1))
    for index in range(PAIRS):
        turns[index], leap = leap, leap * step

    turn, at_once = np.exp(-2j * np.pi * (shift * start % 1)), (TILE // (PAIRS * divisor) + 1) * PAIRS
    for first in range(0, len(output), at_once):
        part = output[first : first + at_once]
        rounded = len(part) + -len(part) % PAIRS
        read(source, start + first * divisor - half, dc, tile[: (rounded - 1) * divisor + length])
        for index in range(0, len(part), PAIRS):
            early = _four_outputs(tile, index * divisor, divisor, tuned)
            sums = _folded(early, _four_outputs(tile, (index + 4) * divisor, divisor, tuned))
            phases = _joined(load(turns, 0) * turn.real, load(turns, 0) * turn.imag)
            store_part(part, index, _joined(sums * _reals(phases, phases), sums * _imaginaries(phases, phases)))
            turn *= leap


@entry
def convert_array(
    samples: Complex64Array,
    shift: float,
    taps: Float32Array,
    divisor: int,
    room: Complex64Array,
    output: Complex64Array,
) -> None:
    convert(source_of(samples), 0, 0j, shift, taps, divisor, room, output)
