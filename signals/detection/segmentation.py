"""From marked cells to boxes: which of them belong together."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from ..arrays import TINY, Float32Array, Int64Array
from .history import NEVER, Past
from .kernels import State, kernel
from .marking import FINE, MARGIN, REACH, Marks, mark, marked_bins
from .reductions import fill
from .simd import (
    LANES,
    above,
    aligned,
    highest_bit,
    largest,
    load,
    lowest_bit,
    maximum,
    only,
    scratch,
    splat,
    store,
    total,
)
from .spectrogram import BLOCK_FRAMES, Grid

PAUSE_S = 0.015  # the longest within a pulse train
FAINT_PAUSE = 1.4  # times that, for a faint one
EVIDENCE = 80.0  # what a box's cells must add up to, each counted by how far it is over twice the noise
LEVEL_RANGE = 20.0  # what is this many times stronger or weaker is another transmitter on the same channel
SKIRT = 12.0  # a box ends where its summed spectrum is this far under its top, and a run at a valley this deep
LONGEST_PAUSE = 128  # frames, which is less only over 280 MS/s: a box must still be in memory when it has ended
MAX_BOXES = 512
FRAME, HELD, OPENED = range(3)  # the next frame to be looked at; the boxes that are held, and ever opened


class Box(NamedTuple):
    """Cells that belong together."""

    serial: int
    first: int  # frames, inclusive
    last: int
    low: int  # bins, inclusive
    high: int
    peak: float  # of its cells, with the noise's level put back
    evidence: float
    due: int  # the frame at which the caller wants to see it, even if it has not ended
    ended: int  # the frame at which that became known, or 0
    latest: int  # the middle of the run that joined it last
    slot: int  # the row that holds its summed spectrum
    top: float  # of that spectrum


BOX = np.dtype(list(Box.__annotations__.items()))
Rows = Annotated[Any, BOX]  # an array of boxes, whose fields kernels can set


@dataclass(frozen=True)
class Segmenter(State):
    """Keeps the boxes that are still growing."""

    pause: int  # frames
    patience: int  # a box first falls due when it is this many frames old
    boxes: Rows
    sums: Float32Array  # (MAX_BOXES, bins)
    counts: Int64Array
    marks: Marks

    @classmethod
    def of(cls, grid: Grid, patience: int) -> "Segmenter":
        boxes = np.zeros(MAX_BOXES, BOX)
        boxes["slot"] = np.arange(MAX_BOXES)
        sums = aligned(MAX_BOXES * grid.bins)
        pause = min(grid.frames(PAUSE_S), LONGEST_PAUSE) + 1
        return cls(pause, patience, boxes, sums, np.zeros(3, np.int64), Marks.of(grid))

    @property
    def frame(self) -> int:
        return self.counts.item(FRAME)

    @property
    def longest_pause(self) -> int:
        return int(FAINT_PAUSE * self.pause) + 1


@kernel
def _spectrum(segmenter: Segmenter, box: Box) -> Float32Array:
    bins = len(segmenter.sums) // MAX_BOXES
    return segmenter.sums[box.slot * bins : (box.slot + 1) * bins]


@kernel
def _is_over(box: Box, frame: int, pause: int, level: float) -> bool:
    """A faint train is given longer, since one of its pulses may have been missed."""
    return frame - box.last > (pause if box.peak > 3 * FINE * level else FAINT_PAUSE * pause)


@kernel
def _home(segmenter: Segmenter, frame: int, low: int, high: int, peak: float, level: float) -> int:
    """The place of the box that a run with this core belongs to, which may be a new one; -1 if there is no room."""
    boxes, counts, pause = segmenter.boxes, segmenter.counts, segmenter.pause
    home, first = -1, frame
    for place in range(counts[HELD]):
        box = boxes[place]
        reach = 2 + (box.high - box.low) // 2
        if (low > max(box.high, box.latest) + reach) | (high < min(box.low, box.latest) - reach):
            continue
        slack = 1 + (box.high - box.low) // 3 * (4 * peak > box.peak and frame - box.last <= 1)  # as FM swings
        touches = low <= box.high + slack and high >= box.low - slack
        sweeps = box.last == frame - 1 and low - 2 <= box.latest <= high + 2 and 4 * peak > box.peak  # as a chirp does
        if box.ended or not (touches or sweeps) or _is_over(box, frame, pause, level) or peak * LEVEL_RANGE < box.peak:
            continue
        if peak > box.peak * LEVEL_RANGE:
            if box.last - box.first <= 2 * REACH:
                first = min(first, box.first)  # perhaps a first pulse, of which the window let little through
        elif home < 0 or box.top > boxes[home].top:
            home = place
    if home >= 0 or counts[HELD] == len(boxes):
        return home
    box = boxes[counts[HELD]]
    box.serial, box.first, box.due, box.ended = counts[OPENED], first, frame + segmenter.patience, 0
    box.low, box.high, box.peak, box.evidence, box.top = low, high, peak, 0, 0
    fill(_spectrum(segmenter, box), 0.0)
    counts[HELD] += 1
    counts[OPENED] += 1
    return counts[HELD] - 1


@kernel
def _lanes_between(index: int, low: int, high: int) -> int:
    """A bit for each of the 16 bins from `index` that lies from `low` to `high`."""
    return (2 << min(high - index, LANES - 1)) - (1 << max(low - index, 0))


@kernel
def _extent(values: Float32Array, low: int, high: int, bound: float) -> tuple[int, int]:
    """The first and last of these bins that are not under the bound."""
    first, last = high, high
    for index in range(low & -LANES, high + 1, LANES):
        bits = _lanes_between(index, low, high) & ~above(bound, load(values, index))
        first = min(first, index + lowest_bit(bits | 1 << LANES)) if bits else first
        last = index + highest_bit(bits | 1) if bits else last
    return first, last


@kernel
def _grow(box: Any, spectrum: Float32Array, added: Float32Array, weight: float, low: int, high: int) -> None:
    """Add to a box's summed spectrum between two bins, and fit the box to it."""
    tops = splat(box.top)
    for index in range(low & -LANES, high + 1, LANES):
        lanes = _lanes_between(index, low, high)
        sums = load(spectrum, index) + only(lanes, load(added, index) * weight)
        store(spectrum, index, sums)
        tops = maximum(tops, only(lanes, sums))
    box.top = largest(tops)
    box.low, box.high = _extent(spectrum, min(low, box.low), max(high, box.high), box.top / SKIRT)


