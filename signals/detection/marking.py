"""Which cells of the spectrogram hold a signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Float32Array, Int64Array
from .history import Past
from .kernels import State, kernel
from .simd import (
    LANES,
    Vector,
    above,
    aligned,
    load,
    lowest_bit,
    maximum,
    minimum,
    only,
    prefetch,
    scratch,
    shuffle,
    splat,
    store,
    transpose,
    where_above,
)
from .spectrogram import BLOCK_FRAMES, Grid

DEVIATIONS = 4.10747965  # of a normal variable, for false alarms of 2 in 100,000 at each scale and in each cell
SPLATTER = 0.4  # a cell masks what is under this / distance^2 of it: 6 dB above the spectrum of a hard edge
NEAREST = 0.1  # and at most this share of it
REACH = 4  # frames to each side that the widest scale takes in
MARGIN = REACH + 1  # frames that are held at each end of a block


def _threshold(frames: int, bins: int) -> float:
    """What the mean of so many cells of noise exceeds that seldom, by Wilson and Hilferty's formula.

    The powers of neighbouring bins under a Hann window have a correlation of 4/9, so fewer of them are independent.
    """
    independent = frames * bins**2 / (bins + 8 / 9 * (bins - 1))
    spread = 1 / (9 * independent)
    return (1 - spread + DEVIATIONS * spread**0.5) ** 3


FINE, _MEDIUM, _COARSE = _threshold(1, 1), 1.1 * _threshold(3, 3), 1.1 * _threshold(9, 9)

_back_1, _on_1, _back_3, _on_3 = (shuffle(range(first, first + LANES)) for first in (LANES - 1, 1, LANES - 3, 3))


@dataclass(frozen=True)
class Marks(State):
    """Of one block."""

    cells: Float32Array  # with its margins, where it wraps around the ring
    smooth: Float32Array  # the means of 3 x 3 cells, with the same margins
    bits: NDArray[np.uint16]  # one for each cell
    values: Float32Array  # of `smooth` in marked cells, for 16 frames; (bins, LANES)
    nearby: Float32Array  # the same, or that of the frame before or after if it is more

    @classmethod
    def of(cls, grid: Grid) -> "Marks":
        size = (BLOCK_FRAMES + 2 * MARGIN) * grid.bins
        bits, values, nearby = aligned(grid.block // LANES, np.uint16), *(aligned(LANES * grid.bins) for _ in range(2))
        return cls(aligned(size), aligned(size), bits, values, nearby)


@kernel
def _three_rows(cells: Float32Array, index: int, apart: int) -> Vector:
    return load(cells, index - apart) + load(cells, index) + load(cells, index + apart)


@kernel
def _three_capped(smooth: Float32Array, index: int, apart: int) -> Vector:
    """Capped so that a strong signal does not spread over the coarse scale."""
    before, after = minimum(load(smooth, index - apart), _MEDIUM), minimum(load(smooth, index + apart), _MEDIUM)
    return before + minimum(load(smooth, index), _MEDIUM) + after


@kernel
def mark(marks: Marks, past: Past, frame: int) -> Float32Array:
    """Test the block from a frame at three scales: one cell, 3 x 3 and 9 x 9. Returns its cells, with their margins."""
    bins, smooth, begin = past.bins, marks.smooth, (frame - MARGIN) % len(past.levels) * past.bins
    cells = past.ratios[begin : begin + len(smooth)]
    if len(cells) < len(smooth):
        for index in range(0, len(smooth), LANES):
            store(marks.cells, index, load(past.ratios, (begin + index) % len(past.ratios)))
        cells = marks.cells
    below, here = splat(0), _three_rows(cells, bins, bins)
    for index in range(bins, len(cells) - bins - LANES, LANES):
        beyond = _three_rows(cells, index + LANES, bins)
        store(smooth, index, (_back_1(below, here) + here + _on_1(here, beyond)) * (1 / 9))
        below, here = here, beyond
    origin = MARGIN * bins
    below, here = _three_capped(smooth, origin - LANES, 3 * bins), _three_capped(smooth, origin, 3 * bins)
    for word in range(len(marks.bits)):
        index = origin + word * LANES
        beyond, medium = _three_capped(smooth, index + LANES, 3 * bins), load(smooth, index)
        coarse = above(_back_3(below, here) + here + _on_3(here, beyond), 9 * _COARSE) & above(medium, _COARSE)
        marks.bits[word] = above(load(cells, index), FINE) | above(medium, _MEDIUM) | coarse
        below, here = here, beyond
        prefetch(cells, len(cells) + word * LANES)
    for first in range(0, BLOCK_FRAMES, LANES):
        _unmark_splatter(marks, bins, first)
    return cells


@kernel
def _mask(marks: Marks, index: int, source: Vector, strength: Vector) -> tuple[Vector, Vector]:
    """Clear what each frame's strongest source so far would explain in a bin, and return the sources after it."""
    distance, value = maximum(index - source, source - index), load(marks.values, index * LANES)
    explained = where_above(SPLATTER * strength, value * maximum(distance * distance, SPLATTER / NEAREST), 0, value)
    store(marks.values, index * LANES, explained)
    # The new source takes over if its mask will be the higher one a few bins on.
    nearby = load(marks.nearby, index * LANES)
    rival, held = nearby * ((distance + 4) * (distance + 4)), strength * 16
    return where_above(rival, held, index, source), where_above(rival, held, nearby, strength)


