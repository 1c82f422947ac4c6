"""How a whole burst is keyed. A frame may hold only its lead-in, one of its tones, or a handful of its symbols."""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, FloatArray
from ..detection.baseband import divisor_for, down_convert
from .compiled import compiled
from .levels import (
    AMPLITUDE,
    FREQUENCY,
    NOISE_FIT,
    Rhythm,
    Split,
    best_splits,
    lower_carrier,
    rhythm,
    running_sums,
    sliced,
)
from .rows import fft, power

BINS = 128
MOST_SEGMENTS = 512
FEWEST_SAMPLES = 64  # that narrowing leaves
RIPPLE_DEPTH, RIPPLE_INDEX = 0.1, 0.12  # clipping and drift make steps this small, which are no keying however regular


class Track(NamedTuple):
    """The amplitude or the frequency, as two levels. Lengths and frequencies are in the burst's own samples."""

    fit: float  # as a Split's
    lower: float
    upper: float
    lengths: FloatArray  # of each run
    states: np.ndarray  # LOW, HIGH or DARK


class Keying(NamedTuple):
    features: dict[str, float]
    amplitude: Track
    frequency: Track
    narrowed: Complex64Array  # the burst's band alone, at its rate over `divisor`
    divisor: int
    centre: float


@lru_cache
def _taper(bins: int) -> Float32Array:
    return np.hanning(bins + 2)[1:-1].astype(np.float32)


def _spectrum(burst: Complex64Array) -> tuple[Float32Array, int]:
    """Welch's, from -0.5 to 0.5, and the number of segments in it."""
    bins = min(BINS, 1 << (len(burst) // 8).bit_length() - 1)
    segments = burst[: len(burst) // bins * bins].reshape(-1, bins)[:: len(burst) // (bins * MOST_SEGMENTS) + 1]
    spectrum = power(fft.fft(segments * _taper(bins), overwrite_x=True)).sum(axis=0)
    return np.concatenate([spectrum[bins // 2 :], spectrum[: bins // 2]]), len(segments)


@compiled
def _band(spectrum: Float32Array, noise: float) -> tuple[float, float]:
    """The centre and width of all that stands out: both tones however far apart, and a strong carrier's sidebands."""
    bins, top, beside = len(spectrum), spectrum.argmax(), 0.0
    for place in range(top + 3, top + bins - 2):
        beside = max(beside, spectrum[place % bins])
    level = min(max(noise, beside / 20, spectrum[top] / 1000), spectrum[top] / 4)
    first, last, gap, widest, after = bins, 0, 0, 0, 0
    for place in range(2 * bins):
        if (spectrum[(place - 1) % bins] + spectrum[place % bins] + spectrum[(place + 1) % bins]) / 3 < level:
            gap += 1
            continue
        if gap > widest:
            widest, after = gap, place
        first, last, gap = min(first, place % bins), max(last, place % bins), 0
    if last - first > 0.85 * bins:  # it may straddle the edge of the band
        first, last = after, after + bins - widest - 1
    if last - first < bins / 2:
        return (first + last) / (2 * bins) % 1 - 0.5, (abs(last - first) + 2) / bins
    # Clipping scatters harmonics all round. Frequencies then wrap where least is, and at the band's edge if in doubt.
    emptiest, least = 0, np.inf
    for place in range(bins):
        around = 0.0
        for near in range(place - bins // 8, place + bins // 8 + 1):
            around += spectrum[near % bins] / (1 if place else 2)
        if around < least:
            emptiest, least = place, around
    return emptiest / bins - (emptiest > bins / 2), 1.0


def keying(burst: Complex64Array) -> Keying:
    """`burst` has unit power, and at least 64 samples."""
    spectrum, segments = _spectrum(burst)
    centre, width = _band(spectrum, np.sort(spectrum)[len(spectrum) // 4] * (1.15 + 3.5 / segments**0.5))
    divisor = min(divisor_for(1, width), len(burst) // FEWEST_SAMPLES)
    narrowed = down_convert(burst, centre, divisor) if divisor > 1 else burst
    sizes, turns = running_sums(narrowed, centre * (divisor == 1))
    splits, sweep = best_splits(sizes, turns)
    runs = [sliced(sizes, turns, splits, track) for track in (AMPLITUDE, FREQUENCY)]
    levels, tones = map(Split._make, splits.tolist())
    pulses, shifts = (Rhythm._make(rhythm(*track)) for track in runs)

    strengths, on = power(narrowed), levels.upper + 1e-9
    spacing = tones.upper - tones.lower
    of_levels, _ = _track_features("amplitude", levels, pulses, (1 - levels.lower / on) / RIPPLE_DEPTH)
    of_tones, clear = _track_features(
        "frequency", tones, shifts, spacing * max(shifts.unit, tones.window) / RIPPLE_INDEX
    )
    kurtosis = float(strengths @ strengths) * len(strengths) / (float(strengths.sum()) ** 2 + 1e-20)
    features = {
        "sweep": sweep,
        **of_levels,
        **of_tones,
        "unsteady": _between(kurtosis, 1, 2.5),
        "depth": levels.lower / on,
        "left_on": min(lower_carrier(narrowed, sizes, splits[AMPLITUDE]) / on, 1),
        "index": log(_between(spacing * shifts.unit, 0.2, 3) / 0.2) * clear,
        "spacing": _between(spacing / divisor / width, 0, 0.5) * clear,
        "four_tones": _between(tones.four, 0, 0.5) * clear * _between((0.9 - tones.fit) / 0.05, 0, 1),
    }
    amplitude, frequency = (
        Track(split.fit, origin + split.lower / scale, origin + split.upper / scale, lengths * divisor, states)
        for split, origin, scale, (lengths, states) in zip(
            (levels, tones), (0, centre), (1, divisor), runs, strict=True
        )
    )
    return Keying(features, amplitude, frequency, narrowed, divisor, centre)


def _track_features(name: str, split: Split, runs: Rhythm, ripples: float) -> tuple[dict[str, float], float]:
    """And how clear the two levels are, from 0 to 1. `ripples` is the step between them, over that of a mere ripple."""
    fit = _between(split.fit - 0.55, 0, 0.37) * _between(ripples - 1, 0, 1)
    clear = _between((fit + 0.55 - NOISE_FIT) / 0.12, 0, 1)
    return {
        f"{name}_fit": fit,
        f"{name}_balance": min(split.share, 0.7) * clear,
        f"{name}_runs": log(_between(runs.changes, 2, 30) / 2) * clear,
        f"{name}_usual": min(runs.usual, 0.6) * clear,
        f"{name}_grid": _between(runs.grid, 0, 0.7) * clear,
        f"{name}_sharpness": log(_between(runs.unit / split.window, 1, 6)) * clear,
    }, clear


def _between(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
