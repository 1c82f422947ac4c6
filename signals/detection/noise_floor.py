"""The noise in every cell, as a shape over the bins times a level for each frame.

The shape is learnt slowly, and holds the receiver's filter and its spurs. The level is read from each frame's own
quiet bins, so it follows impulses and gain steps at once.
"""

import numpy as np

from ..arrays import TINY, Complex64Array, Float32Array, FloatArray, IntArray
from .compiled import compiled
from .spectrogram import BLOCK_FRAMES, Grid

FIRST_BLOCKS = 4  # the first shape is taken from these
MEMORY_BLOCKS = 24
DEPTH = 1e-5  # a bin this far under the passband is empty, as in a resampled file: it holds only the window's leakage
QUIET_SHARE = 0.4  # of a frame's bins, which give its level
HOLD_S = 2.5  # a raised bin is kept out of the shape for this long, and then only if its signal is strong and varies
STRONGEST_SPUR = (
    1000  # over its bin's noise: a stronger carrier that comes on is a transmitter, which may yet send data
)


class NoiseFloor:
    def __init__(self, grid: Grid, shape: Float32Array, least: float) -> None:
        """`least` is the power below which nothing counts, such as that of one step of the converter."""
        self._empty = max(DEPTH * float(np.sort(shape)[-grid.bins // 16]), 1e-12 * float(shape.max()), TINY)
        self._shape = np.maximum(shape, max(least, self._empty), dtype=np.float32)
        self._unusual = np.zeros(grid.bins, np.int32)  # blocks for which each bin has been far from the shape
        self._hold = grid.frames(HOLD_S) // BLOCK_FRAMES
        self._least = max(least, TINY)
        self._factors = -1 / np.log(1 - (np.arange(grid.bins + 1) + 0.5) / (grid.bins + 1))
        self._state = np.array([FIRST_BLOCKS, 1.0, 0.0])  # blocks learnt from; usual level; blocks away from it

    def whiten(
        self,
        samples: Complex64Array,
        spectra: Complex64Array,
        ratios: Float32Array,
        scales: Float32Array,
        noise: Float32Array,
    ) -> None:
        """Fill in each cell's power over its noise, each frame's level, and each block's noise.

        Shapes: `spectra` and `ratios` (frames, bins); `scales` (frames,); `noise` (blocks, bins).
        """
        _whiten(
            samples, spectra.view(np.float32), self._shape, self._unusual, self._state, self._factors, self._hold,
            self._least, self._empty, ratios, scales, noise,
        )  # fmt: skip


@compiled
def _level(ratios: Float32Array, frame: int, guess: float, factors: FloatArray) -> float:
    """The mean of a frame's noise, from the share s of bins under a bound b: level = b / -ln(1 - s).

    `factors` holds 1 / -ln(1 - s) for each number of bins.
    """
    bins = ratios.shape[1]
    quantile = -np.log(1 - QUIET_SHARE)
    low, high = 0.0, np.inf
    for _ in range(12):
        bound, under = np.float32(guess * quantile), np.int32(0)
        for index in range(bins):
            under = np.int32(under + np.int32(ratios[frame, index] < bound))
        share = (under + 0.5) / (bins + 1)
        estimate = guess * quantile * factors[under]
        if abs(share - QUIET_SHARE) < 0.15:
            return estimate
        low, high = (guess, high) if share < QUIET_SHARE else (low, guess)
        guess = estimate if low == 0 or high == np.inf else np.sqrt(low * high)
    return guess


@compiled
def _median(values: FloatArray) -> float:
    """By counting, which for so few is quicker than sorting."""
    median = 0.0
    for value in values:
        under = 0
        for index in range(len(values)):
            under += values[index] < value
        median = max(median, value if under <= len(values) // 2 else 0.0)
    return median


@compiled
def _spare_wide_signal(samples: Complex64Array, levels: FloatArray, usual: float, shape: float) -> None:
    """Put risen levels back to `usual` if what fills the band is too steady for noise's kurtosis of 2."""
    bins, count, kurtosis = len(samples) // BLOCK_FRAMES, 0, 0.0
    filled = np.zeros(BLOCK_FRAMES, np.bool_)
    for frame in range(BLOCK_FRAMES):
        if levels[frame] > 2.5 * usual:
            total = squares = 0.0
            part = samples[frame * bins : frame * bins + min(bins, 256)]
            dc = part.sum() / len(part)
            for value in part:
                strength = float((value.real - dc.real) ** 2 + (value.imag - dc.imag) ** 2)
                total, squares = total + strength, squares + strength * strength
            if total > 0 and 5 * levels[frame] * shape > total / len(part):
                filled[frame] = True
                count, kurtosis = count + 1, kurtosis + squares * len(part) / total**2
    if count >= 3 and kurtosis < 1.55 * count:
        for frame in range(BLOCK_FRAMES):
            levels[frame] = usual if filled[frame] else levels[frame]


@compiled
def _learn(
    shape: Float32Array,
    noise: Float32Array,
    sums: Float32Array,
    squares: Float32Array,
    unusual: IntArray,
    hold: int,
    step: float,
    empty: float,
) -> None:
    """Move the shape a step towards a block's mean powers, given the sums of its ratios and of their squares."""
    low, high = np.float32(0.55 * BLOCK_FRAMES), np.float32(1.8 * BLOCK_FRAMES)
    total = count = np.float32(0)
    for index in range(len(shape)):
        usual = np.float32((low < sums[index]) & (sums[index] < high))
        total, count = total + usual * sums[index] * noise[index] / shape[index], count + usual
    if not count:
        return
    scale = count / total  # so that the bins which learn do not drift from those which are held
    for index in range(len(shape)):
        held = (sums[index] <= low) | (sums[index] >= high)
        unusual[index] = min(max(unusual[index] + (4 if sums[index] <= low else 1 if held else -2), 0), 2 * hold)
        settled = False
        if held and unusual[index] > hold:
            steady = squares[index] * np.float32(BLOCK_FRAMES / 1.15) < sums[index] * sums[index]
            spur = steady and sums[max(index - 4, 0) : index + 5].max() < STRONGEST_SPUR * BLOCK_FRAMES
            settled = spur or sums[index] < 10 * BLOCK_FRAMES
        weight = np.float32(step) if settled | (not held) else np.float32(0)
        seen = sums[index] * noise[index] * scale
        shape[index] = max(shape[index] + weight * (seen - shape[index]), np.float32(empty))


@compiled
def _whiten(
    samples: Complex64Array,
    parts: Float32Array,
    shape: Float32Array,
    unusual: IntArray,
    state: FloatArray,
    factors: FloatArray,
    hold: int,
    least: float,
    empty: float,
    ratios: Float32Array,
    scales: Float32Array,
    noise: Float32Array,
) -> None:
    bins = len(shape)
    scatter = 1.7 / np.sqrt(bins) + 0.02  # of a frame's level in plain noise
    inverse, sums, squares = np.empty(bins, np.float32), np.empty(bins, np.float32), np.empty(bins, np.float32)
    levels = np.empty(BLOCK_FRAMES)
    for block in range(len(noise)):
        first = block * BLOCK_FRAMES
        # A bin that happens to have been learnt too low would give most of the false alarms.
        noise[block, :2], noise[block, -2:] = shape[:2], shape[-2:]
        below, here, above, used = shape[:-4], shape[2:-2], shape[4:], noise[block, 2:-2]
        for index in range(bins - 4):
            used[index] = max(here[index], min(below[index], above[index]))
        typical = unused = np.float32(0)
        for index in range(bins):
            inverse[index] = np.float32(1) / noise[block, index]
            typical += inverse[index]
            unused += np.float32(shape[index] < np.float32(2 * empty))
        lowest = max(least * typical / bins, 1.0 if unused > bins / 8 else 0.0)  # empty bins would drag the level down
        for frame in range(BLOCK_FRAMES):
            row, total = first + frame, np.float32(0)
            for index in range(bins):
                real, imaginary = parts[row, 2 * index], parts[row, 2 * index + 1]
                ratios[row, index] = min((real * real + imaginary * imaginary) * inverse[index], np.float32(1e30))
                total += ratios[row, index]
            limit = max(lowest, 1e-7 * total / bins)
            guess = max(min(state[1], total / bins), limit, 1e-4 * total / bins)
            levels[frame] = max(_level(ratios, row, guess, factors), limit) if total > 0 else limit
        _spare_wide_signal(
            samples[first * bins : (first + BLOCK_FRAMES) * bins], levels, state[1], bins / float(typical)
        )
        level = _median(levels)

        sums[:], squares[:] = 0, 0
        for frame in range(BLOCK_FRAMES):
            row, rise = first + frame, levels[frame] / level
            scales[row] = level * (rise * (1 + scatter) if rise > 1 + 2 * scatter else 1)
            scale = np.float32(1 / scales[row])
            for index in range(bins):
                ratio = ratios[row, index] * scale
                ratios[row, index] = ratio
                sums[index] += ratio
                squares[index] += ratio * ratio

        for index in range(bins):
            noise[block, index] *= np.float32(level)
        # Splatter raises the level and clipping lowers it, and both bend the spectrum. Only a lasting change is gain.
        away = abs(np.log(level / state[1])) > 0.1 + scatter / 2 and state[0] > FIRST_BLOCKS
        state[2] = state[2] + 1 if away else 0
        if 0 < state[2] < hold // 2 and 1e-3 < level / state[1] < 1e3:
            continue
        state[0] += 1
        state[1] = level if state[2] else state[1] + (level - state[1]) / min(state[0] - FIRST_BLOCKS, MEMORY_BLOCKS)
        _learn(shape, noise[block], sums, squares, unusual, hold, 1 / min(state[0], MEMORY_BLOCKS), empty)
