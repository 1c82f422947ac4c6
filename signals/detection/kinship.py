"""Whether two boxes are one transmission: two tones of an FSK packet, or a burst and what it stirs up."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from .history import Past, noise_in
from .kernels import kernel
from .marking import REACH
from .reductions import fill, least_of, peak_of, ranked, sum_of
from .segmentation import EVIDENCE, PAUSE_S, Box
from .simd import LANES, load_part, prefetch, scratch, store_part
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
    span_first: int  # the box's frames
    span_stop: int
    bins: int


class Stretch(NamedTuple):
    """The frames over which two boxes are compared."""

    first: int
    frames: int


@kernel
def are_tones(past: Past, now: int, box: Box, other: Box) -> bool:
    """Whether the other box holds the other tone of the same packet."""
    if _shared(box, other) <= 0 or other.evidence > 100 * box.evidence or not _are_near(past, box, other):
        return False
    stretch = _stretch(past, now, box, other)
    mine, theirs = _traces(past, stretch, box, other, scratch(3 * stretch.frames, np.float32))
    return _take_turns(mine, theirs)


@kernel
def is_echo(past: Past, now: int, box: Box, other: Box) -> bool:
    """Whether the box is splatter, an image or a harmonic of the other."""
    stronger = _stronger(past, now, box, other)
    if not stronger:
        return False
    frames, shared, near = box.last - box.first + 1, _shared(box, other), _are_near(past, box, other)
    # The stronger the signal on the air, the less a few faint cells prove.
    if 2 * shared >= frames and box.evidence < 1.7 * EVIDENCE * np.log10(stronger):
        return True
    gap = max(other.low - box.high, box.low - other.high)
    if gap <= min((other.high - other.low + 1) / 2, 10) and stronger > 1 and other.evidence > 1000 * box.evidence:
        return True  # FM swinging beyond its box
    if gap <= 2 and stronger > 4 and shared >= frames - REACH:
        return True  # a sideband: no filter could part it from the other
    coincides = max(abs(box.first - other.first), abs(box.last - other.last)) <= REACH + 1 + frames / 40
    if near and (frames <= REACH or coincides) and stronger > TONE_BALANCE:
        return True
    if 2 * shared < frames and not near:
        return False
    stretch = _stretch(past, now, box, other)
    weak, strong = _traces(past, stretch, box, other, scratch(3 * stretch.frames, np.float32))
    return _depends(weak, strong, _tilt(past, now, box, other), near, near and _is_on_skirt(past, box, other))


@kernel
def is_flanked(past: Past, now: int, box: Box, other: Box) -> bool:
    """Whether the other begins with the box and outlasts it, as the tones of a preamble do the line between them."""
    if abs(box.first - other.first) > REACH or box.last >= other.last or not _are_near(past, box, other):
        return False
    return 0 < _stronger(past, now, box, other) < TONE_BALANCE


@kernel
def _stronger(past: Past, now: int, box: Box, other: Box) -> float:
    """The other's power over the box's, or 0 if it cannot be the box's cause."""
    if _shared(box, other) <= 0 or box.last - other.last > round(2 * PAUSE_S * (past.rate_hz / past.bins)):
        return 0.0
    stronger = _tilt(past, now, box, other) * other.peak / box.peak
    return stronger if stronger >= 0.5 else 0.0


@kernel
def _shared(box: Box, other: Box) -> int:
    """Frames that both span."""
    return min(box.last, other.last) - max(box.first, other.first) + 1


