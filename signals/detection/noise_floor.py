"""The noise in every cell, as a shape over the bins times a level for each frame.

The shape is learnt slowly, and holds the receiver's filter and its spurs. The level is read from each frame's own
quiet bins, so it follows impulses and gain steps at once.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from ..arrays import TINY, Complex64Array, Float32Array, Float64Array
from .kernels import State, kernel
from .reductions import kurtosis, peak_of, strengths_of, sum_of
from .simd import (
    LANES,
    PAIRS,
    Vector,
    above,
    aligned,
    bit_count,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    scratch,
    splat,
    store,
    total,
    transpose,
    where_above,
)
from .spectrogram import BLOCK_FRAMES, Grid

FIRST_BLOCKS = 4  # the first shape is taken from these
MEMORY_BLOCKS = 24
DEPTH = 1e-5  # a bin this far under the passband is empty, as in a resampled file: it holds only the window's leakage
QUIET_SHARE = 0.4  # of a frame's bins, which give its level
HOLD_S = 2.5  # a raised bin is kept out of the shape for this long, and then only if its signal is strong and varies
PAUSE_WEIGHT = 16  # blocks of signal that one quiet block cancels, so that no run of bursts is taken for noise
KEYED = 3.0  # the kurtosis of a bin over a block, 2 for noise, from which it holds pulses and is not learnt
STRONGEST_SPUR = 1000  # over its bin's noise: a stronger carrier that comes on is a transmitter, and may yet send data
LEARNT, USUAL, AWAY = range(3)  # the blocks learnt from; the usual level; the blocks for which it has been another

_QUANTILE = -log(1 - QUIET_SHARE)
_LOW, _HIGH = 0.55 * BLOCK_FRAMES, 1.8 * BLOCK_FRAMES  # between which the ratios of a bin of noise add up


@dataclass(frozen=True)
class NoiseFloor(State):
    shape: Float32Array
    unusual: Float32Array  # blocks for which each bin has been far from the shape
    state: Float64Array
    factors: Float64Array  # ln(1 - QUIET_SHARE) / ln(1 - s) for each number of bins, whose share is s
    hold: int  # blocks
    least: float  # the power below which nothing counts, such as that of one step of the converter
    empty: float

    @classmethod
    def starting_at(cls, shape: Float32Array, grid: Grid, least: float) -> "NoiseFloor":
        empty = max(DEPTH * float(np.sort(shape)[-grid.bins // 16]), 1e-12 * float(shape.max()), TINY)
        return cls(
            shape=np.maximum(shape, max(least, empty), dtype=np.float32),
            unusual=aligned(grid.bins),
            state=np.array([FIRST_BLOCKS, 1.0, 0.0]),
            factors=-_QUANTILE / np.log(1 - (np.arange(grid.bins + 1) + 0.5) / (grid.bins + 1)),
            hold=grid.frames(HOLD_S) // BLOCK_FRAMES,
            least=least,
            empty=empty,
        )


@kernel
def _levels(floor: NoiseFloor, ratios: Float32Array, means: Vector, lowest: float, levels: Float32Array) -> None:
    """The mean of each frame's noise, from the share s of its bins under a bound b: level = b / -ln(1 - s).

    Shapes: (bins, LANES) -> (LANES,).
    """
    bins, limits = len(floor.shape), maximum(maximum(means * 1e-7, lowest), 1e-37)
    lows, highs, counts = scratch(LANES, np.float32), scratch(LANES, np.float32), scratch(LANES, np.float32)
    store(levels, 0, maximum(maximum(minimum(means, floor.state[USUAL]), limits), means * 1e-4))
    store(lows, 0, splat(0))
    store(highs, 0, splat(np.inf))
    unsettled = above(means, 0)
    for _ in range(12):
        if not unsettled:
            break
        bounds, early, late = load(levels, 0) * _QUANTILE, splat(0), splat(0)
        for place in range(0, bins * LANES, 2 * LANES):
            early += where_above(bounds, load(ratios, place), 1, 0)
            late += where_above(bounds, load(ratios, place + LANES), 1, 0)
        store(counts, 0, early + late)
        shares, waiting = (early + late + 0.5) * (1 / (bins + 1)), unsettled
        too_low = above(QUIET_SHARE, shares)
        unsettled &= ~(above(shares, QUIET_SHARE - 0.15) & above(QUIET_SHARE + 0.15, shares))
        while waiting:
            lane = np.uint64(lowest_bit(waiting))
            waiting &= waiting - 1
            guess = levels[lane]
            levels[lane] = guess * floor.factors[np.uint32(counts[lane])]
            if unsettled >> np.int64(lane) & 1:
                (lows if too_low >> np.int64(lane) & 1 else highs)[lane] = guess
                if lows[lane] > 0 and highs[lane] < np.inf:
                    levels[lane] = np.sqrt(np.float64(lows[lane]) * highs[lane])
    store(levels, 0, maximum(load(levels, 0), limits))


@kernel
def _median(levels: Float32Array) -> float:
    """Of a block's frames, by counting, which for so few is quicker than sorting."""
    early, late, median = load(levels, 0), load(levels, LANES), np.float32(0)
    for level in levels:
        under = bit_count(above(level, early) | above(level, late) << LANES)
        median = max(median, level if under <= BLOCK_FRAMES // 2 else np.float32(0))
    return np.float64(median)


@kernel
def _spare_wide_signal(samples: Complex64Array, levels: Float32Array, flat: int, usual: float, shape: float) -> None:
    """Put risen levels back to `usual` if what fills the band is too steady for noise's kurtosis of 2.

    `flat` has a bit for each frame that no narrow signal dominates.
    """
    bins = len(samples) // BLOCK_FRAMES
    centred, strengths = scratch(min(bins, 256), np.complex64), scratch(min(bins, 256), np.float32)
    risen = flat & (above(load(levels, 0), 2.5 * usual) | above(load(levels, LANES), 2.5 * usual) << LANES)
    filled, kurtoses = 0, 0.0
    while risen and bit_count(risen | filled) >= 3:
        frame, sums = lowest_bit(risen), splat(0)
        risen &= risen - 1
        for index in range(0, len(centred), PAIRS):
            sums += load(samples, frame * bins + index)
        dc = complex(total(sums * (1 + 0j)), total(sums * 1j)) * (1 / len(centred))
        for index in range(0, len(centred), PAIRS):
            store(centred, index, load(samples, frame * bins + index) - dc)
        if 0 < sum_of(strengths_of(centred, strengths)) / len(centred) < 5 * levels[frame] * shape:
            filled, kurtoses = filled | 1 << frame, kurtoses + kurtosis(strengths)
    if bit_count(filled) >= 3 and kurtoses < 1.55 * bit_count(filled):
        for frame in range(BLOCK_FRAMES):
            levels[frame] = usual if filled >> frame & 1 else levels[frame]


@kernel
def _learn(floor: NoiseFloor, noise: Float32Array, sums: Float32Array, squares: Float32Array, step: float) -> None:
    """Move the shape a step towards a block's mean powers, given the sums of its ratios and of their squares."""
    shape, weights = floor.shape, scratch(len(sums), np.float32)
    seen, count = splat(0), splat(0)
    for index in range(0, len(shape), LANES):
        ratios = load(sums, index)
        usual = where_above(ratios, _LOW, where_above(_HIGH, ratios, 1, 0), 0)
        usual = where_above(load(squares, index) * (BLOCK_FRAMES / KEYED), ratios * ratios, 0, usual)
        seen, count = seen + usual * ratios * load(noise, index) / load(shape, index), count + usual
        store(weights, index, usual)
    if not total(count):
        return
    scale = total(count) / total(seen)  # so that the bins which learn do not drift from those which are held
    for index in range(0, len(shape), LANES):
        change = where_above(load(weights, index), 0, -PAUSE_WEIGHT, where_above(load(sums, index), _LOW, 1, 4))
        unusual = minimum(maximum(load(floor.unusual, index) + change, 0), 2 * floor.hold)
        store(floor.unusual, index, unusual)
        overdue = above(unusual, floor.hold) & above(1, load(weights, index))
        while overdue:
            held = index + lowest_bit(overdue)
            overdue &= overdue - 1
            steady = squares[held] * (BLOCK_FRAMES / 1.15) < np.float64(sums[held]) ** 2
            keyed = squares[held] * (BLOCK_FRAMES / KEYED) > np.float64(sums[held]) ** 2
            spur = steady and peak_of(sums[max(held - 4, 0) : held + 5]) < STRONGEST_SPUR * BLOCK_FRAMES
            weights[held] = spur or (sums[held] < 10 * BLOCK_FRAMES and not keyed)
        old = load(shape, index)
        moved = old + step * (load(sums, index) * load(noise, index) * scale - old)
        store(shape, index, maximum(where_above(load(weights, index), 0, moved, old), floor.empty))


@kernel
def whiten(
    floor: NoiseFloor,
    samples: Complex64Array,
    powers: Float32Array,
    cells: Float32Array,
    scales: Float32Array,
    noise: Float32Array,
) -> None:
    """From a block's powers, which are used up, fill in each cell over its noise, and each frame's and bin's noise.

    Shapes: `powers` (2, bins, LANES); `cells` (frames, bins); `scales` (frames,); `noise` (bins,).
    """
    shape, state, bins = floor.shape, floor.state, len(floor.shape)
    inverse, sums, squares = scratch(bins, np.float32), scratch(bins, np.float32), scratch(bins, np.float32)
    levels, square = scratch(BLOCK_FRAMES, np.float32), scratch(LANES * LANES, np.float32)
    # A bin that happens to have been learnt too low would give most of the false alarms.
    noise[0], noise[1], noise[-2], noise[-1] = shape[0], shape[1], shape[-2], shape[-1]
    for start in range(2, bins, LANES):
        index = min(start, bins - 2 - LANES)
        store(noise, index, maximum(load(shape, index), minimum(load(shape, index - 2), load(shape, index + 2))))
    unused = flat = 0
    for index in range(0, bins, LANES):
        store(inverse, index, 1 / load(noise, index))
        unused += bit_count(above(2 * floor.empty, load(shape, index)))
    typical = sum_of(inverse) / bins
    lowest = max(floor.least * typical, 1.0 if unused > bins / 8 else 0.0)  # empty bins would drag the level down

    for first in range(0, BLOCK_FRAMES, LANES):
        ratios, summed = powers[first * bins :], splat(0)
        for index in range(bins):
            ratio = minimum(load(ratios, index * LANES) * inverse[index], 1e30)
            store(ratios, index * LANES, ratio)
            prefetch(cells, first * bins + index * LANES)
            summed += ratio
        _levels(floor, ratios, summed * (1 / bins), lowest, levels[first:])
        flat |= above(load(levels, first) * (20 * bins), summed) << first
    _spare_wide_signal(samples, levels, flat, state[USUAL], 1 / typical)

    level, scatter = _median(levels), 1.7 / np.sqrt(bins) + 0.02  # of a frame's level in plain noise
    for frame in range(0, BLOCK_FRAMES, LANES):
        risen = load(levels, frame)
        store(scales, frame, where_above(risen, level * (1 + 2 * scatter), risen * (1 + scatter), level))
        store(levels, frame, 1 / load(scales, frame))
    for index in range(0, bins, LANES):
        ratios, squared = splat(0), splat(0)
        for first in range(0, BLOCK_FRAMES, LANES):
            transpose(powers, first * bins + index * LANES, LANES, square, 0, LANES)
            for lane in range(LANES):
                ratio = load(square, lane * LANES) * levels[first + lane]
                store(cells, (first + lane) * bins + index, ratio)
                ratios, squared = ratios + ratio, squared + ratio * ratio
        store(sums, index, ratios)
        store(squares, index, squared)
        store(noise, index, load(noise, index) * level)

    # Splatter raises the level and clipping lowers it, and both bend the spectrum. Only a lasting change is gain.
    away = abs(np.log(level / state[USUAL])) > 0.1 + scatter / 2 and state[LEARNT] > FIRST_BLOCKS
    state[AWAY] = state[AWAY] + 1 if away else 0
    if 0 < state[AWAY] < floor.hold // 2 and 1e-3 < level / state[USUAL] < 1e3:
        return
    state[LEARNT] += 1
    state[USUAL] += (level - state[USUAL]) / min(state[LEARNT] - FIRST_BLOCKS, MEMORY_BLOCKS)
    if away:
        state[USUAL] = level
    _learn(floor, noise, sums, squares, 1 / min(state[LEARNT], MEMORY_BLOCKS))
