"""Whether two boxes are one transmission: two tones of an FSK packet, or a burst and what it stirs up."""

from math import log10
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from .compiled import compiled
from .history import Past
from .segmentation import EVIDENCE, PAUSE_S, REACH, Box
from .spectrogram import BLOCK_FRAMES

TONE_SPACING_HZ = 200e3  # the most between the tones of one packet, and as far as splatter is expected
TONE_BALANCE = 10.0  # the most by which the power of one tone exceeds the other's
SLACK = 2  # frames by which edges may differ and still be the same edge
CONTEXT = 4 * BLOCK_FRAMES  # frames of a longer box that are looked at beside a shorter one


class Trace(NamedTuple):
    """A box's bins over a stretch of frames that takes in both boxes."""

    excess: Float32Array  # power over the noise, less one, summed over the bins; (frames,)
    level: float  # while on: a mean in which each frame counts by its own power
    first: int  # the frames in which it is near that level; negative if it began before the stretch
    stop: int
    span: slice  # the box's frames
    bins: int


def other_tone(past: Past, now: int, box: Box, others: dict[int, Box]) -> int | None:
    """The key of the box that holds the other tone of the same packet, if any."""
    for place, other in others.items():
        if _shared(box, other) <= 0 or other.evidence > 100 * box.evidence:
            continue
        if _are_near(past, box, other) and _are_tones(*_traces(past, now, box, other)):
            return place
    return None


def is_echo(past: Past, now: int, box: Box, others: list[Box]) -> bool:
    """Whether the box is splatter, an image or a harmonic of another."""
    frames, flanks = box.last - box.first + 1, set()
    for other in others:
        outlasts = box.last - other.last > past.grid.frames(2 * PAUSE_S)
        if _shared(box, other) <= 0 or outlasts:
            continue
        tilt = _tilt(past, now, box, other)
        if (stronger := tilt * other.peak / box.peak) < 0.5:
            continue
        near = _are_near(past, box, other)
        # The stronger the signal on the air, the less a few faint cells prove.
        if 2 * _shared(box, other) >= frames and box.evidence < 1.7 * EVIDENCE * log10(stronger):
            return True
        gap = max(other.low - box.high, box.low - other.high)
        if gap <= min(other.bins / 2, 10) and stronger > 1 and other.evidence > 1000 * box.evidence:
            return True  # FM swinging beyond its box
        if gap <= 2 and stronger > 4 and _shared(box, other) >= frames - REACH:
            return True  # a sideband: no filter could part it from the other
        coincides = max(abs(box.first - other.first), abs(box.last - other.last)) <= REACH + 1 + frames / 40
        if near and (frames <= REACH or coincides) and stronger > TONE_BALANCE:
            return True
        if near and abs(box.first - other.first) <= REACH and box.last < other.last and stronger < TONE_BALANCE:
            flanks.add(other.low > box.low)
        if 2 * _shared(box, other) >= frames or near:
            on_skirt = near and _is_on_skirt(past, box, other)
            if _depends(*_traces(past, now, box, other), tilt, near, on_skirt):
                return True
    return len(flanks) == 2  # a line between the tones of a preamble


def _shared(box: Box, other: Box) -> int:
    """Frames that both span."""
    return min(box.last, other.last) - max(box.first, other.first) + 1


