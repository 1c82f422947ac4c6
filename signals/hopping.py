"""Telling a transmitter that hops from several that do not.

One synthesiser's channels lie on a grid to within its own steadiness. Separate transmitters each have their own error.
"""

from math import comb, log

import numpy as np

from .arrays import BoolArray, FloatArray

USUAL_CENTRE_HZ = 433.92e6  # where the centre is not known
CHANNEL_PPM = 10.0  # carriers that are nearer than this are on one channel
STEADY_PPM = 0.25  # the least that a carrier is taken to move from one burst to the next
FALSE_GRID = 1e-3  # the chance of finding a grid among separate transmitters
MAX_CHANNELS = 64
DIVISORS = np.arange(1, 5)  # the nearest channels that were heard may be so many steps apart


def hop_of(carriers: FloatArray, ppm: float) -> float:
    """The spacing of the grid that most of one transmitter's carriers lie on, or 0. All are in one unit."""
    step, on_grid = grid_of(carriers, ppm)
    return step if 2 * on_grid.sum() > len(carriers) else 0.0


def grid_of(carriers: FloatArray, ppm: float) -> tuple[float, BoolArray]:
    """The spacing of a grid that is no coincidence, or 0, and which carriers lie on it."""
    order = np.argsort(carriers)
    parts = np.split(order, np.flatnonzero(np.diff(carriers[order]) > CHANNEL_PPM * ppm) + 1)
    on_grid = np.zeros(len(carriers), bool)
    if len(parts) < 4:  # any two lie on a grid, and three often do
        return 0.0, on_grid
    parts = sorted(parts, key=lambda part: -len(part))[:MAX_CHANNELS]
    channels = np.array([np.median(carriers[part]) for part in parts])
    apart = np.diff(np.sort(channels))
    steps = (apart[:, None] / DIVISORS).ravel()
    steps = steps[steps > CHANNEL_PPM * ppm]
    best = np.log(FALSE_GRID), 0.0, np.zeros(0, int)
    for origin in channels[:3]:
        chance, step, members = _best_grid(channels - origin, steps, STEADY_PPM * ppm)
        best = min(best, (chance + np.log(3), step, members), key=lambda grid: grid[0])
    for member in best[2]:
        on_grid[parts[member]] = True
    return best[1], on_grid


def _best_grid(offsets: FloatArray, steps: FloatArray, least: float) -> tuple[float, float, np.ndarray]:
    """The logarithm of the chance of so good a fit, with the step and the channels of the least likely one."""
    count, turns = len(offsets), np.rint(offsets / steps[:, None])
    steps = np.median(np.divide(offsets, turns, out=steps[:, None] + 0 * turns, where=turns != 0), axis=1)
    misses = np.abs(offsets - np.rint(offsets / steps[:, None]) * steps[:, None])
    shares = 2 * np.sort(misses, axis=1).clip(least)[:, 3:] / steps[:, None]
    free = np.arange(2, count - 1)  # of the best four and more, two set the grid
    ways = [log(comb(count - 2, number)) for number in free.tolist()]
    chances = free * np.log(shares) + ways + np.log(shares.size)
    row, column = np.unravel_index(chances.argmin(), chances.shape)
    return float(chances[row, column]), float(steps[row]), np.argsort(misses[row])[: column + 4]
