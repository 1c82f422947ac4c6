"""Compiled loops that look for two levels in a burst's amplitude and in its frequency, over windows of any length."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, FloatArray
from .compiled import compiled

CELLS = 384  # windows that are sampled at each length
FEWEST_CELLS = 10
BINS = 48
LIT = 0.35  # of the upper amplitude; below it there is no frequency to measure
HYSTERESIS = 0.3  # of the way from the middle to either level
NOISE_FIT = 0.66  # two levels explain 0.64 of the variance of Gaussian noise, whose runs are not worth finding
LOW, HIGH, DARK = 0, 1, 2
AMPLITUDE, FREQUENCY = 0, 1  # the tracks
WINDOW, FIT, LOWER, UPPER, SHARE, FOUR = range(6)  # a Split as a row of an array


class Split(NamedTuple):
    window: float  # samples that were averaged
    fit: float  # the share of the variance that two levels explain: 0.64 for noise, 0.81 for a sine
    lower: float
    upper: float
    share: float  # of the time at the upper level
    four: float  # 1 if it keeps to four even levels, and 0 by chance


class Rhythm(NamedTuple):
    changes: int  # between the levels
    unit: float  # the shortest usual run
    usual: float  # the share of runs near the commonest length
    grid: float  # 1 if every run is a whole number of units, and 0 by chance


@compiled
def running_sums(samples: Complex64Array, centre: float) -> tuple[FloatArray, np.ndarray]:
    """Of |x[n]|, and of x[n] conj(x[n - 1]) about `centre`, so that any window costs one subtraction."""
    sizes, turns = np.zeros(len(samples)), np.zeros(len(samples), np.complex128)
    back = np.exp(-2j * np.pi * centre)
    for index in range(1, len(samples)):
        now = samples[index]
        sizes[index] = sizes[index - 1] + np.sqrt(now.real * now.real + now.imag * now.imag)
        turns[index] = turns[index - 1] + now * np.conj(samples[index - 1]) * back
    return sizes, turns


@compiled
def _cycles(turn: complex) -> float:
    """The angle over 2 pi, to a thousandth of a radian and several times quicker than atan2."""
    x, y = abs(turn.real), abs(turn.imag)
    ratio = (y - x) / (y + x + 1e-300)
    square = ratio * ratio
    angle = np.pi / 4 + ratio * (0.995354 + square * (0.079331 * square - 0.288679))
    return np.copysign(np.pi / 2 - np.copysign(np.pi / 2 - angle, turn.real), turn.imag) / (2 * np.pi)


@compiled
def _split(values: FloatArray, weights: FloatArray, into: FloatArray) -> None:
    """Otsu's two levels; the share of the variance that they explain; and how well four even levels would do."""
    least, most = np.inf, -np.inf
    for index in range(len(values)):
        if weights[index] > 0:
            least = min(least, values[index])
            most = max(most, values[index])
    into[:] = 0
    if not most > least:
        return
    masses, moments, scale = np.zeros(BINS), np.zeros(BINS), BINS / (most - least)
    mass = moment = squares = 0.0
    for index in range(len(values)):
        if weights[index] > 0:
            value, weight = values[index] - least, weights[index]
            place = min(max(int(value * scale), 0), BINS - 1)
            masses[place] += weight
            moments[place] += weight * value
            mass += weight
            moment += weight * value
            squares += weight * value * value
    best = under = under_moment = 0.0
    for place in range(BINS - 1):
        under, under_moment = under + masses[place], under_moment + moments[place]
        # A few impulses are not a level.
        if 0.025 * mass < under < 0.975 * mass:
            lower, upper = under_moment / under, (moment - under_moment) / (mass - under)
            between = under * (mass - under) * (upper - lower) ** 2 / mass
            if between > best:
                best, into[SHARE] = between, 1 - under / mass
                into[LOWER], into[UPPER] = least + lower, least + upper
    if best:
        into[FIT] = best / (squares - moment * moment / mass)
        for place in range(BINS):
            if masses[place]:
                steps = (least + moments[place] / masses[place] - into[LOWER]) / (into[UPPER] - into[LOWER]) * 2
                into[FOUR] += (4 * abs(steps - np.rint(steps)) - 1) * masses[place] / mass