@kernel
def _absorb(segmenter: Segmenter, kept: Any, box: Any, weight: float) -> None:
    _grow(kept, _spectrum(segmenter, kept), _spectrum(segmenter, box), weight, box.low, box.high)
    if box.first < kept.first:
        kept.serial, kept.first, kept.due = box.serial, box.first, NEVER if kept.due == NEVER else box.due
    kept.last, kept.peak = max(kept.last, box.last), max(kept.peak, box.peak)
    kept.evidence, kept.ended = kept.evidence + box.evidence, min(kept.ended, box.ended)
    box.ended, box.evidence = 1, 0


@kernel
def join_tones(segmenter: Segmenter, kept: Box, box: Box) -> None:
    """Make two boxes one. It keeps both tones, however little one of them is used."""
    _absorb(segmenter, kept, box, (kept.top + TINY) / (box.top + TINY))


@kernel
def _merge(segmenter: Segmenter) -> None:
    """Join boxes of a similar level that have grown into each other."""
    for place in range(segmenter.counts[HELD]):
        for later in range(place + 1, segmenter.counts[HELD]):
            kept, box = segmenter.boxes[place], segmenter.boxes[later]
            if min(kept.high, box.high) < max(kept.low, box.low) or kept.ended or box.ended:
                continue
            near = max(kept.first - box.last, box.first - kept.last) <= segmenter.pause
            if near and max(kept.peak, box.peak) <= LEVEL_RANGE * min(kept.peak, box.peak):
                _absorb(segmenter, kept, box, 1.0)


