"""The widths, line code and chip rate of a train of pulses, or of two tones of which the upper counts as the pulse."""

from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray
from .keying import Track
from .levels import DARK, HIGH, LOW

CLEAR_FIT = 0.8
FEWEST_RUNS = 8
TOLERANCE = 1.2  # a ratio, within which two widths are the same
RARE = 0.03  # of the runs
MOST_WIDTHS = 4


class Timing(NamedTuple):
    """In samples."""

    coding: str | None  # pwm, ppm, manchester or nrz
    chip: float  # the shortest pulse or gap, or the step of the grid where all lie on one
    pulses: list[float]  # the usual widths, shortest first
    gaps: list[float]


def timing(track: Track) -> Timing | None:
    """None where the two levels are too unclear to be timed."""
    # The first run began before the burst did, and one beside a pause may be cut short.
    dark = np.convolve(track.states == DARK, [1, 1, 1])[1:-1] > 0 if len(track.states) else track.states
    lengths, states = track.lengths[1:], np.where(dark, DARK, track.states)[1:]
    if track.fit < CLEAR_FIT or (states != DARK).sum() < FEWEST_RUNS:
        return None
    pulses, gaps = (_usual(lengths[states == state]) for state in (HIGH, LOW))
    if not pulses or not gaps:
        return None
    pulse, gap = (min(width for width, share in usual if share > usual[0][1] / 8) for usual in (pulses, gaps))
    # A transmitter that is slow to turn on takes from its pulses what it gives to its gaps.
    chip, skew = ((pulse + gap) / 2, (pulse - gap) / 2) if 0.62 < pulse / gap < 1.6 else (min(pulse, gap), 0)
    even = np.where(states == DARK, np.inf, lengths - np.where(states == HIGH, skew, -skew))
    steps, near = np.rint(even / chip), (even > 0.5 * chip) & (even < 4.5 * chip)
    finer = float(even[near].sum() / steps[near].sum()) if near.any() else chip
    on_grid = _share(near) > 0.5 and _share(np.abs(even[near] / finer - steps[near]) < 0.2) > 0.8

    if on_grid and _is_manchester(steps[states != DARK]):
        coding = "manchester"
    elif _is_width_coded(lengths, states, pulses):
        coding = "pwm"
    elif pulses[0][1] > 0.85 and len(gaps) > 1 and gaps[0][1] + gaps[1][1] > 0.8:
        coding = "ppm"
    else:
        coding = "nrz" if on_grid else None
    chip = finer if coding in ("manchester", "nrz") else chip
    return Timing(coding, chip, *(sorted(width for width, _ in usual) for usual in (pulses, gaps)))


def _usual(lengths: FloatArray) -> list[tuple[float, float]]:
    """Each width that recurs, and its share of the runs, commonest first."""
    left, usual = np.sort(lengths), []
    while len(left) and len(usual) < MOST_WIDTHS:
        counts = left.searchsorted(left * TOLERANCE, "right") - np.arange(len(left))
        first = int(counts.argmax())
        members = _same(left, float(left[first + int(counts[first]) // 2]))
        if (count := int(np.count_nonzero(members))) < max(2, RARE * len(lengths)):
            break
        usual.append((float(left @ members) / count, count / len(lengths)))
        left = left[~members]
    return sorted(usual, key=lambda width: -width[1])


def _share(flags: BoolArray) -> float:
    return np.count_nonzero(flags) / len(flags)


def _same(lengths: FloatArray, width: float) -> BoolArray:
    return (lengths * TOLERANCE >= width) & (lengths <= width * TOLERANCE)


def _is_manchester(steps: FloatArray) -> bool:
    """Runs are of one chip or two, and the single ones come in pairs."""
    apart = np.diff(np.flatnonzero(steps == 2))
    return bool(len(apart) >= 3 and _share((steps == 1) | (steps == 2)) > 0.92 and _share(apart % 2 == 1) > 0.85)


def _is_width_coded(lengths: FloatArray, states: np.ndarray, pulses: list[tuple[float, float]]) -> bool:
    """Pulses are of two widths, and each width has a gap of its own that always comes after it, or always before."""
    if len(pulses) < 2 or pulses[0][1] + pulses[1][1] < 0.7 or pulses[1][1] < 0.08:
        return False
    places = [1 + np.flatnonzero((_same(lengths, width) & (states == HIGH))[1:-1]) for width, _ in pulses[:2]]
    for side in (1, -1):
        beside = [np.sort(lengths[at + side]) for at in places if len(at)]
        if all(_share(_same(gaps, gaps[len(gaps) // 2])) > 0.78 for gaps in beside):
            return True
    return False