@compiled
def best_splits(sizes: FloatArray, turns: np.ndarray) -> tuple[FloatArray, float]:
    """The clearest split of the amplitude and of the frequency, shaped (2, 6); and the steadiest sweep.

    A sweep's steadiness is the excess of windows whose frequency moves one way over those that move the other.
    """
    best, split, four = np.zeros((2, 6)), np.zeros((2, 6)), np.full(2, -1.0)
    best[:, WINDOW] = 1
    amplitudes, frequencies, weights, ones = np.empty(CELLS), np.empty(CELLS), np.empty(CELLS), np.ones(CELLS)
    sweep, window = 0.0, 1
    while len(sizes) > FEWEST_CELLS * window:
        room, count, rising = len(sizes) - 2 * window - 1, min(CELLS, 2 * len(sizes) // window), 0.0
        for cell in range(count):
            jitter = cell * 0.618034 - int(cell * 0.618034)  # so that the cells do not keep step with the keying
            start = int((cell + jitter) * room / count)
            turn = turns[start + window] - turns[start]
            amplitudes[cell], frequencies[cell] = (sizes[start + window] - sizes[start]) / window, _cycles(turn)
            rising += np.sign(((turns[start + 2 * window] - turns[start + window]) * np.conj(turn)).imag)
        _split(amplitudes[:count], ones, split[AMPLITUDE])
        for cell in range(count):
            level = min(amplitudes[cell] / (split[AMPLITUDE, UPPER] + 1e-30), 1)
            weights[cell] = level * level * (level > LIT)
        _split(frequencies[:count], weights, split[FREQUENCY])
        chance = (window / len(sizes)) ** 0.5  # few windows split well by luck
        for track in range(2):
            split[track, WINDOW], split[track, FIT] = window, split[track, FIT] - chance
            four[track] = max(four[track], split[track, FOUR] - 1.2 * max(chance, CELLS**-0.5))
            if split[track, FIT] > best[track, FIT]:
                for column in range(6):
                    best[track, column] = split[track, column]
        sweep = max(sweep, abs(rising) / count - 1.5 * chance)
        window *= 2
    best[0, FOUR], best[1, FOUR] = four[0], four[1]
    return best, sweep


@compiled
def sliced(sizes: FloatArray, turns: np.ndarray, splits: FloatArray, track: int) -> tuple[FloatArray, np.ndarray]:
    """The length and state of each run of a track, but for the last."""
    window, lower, upper = int(splits[track, WINDOW]), splits[track, LOWER], splits[track, UPPER]
    stride, middle, dark = max(1, window // 4), (lower + upper) / 2, LIT * splits[AMPLITUDE, UPPER] * window
    times, states = np.empty(len(sizes) // stride + 1), np.empty(len(sizes) // stride + 1, np.int8)
    count, state, before, crossed, scale = 0, -1, 0.0, 0.0, 2 / (upper - lower + 1e-30)
    # A pulse is timed low on its edges: its start is off frequency and partly filtered out, and rtl_433 times it so.
    edge = -HYSTERESIS if track == AMPLITUDE else 0.0
    for start in range(0, (len(sizes) - window) * (splits[track, FIT] > NOISE_FIT), stride):
        size = sizes[start + window] - sizes[start]
        value = ((_cycles(turns[start + window] - turns[start]) if track else size / window) - middle) * scale
        if (value - edge) * (before - edge) < 0:
            crossed = start - stride * (value - edge) / (value - before)
        before, new = value, HIGH if value > HYSTERESIS else LOW if value < -HYSTERESIS else state
        if track and size < dark:
            new = DARK
        if new != state:
            times[count], states[count] = start if new == DARK or state == DARK else crossed, new
            count, state = count + 1, new
    count = max(count, 1)
    return times[1:count] - times[: count - 1], states[: count - 1]


@compiled
def rhythm(lengths: FloatArray, states: np.ndarray) -> tuple[int, float, float, float]:
    """A Rhythm. Runs beside a pause are left out, as an oscillator is off its frequency while it starts or stops."""
    runs, count, high = np.empty(CELLS), 0, 0
    for index in range(1, len(lengths) - 1):
        if count < CELLS and max(states[index - 1], states[index], states[index + 1]) < DARK:
            runs[count] = lengths[index]
            count, high = count + 1, high + states[index]
    runs, changes = runs[:count], 2 * min(high, count - high)
    if changes < 2:
        return 0, 1.0, 0.0, 0.0
    masses, places = np.zeros(160), np.empty(len(runs), np.int64)
    for index in range(len(runs)):
        places[index] = min(int(8 * np.log(max(runs[index], 0.5) * 2)) + 1, 156)
        masses[places[index]] += 1 / len(runs)
    first, fullest = 0, 0.0
    for place in range(157):
        fullest = max(fullest, masses[place] + masses[place + 1])
    while masses[first] + masses[first + 1] < 0.3 * fullest:
        first += 1
    total = shortest = grid = near = 0.0
    for index in range(len(runs)):
        if first <= places[index] <= first + 3:
            total, shortest = total + runs[index], shortest + 1
    unit = max(total / shortest, 0.5)
    for run in runs:
        if run < 4.5 * unit:
            grid, near = grid + 1 - 4 * abs(run / unit - np.rint(run / unit)), near + 1
    return changes, unit, fullest, grid / (near + 2)


@compiled
def lower_carrier(samples: Complex64Array, sizes: FloatArray, split: FloatArray) -> float:
    """The amplitude that is left between pulses, without the noise: S^2 = 2 M2^2 - M4 for a steady carrier."""
    window = int(split[WINDOW])
    middle, second, fourth, count = (split[LOWER] + split[UPPER]) / 2 * window, 0.0, 0.0, 0
    for index in range(window + 1, len(sizes) - window, 1 + len(sizes) // (8 * CELLS)):
        # Judged by the windows to either side, as choosing a sample by its own size would make noise look steady.
        if max(sizes[index - 1] - sizes[index - 1 - window], sizes[index + window] - sizes[index]) < middle:
            strength = float(samples[index].real) ** 2 + float(samples[index].imag) ** 2
            second, fourth, count = second + strength, fourth + strength * strength, count + 1
    return max((2 - 2 / (count + 1) ** 0.5) * (second / count) ** 2 - fourth / count, 0) ** 0.25 if count else 0.0