@kernel
def _run_end(smooth: Float32Array, found: Int64Array, begin: int) -> int:
    """Where the run of bins from found[begin] stops: at a gap, or at a deep valley between two peaks."""
    peak = valley = smooth[found[begin]]
    for place in range(begin + 1, len(found)):
        if found[np.uint64(place)] > found[np.uint64(place - 1)] + 2:
            return place
        value = smooth[np.uint64(found[np.uint64(place)])]
        if min(value, peak) > np.float32(SKIRT / 2) * valley:
            while smooth[found[place - 1]] != valley:
                place -= 1
            return place
        peak, valley = max(peak, value), value if value > peak else min(valley, value)
    return len(found)


@kernel
def _add_run(
    segmenter: Segmenter,
    frame: int,
    low: int,
    high: int,
    cells: Float32Array,
    smooth: Float32Array,
    levels: Float32Array,
) -> None:
    """`smooth` is the frame's row. `cells` and `levels` begin a frame earlier."""
    bins, least = len(smooth), np.float64(min(levels[0], levels[1], levels[2]))
    peaks = strengths = excess = splat(0)
    for index in range(low & -LANES, high + 1, LANES):
        lanes = _lanes_between(index, low, high)
        peaks, excess = (
            maximum(peaks, only(lanes, load(smooth, index))),
            excess + only(lanes, load(cells, bins + index) - 2),
        )
        # An edge is as strong as the frames beside it, or it would climb into a weaker box step by step.
        for step in range(4):
            values = load(cells, step * bins + index)
            strengths = maximum(strengths, only(lanes & above(values, FINE), values * levels[step]))
    strength = largest(maximum(strengths * 0.5, peaks * least))
    core_low, core_high = _extent(smooth, low, high, largest(peaks) / 3)
    home = _home(segmenter, frame, core_low, core_high, strength, least)
    if home < 0:
        return
    box = segmenter.boxes[home]
    _grow(box, _spectrum(segmenter, box), smooth, least, low, high)
    box.latest, box.last, box.peak = (core_low + core_high) // 2, frame, max(box.peak, strength)
    box.evidence += total(excess)


@kernel
def segment_block(segmenter: Segmenter, past: Past) -> None:
    """Drop the boxes that had ended, and grow the others through the next block."""
    boxes, counts, marks, bins = segmenter.boxes, segmenter.counts, segmenter.marks, past.bins
    held, frame = 0, counts[FRAME]
    for place in range(counts[HELD]):
        if not boxes[place].ended:
            free = boxes[held].slot
            boxes[held] = boxes[place]
            boxes[place].slot = free
            held += 1
    counts[HELD] = held

    cells = mark(marks, past, frame)
    found, levels = scratch(bins, np.int64), scratch(BLOCK_FRAMES + 3, np.float32)
    place = (frame - 1) % len(past.levels)
    for offset in range(len(levels)):
        levels[offset], place = past.levels[place], place + 1 if place + 1 < len(past.levels) else 0
    for offset in range(BLOCK_FRAMES):
        row, end = (offset + MARGIN) * bins, 0
        kept, smooth = marked_bins(marks, offset, bins, found), marks.smooth[row : row + bins]
        while end < len(kept):
            begin, end = end, _run_end(smooth, kept, end)
            _add_run(
                segmenter, frame + offset, kept[begin], kept[end - 1], cells[row - bins :], smooth, levels[offset:]
            )
    _merge(segmenter)

    counts[FRAME] += BLOCK_FRAMES
    for place in range(counts[HELD]):
        if _is_over(boxes[place], counts[FRAME], segmenter.pause, np.float64(levels[BLOCK_FRAMES])):
            boxes[place].ended = counts[FRAME]