def _tilt(past: Past, now: int, box: Box, other: Box) -> float:
    """The other's noise over the box's, where a filter has set them far apart. Levels count from each one's own."""
    noise = past.noise[now // BLOCK_FRAMES - 1]
    tilt = float(noise[other.low : other.high + 1].min()) / float(noise[box.low : box.high + 1].min())
    return 1.0 if 1 / TONE_BALANCE < tilt < TONE_BALANCE else tilt


def _are_near(past: Past, box: Box, other: Box) -> bool:
    return max(other.low - box.high, box.low - other.high) * past.grid.bin_hz < TONE_SPACING_HZ


def _is_on_skirt(past: Past, box: Box, other: Box) -> bool:
    """Whether the spectrum during the box has no valley between it and the other."""
    if box.low <= other.high and other.low <= box.high:
        return True
    first, low = max(box.first, box.last - 2 * CONTEXT), min(box.low, other.low)
    spectrum = past.ratios.read(first, box.last + 1, slice(low, max(box.high, other.high) + 1)).mean(axis=0)
    between = spectrum[min(box.high, other.high) - low : max(box.low, other.low) - low + 1]
    return spectrum[box.low - low : box.high - low + 1].max() - 1 < 2 * (between.min() - 1)


def _traces(past: Past, now: int, box: Box, other: Box) -> tuple[Trace, Trace]:
    first = min(box.first, max(other.first, box.first - CONTEXT))
    stop = min(max(box.last, min(other.last, box.last + CONTEXT)) + 1, now)
    first = max(first, now - past.memory, min(box.last, other.last) - 8 * CONTEXT)
    levels = past.levels.read(first, stop)
    levels = levels / np.sort(levels)[len(levels) // 2]
    traces = []
    for each in (box, other):
        span = slice(max(each.first - first, 0), max(min(each.last + 1, stop) - first, 0))
        excess, level, head, tail = _trace(past.ratios.ring, first, levels, each.low, each.high, span.start, span.stop)
        traces.append(Trace(excess, level, head if each.first >= first else each.first - first, tail, span, each.bins))
    return traces[0], traces[1]


@compiled
def _trace(
    ring: Float32Array, origin: int, levels: Float32Array, low: int, high: int, first: int, stop: int
) -> tuple[Float32Array, float, int, int]:
    excess, total, squares = np.empty(len(levels), np.float32), 1e-9, 1e-18
    for frame in range(len(levels)):
        row, cells = (origin + frame) % len(ring), np.float32(0)
        for index in range(low, high + 1):
            cells += ring[row, np.uint64(index)]
        excess[frame] = (cells - (high - low + 1)) * levels[frame]
        if first <= frame < stop and excess[frame] > 0:
            total, squares = total + excess[frame], squares + float(excess[frame]) ** 2
    level = squares / total
    while first < stop - 1 and excess[first] < level / 8:
        first += 1
    while first < stop - 1 and excess[stop - 1] < level / 8:
        stop -= 1
    return excess, level, first, stop


def _are_tones(one: Trace, other: Trace) -> bool:
    """Tones are about equally strong, and either take turns or, if keyed faster than the frames, come and go as one."""
    both, weaker = slice(max(one.first, other.first, 0), min(one.stop, other.stop)), min(one.level, other.level)
    if max(one.level, other.level) > TONE_BALANCE * weaker or both.stop <= both.start:
        return False
    mine, theirs = one.excess[both] / one.level, other.excess[both] / other.level
    if np.count_nonzero(mine + theirs < 0.25) > len(mine) / 4:
        return False  # keyed on and off
    slack = SLACK + (2 * REACH if weaker < 20 * one.bins else 0)
    if abs(one.first - other.first) <= slack and abs(one.stop - other.stop) <= slack:
        return True
    mine, theirs = mine - mine.mean(), theirs - theirs.mean()
    correlation = float(mine @ theirs) / (float(mine @ mine) * float(theirs @ theirs) + 1e-30) ** 0.5
    return len(mine) >= 6 and correlation < -min(max(0.3, 3.5 / len(mine) ** 0.5), 0.8)


def _depends(weak: Trace, strong: Trace, tilt: float, near: bool, on_skirt: bool) -> bool:
    """Whether the weak box is there only while the strong one is."""
    if weak.level > tilt * strong.level and not on_skirt:
        return False
    lit = strong.excess > strong.level / 100
    lit[: max(strong.span.start - 1, 0)] = lit[strong.span.stop + 1 :] = False
    inside, covered = weak.excess[max(weak.first, 0) : weak.stop], lit[max(weak.first, 0) : weak.stop]
    if not (count := int(np.count_nonzero(covered))):
        return False
    usual, uncovered = float(inside @ covered) / count, len(inside) - count
    doubt = 3 * (2 * weak.bins / max(uncovered, 1)) ** 0.5  # three standard errors of a mean of noise
    if uncovered and float(inside @ ~covered) / uncovered > (0.2 if near else 0.1) * usual + doubt:
        return False
    # Trains on the same clock share most of their pulses, but no echo is at full strength while its cause is off.
    full = inside > max(weak.level / 2, 6 * (2 * weak.bins) ** 0.5)
    dark = strong.excess[max(weak.first, 0) : weak.stop] < 6 * (2 * strong.bins) ** 0.5
    if np.count_nonzero(full & dark & ~covered) > 2 + count / 20:
        return False
    # An unrelated train would be silent through so many of the strong one's pauses with a chance of exp(-this).
    surprise = np.count_nonzero(covered[1:] < covered[:-1]) * usual / weak.level
    if on_skirt or (surprise > (2 if near else 6) and 0.5 * usual > doubt):
        return True
    shared_edges = (abs(weak.first - strong.first) <= SLACK) + (abs(weak.stop - strong.stop) <= SLACK)
    if weak.level > tilt * strong.level / TONE_BALANCE:
        return near and shared_edges == 2
    if shared_edges + near + (len(inside) <= REACH) >= 2:
        return True
    # A piece of something that is in these bins for as long as the strong one lasts, mostly too faint to be marked.
    lit[weak.span] = False
    if not lit.any() or not (near or weak.level < 30 * weak.bins):
        return False
    return bool(weak.excess[lit].mean() > max(0.15 * usual, 3 * (2 * weak.bins / lit.sum()) ** 0.5))