@kernel
def _tilt(past: Past, now: int, box: Box, other: Box) -> float:
    """The other's noise over the box's, where a filter has set them far apart. Levels count from each one's own."""
    noise = noise_in(past, now // BLOCK_FRAMES - 1)
    tilt = least_of(noise[other.low : other.high + 1]) / least_of(noise[box.low : box.high + 1])
    return 1.0 if 1 / TONE_BALANCE < tilt < TONE_BALANCE else tilt


@kernel
def _are_near(past: Past, box: Box, other: Box) -> bool:
    return max(other.low - box.high, box.low - other.high) * past.rate_hz < TONE_SPACING_HZ * past.bins


@kernel
def _is_on_skirt(past: Past, box: Box, other: Box) -> bool:
    """Whether the spectrum during the box has no valley between it and the other."""
    if box.low <= other.high and other.low <= box.high:
        return True
    first, low = max(box.first, box.last - 2 * CONTEXT), min(box.low, other.high)
    sums, frames = scratch(max(box.high, other.low) + 1 - low, np.float32), box.last + 1 - first
    fill(sums, 0.0)
    for frame in range(first, box.last + 1):
        row = past.ratios[frame % len(past.levels) * past.bins + low :]
        for index in range(0, len(sums), LANES):
            store_part(sums, index, load_part(sums, index) + load_part(row, index))
    between = sums[min(box.high, other.high) - low : max(box.low, other.low) - low + 1]
    return peak_of(sums[box.low - low : box.high - low + 1]) - frames < 2 * (least_of(between) - frames)


@kernel
def _stretch(past: Past, now: int, box: Box, other: Box) -> Stretch:
    first = min(box.first, max(other.first, box.first - CONTEXT))
    stop = min(max(box.last, min(other.last, box.last + CONTEXT)) + 1, now)
    first = max(first, now - past.memory, min(box.last, other.last) - 8 * CONTEXT)
    return Stretch(first, stop - first)


@kernel
def _traces(past: Past, stretch: Stretch, box: Box, other: Box, room: Float32Array) -> tuple[Trace, Trace]:
    count, place = stretch.frames, stretch.first % len(past.levels)
    levels, mine, theirs = room[:count], room[count : 2 * count], room[2 * count :]
    for frame in range(count):
        row, levels[frame] = past.ratios[place * past.bins :], past.levels[place]
        prefetch(row, 12 * past.bins + box.low)
        prefetch(row, 12 * past.bins + other.low)
        mine[frame], theirs[frame] = sum_of(row[box.low : box.high + 1]), sum_of(row[other.low : other.high + 1])
        place = place + 1 if place + 1 < len(past.levels) else 0
    usual = np.float32(ranked(levels, count // 2))
    for frame in range(count):
        levels[frame] /= usual
    return _trace(mine, levels, stretch, box), _trace(theirs, levels, stretch, other)


@kernel
def _trace(excess: Float32Array, levels: Float32Array, stretch: Stretch, box: Box) -> Trace:
    """`excess` begins as the sums of the box's bins."""
    bins, total, squares = box.high - box.low + 1, 1e-9, 1e-18
    for frame in range(len(excess)):
        excess[frame] = (excess[frame] - np.float32(bins)) * levels[frame]
    span_first, span_stop = max(box.first - stretch.first, 0), min(max(box.last + 1 - stretch.first, 0), len(excess))
    for value in excess[span_first:span_stop]:
        total, squares = total + max(value, 0), squares + max(value, 0) ** 2
    level, first, stop = squares / total, span_first, span_stop
    while first < stop - 1 and excess[first] < level / 8:
        first += 1
    while first < stop - 1 and excess[stop - 1] < level / 8:
        stop -= 1
    first = first if box.first >= stretch.first else box.first - stretch.first
    return Trace(excess, level, first, stop, span_first, span_stop, bins)


@kernel
def _take_turns(one: Trace, other: Trace) -> bool:
    """Tones are about equally strong, and either take turns or, if keyed faster than the frames, come and go as one."""
    first, stop, weaker = max(one.first, other.first, 0), min(one.stop, other.stop), min(one.level, other.level)
    if max(one.level, other.level) > TONE_BALANCE * weaker or stop <= first:
        return False
    earliest, latest = max(min(one.first, other.first), 0) + 1, max(one.stop, other.stop) - 1  # whole frames only
    if 6 <= latest - earliest <= min(4 * REACH, 3 * (stop - first)):
        first, stop = earliest, latest  # a brief packet may keep to one tone for much of its length
    mine, theirs, count = one.excess[first:stop], other.excess[first:stop], stop - first
    my_mean, their_mean, dark, products, my_squares, their_squares = sum_of(mine), sum_of(theirs), 0, 0.0, 0.0, 0.0
    for frame in range(count):
        dark += mine[frame] / one.level + theirs[frame] / other.level < 0.25
        my_swing, their_swing = mine[frame] - my_mean / count, theirs[frame] - their_mean / count
        products += my_swing * their_swing
        my_squares, their_squares = my_squares + my_swing**2, their_squares + their_swing**2
    if dark > count / 4:
        return False  # keyed on and off
    slack = SLACK + (2 * REACH if weaker < 20 * one.bins else 0)
    if abs(one.first - other.first) <= slack and abs(one.stop - other.stop) <= slack:
        return True
    return count >= 6 and products < -min(max(0.3, 3.5 / np.sqrt(count)), 0.8) * np.sqrt(my_squares * their_squares)


@kernel
def _is_lit(trace: Trace, frame: int) -> bool:
    return (trace.span_first - 1 <= frame) & (frame <= trace.span_stop) & (trace.excess[frame] > trace.level / 100)


@kernel
def _depends(weak: Trace, strong: Trace, tilt: float, near: bool, on_skirt: bool) -> bool:
    """Whether the weak box is there only while the strong one is."""
    if weak.level > tilt * strong.level and not on_skirt:
        return False
    full, dark = max(weak.level / 2, 6 * np.sqrt(2 * weak.bins)), 6 * np.sqrt(2 * strong.bins)
    covered, uncovered, covered_sum, uncovered_sum, alone, pauses, was_lit = 0, 0, 0.0, 0.0, 0, 0, False
    for frame in range(max(weak.first, 0), weak.stop):
        lit, excess = _is_lit(strong, frame), weak.excess[frame]
        covered, covered_sum = covered + lit, covered_sum + excess * lit
        uncovered, uncovered_sum = uncovered + (not lit), uncovered_sum + excess * (not lit)
        alone += (excess > full) & (strong.excess[frame] < dark) & (not lit)
        pauses, was_lit = pauses + (was_lit & (not lit)), lit
    if not covered:
        return False
    usual, doubt = covered_sum / covered, 3 * np.sqrt(2 * weak.bins / max(uncovered, 1))  # three standard errors
    if uncovered and uncovered_sum / uncovered > (0.2 if near else 0.1) * usual + doubt:
        return False
    # Trains on the same clock share most of their pulses, but no echo is at full strength while its cause is off.
    # Only the wide noise that a receiver gives between pulses may be.
    if weak.bins <= 2 * strong.bins and alone > 2 + covered / 20:
        return False
    # An unrelated train would be silent through so many of the strong one's pauses with a chance of exp(-this).
    surprise = pauses * usual / weak.level
    if on_skirt or (surprise > (2 if near else 6) and 0.5 * usual > doubt):
        return True
    shared_edges = int(abs(weak.first - strong.first) <= SLACK) + int(abs(weak.stop - strong.stop) <= SLACK)
    if weak.level > tilt * strong.level / TONE_BALANCE:
        return near and shared_edges == 2
    if shared_edges + near + (covered + uncovered <= REACH) >= 2:
        return True
    if not (near or weak.level < 30 * weak.bins):
        return False
    # A piece of something that is in these bins for as long as the strong one lasts, mostly too faint to be marked.
    beyond, beyond_sum = 0, 0.0
    for frame in range(len(weak.excess)):
        if _is_lit(strong, frame) and not weak.span_first <= frame < weak.span_stop:
            beyond, beyond_sum = beyond + 1, beyond_sum + weak.excess[frame]
    return beyond > 0 and beyond_sum / beyond > max(0.15 * usual, 3 * np.sqrt(2 * weak.bins / beyond))