@kernel
def _unmark_splatter(marks: Marks, bins: int, first: int) -> None:
    """Of 16 frames, keep the marks that are more than the splatter of a stronger cell, now or a frame away.

    Each frame is given a lane, and the marked bins are gone through in both directions.
    """
    bits, smooth, words = marks.bits[first * bins // LANES :], marks.smooth[(MARGIN + first) * bins :], bins // LANES
    values, nearby = scratch(LANES * LANES, np.float32), scratch(LANES * LANES, np.float32)
    marked, count = scratch(bins, np.int32), 0
    for word in range(words):
        any_frame = 0
        for lane in range(LANES):
            any_frame |= bits[np.uint64(lane * words + word)]
        if not any_frame:
            continue
        for lane in range(LANES):
            place, chosen = lane * bins + word * LANES, bits[np.uint64(lane * words + word)]
            value = load(smooth, place)
            most = maximum(maximum(load(smooth, place - bins), value), load(smooth, place + bins))
            store(nearby, lane * LANES, only(chosen, most))
            store(values, lane * LANES, only(chosen & ~above(NEAREST * most, value), value))
        transpose(values, 0, LANES, marks.values, word * LANES * LANES, LANES)
        transpose(nearby, 0, LANES, marks.nearby, word * LANES * LANES, LANES)
        while any_frame:
            marked[count], count = word * LANES + lowest_bit(any_frame), count + 1
            any_frame &= any_frame - 1
    lower = lower_strength = upper = upper_strength = splat(0)
    for step in range(count):
        lower, lower_strength = _mask(marks, marked[step], lower, lower_strength)
        upper, upper_strength = _mask(marks, marked[count - 1 - step], upper, upper_strength)
    done = -1
    for index in marked[:count]:
        if index // LANES > done:
            done = index // LANES
            transpose(marks.values, done * LANES * LANES, LANES, values, 0, LANES)
            for lane in range(LANES):
                bits[np.uint64(lane * words + done)] = above(load(values, lane * LANES), 0)


@kernel
def marked_bins(marks: Marks, offset: int, bins: int, found: Int64Array) -> Int64Array:
    """Those of one of the block's frames, in the start of `found`."""
    words, count = marks.bits.view(np.uint32), 0
    for word in range(bins // 32):
        bits = np.int64(words[np.uint64(offset * (bins // 32) + word)])
        while bits:
            found[np.uint64(count)] = 32 * word + lowest_bit(bits)
            bits, count = bits & bits - 1, count + 1
    return found[:count]
