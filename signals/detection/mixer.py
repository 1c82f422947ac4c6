"""The compiled loops of the down-converter."""

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .kernels import entry, kernel
from .reductions import fill
from .simd import LANES, PAIRS, Vector, load, scratch, shuffle, splat, store, store_part, swapped
from .source import Source, expect, read, source_of

TILE = 2048  # input samples that are decoded and shifted at a time, or as many as a group needs
GROUP = PAIRS * PAIRS  # outputs that are worked out together
TABLE = 128  # samples of the oscillator

_even_pairs = shuffle(lane for lane in range(2 * LANES) if not lane & 2)
_odd_pairs = shuffle(lane for lane in range(2 * LANES) if lane & 2)


@kernel
def sinc(time: float) -> float:
    return np.sin(np.pi * time) / (np.pi * time) if time else 1.0


@kernel
def room_for(taps: int, divisor: int) -> int:
    """The samples of working memory that `convert` needs."""
    return 2 * taps + TILE + GROUP * divisor + TABLE + 8 * PAIRS


@kernel
def _folded(one: Vector, other: Vector) -> Vector:
    return _even_pairs(one, other) + _odd_pairs(one, other)


@kernel
def _turned(samples: Vector, real: Vector, imaginary: Vector) -> Vector:
    """Times a complex factor, whose imaginary part is given negated in the lanes of I."""
    return samples * real + swapped(samples, samples) * imaginary


@kernel
def _mix(samples: Complex64Array, table: Complex64Array, turn: complex, leap: complex) -> None:
    """Multiply by an oscillator: by its table, and by a turn for each use of that. The samples fill whole tables."""
    for start in range(0, len(samples), TABLE):
        real, imaginary = splat(turn.real), splat(complex(-turn.imag, turn.imag))
        for index in range(0, TABLE, PAIRS):
            mixed = _turned(load(samples, start + index), load(table, index), load(table, TABLE + index))
            store(samples, start + index, _turned(mixed, real, imaginary))
        turn *= leap


@kernel
def _filter_group(samples: Complex64Array, taps: Complex64Array, divisor: int, sums: Complex64Array) -> None:
    """Fill `sums` with a vector for each output, whose pairs add up to it. The taps begin with a vector of zeros.

    Loads that straddle cache lines cost double. Outputs that are eight apart lie alike within their lines, so they
    share one such load of the taps, and read whole lines of samples.
    """
    apart = PAIRS * divisor
    for phase in range(PAIRS):
        start, lead = phase * divisor & -PAIRS, phase * divisor % PAIRS
        a = b = c = d = e = f = g = h = splat(0)
        for index in range(0, len(taps) - 2 * PAIRS + lead, PAIRS):
            weights, place = load(taps, PAIRS + index - lead), start + index
            a, b = a + weights * load(samples, place), b + weights * load(samples, place + apart)
            c, d = c + weights * load(samples, place + 2 * apart), d + weights * load(samples, place + 3 * apart)
            e, f = e + weights * load(samples, place + 4 * apart), f + weights * load(samples, place + 5 * apart)
            g, h = g + weights * load(samples, place + 6 * apart), h + weights * load(samples, place + 7 * apart)
        for row, vector in enumerate((a, b, c, d, e, f, g, h)):
            store(sums, row * GROUP + phase * PAIRS, vector)


@kernel
def _four_outputs(sums: Complex64Array, place: int) -> Vector:
    early = _folded(load(sums, place), load(sums, place + PAIRS))
    return _folded(early, _folded(load(sums, place + 2 * PAIRS), load(sums, place + 3 * PAIRS)))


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
    room = room[PAIRS - np.int64(room.ctypes.data) // 8 % PAIRS :]  # from the start of a cache line
    paired, tile = room[: len(taps) + 2 * PAIRS], room[len(taps) + 3 * PAIRS & -PAIRS :]
    fill(paired.view(np.float32), 0.0)
    for index in range(len(taps)):
        paired[PAIRS + index] = complex(taps[index], taps[index])
    table, sums = scratch(2 * TABLE, np.complex64), scratch(GROUP * PAIRS, np.complex64)
    leap, step = 1 + 0j, np.exp(-2j * np.pi * shift)
    for index in range(TABLE):
        table[index], table[TABLE + index] = complex(leap.real, leap.real), complex(-leap.imag, leap.imag)
        leap *= step

    at_once = (TILE // (GROUP * divisor) + 1) * GROUP
    for first in range(0, len(output), at_once):
        part, position = output[first : first + at_once], start + first * divisor - len(taps) // 2
        needed, spanned = (
            (len(part) - 1) * divisor + len(taps),
            (len(part) + -len(part) % GROUP) * divisor + len(paired),
        )
        read(source, position, dc, tile[:needed])
        fill(tile[needed : spanned + TABLE].view(np.float32), 0.0)
        _mix(tile[: needed + -needed % TABLE], table, np.exp(-2j * np.pi * (shift * position % 1)), leap)
        for group in range(0, len(part), GROUP):
            expect(source, position + needed + group * divisor, GROUP * divisor)
            _filter_group(tile[group * divisor :], paired, divisor, sums)
            for index in range(0, min(GROUP, len(part) - group), PAIRS):
                early, late = _four_outputs(sums, index * PAIRS), _four_outputs(sums, (index + 4) * PAIRS)
                store_part(part, group + index, _folded(early, late))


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
