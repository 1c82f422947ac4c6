"""From cells to boxes: which cells hold a signal, and which of those belong together."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..arrays import TINY, ByteArray, Float32Array, IntArray
from .compiled import compiled
from .spectrogram import BLOCK_FRAMES, Grid

PAUSE_S = 0.015  # the longest within a pulse train
FAINT_PAUSE = 1.4  # times that, for a faint one
CELL_FALSE_ALARM = 2e-5  # of each scale, in each cell
EVIDENCE = 80.0  # what a box's cells must add up to, each counted by how far it is over twice the noise
LEVEL_RANGE = 20.0  # what is this many times stronger or weaker is another transmitter on the same channel
SPLATTER = 0.4  # a cell masks what is under this / distance^2 of it: 6 dB above the spectrum of a hard edge
REACH = 4  # frames to each side that the widest scale takes in
SKIRT = 12.0  # a box ends where its summed spectrum is this far under its top, and a run at a valley this deep
MAX_BOXES = 512
NEVER = 1 << 60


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
    ended: int
    latest: int  # the middle of the run that joined it last
    slot: int  # the row that holds its summed spectrum
    top: float  # of that spectrum

    @property
    def bins(self) -> int:
        return self.high - self.low + 1


Rows = Any  # an array of _ROW, whose fields are attributes in compiled code
_ROW = np.dtype(list(Box.__annotations__.items()))


def _threshold(frames: int, bins: int) -> float:
    """What the mean of so many cells of noise exceeds with CELL_FALSE_ALARM, by Wilson and Hilferty's formula.

    The powers of neighbouring bins under a Hann window have a correlation of 4/9, so fewer of them are independent.
    """
    independent = frames * bins**2 / (bins + 8 / 9 * (bins - 1))
    spread = 1 / (9 * independent)
    return (1 - spread - NormalDist().inv_cdf(CELL_FALSE_ALARM) * spread**0.5) ** 3


_FINE, _MEDIUM, _COARSE = _threshold(1, 1), 1.1 * _threshold(3, 3), 1.1 * _threshold(9, 9)


class Segmenter:
    """Keeps the boxes that are still growing."""

    def __init__(self, grid: Grid, patience: int) -> None:
        """A box first falls due when it is `patience` frames old."""
        self.frame = 0  # the next to be looked at
        self._pause = grid.frames(PAUSE_S) + 1
        self.longest_pause = int(FAINT_PAUSE * self._pause) + 1
        self._patience = patience
        self._boxes = np.zeros(MAX_BOXES, _ROW)
        self._boxes["slot"] = np.arange(MAX_BOXES)
        self._sums = np.zeros((MAX_BOXES, grid.bins), np.float32)
        self._counts = np.zeros(2, np.int64)  # boxes held, and ever opened
        self._cells = np.zeros((BLOCK_FRAMES + 2 * REACH + 2) * grid.bins, np.float32)
        self._smooth = np.zeros_like(self._cells)
        self._marks = np.zeros(grid.block, np.uint8)

    def boxes(self) -> dict[int, Box]:
        """Those with enough evidence, by their places, which hold until the next `advance` drops the ended ones."""
        rows = self._boxes[: self._counts[0]].tolist()
        return {place: box for place, box in enumerate(map(Box._make, rows)) if box.evidence >= EVIDENCE}

    def replace(self, place: int, box: Box) -> Box:
        self._boxes[place] = box
        return box

    def join_tones(self, place: int, other: int) -> Box:
        """Make two boxes one, in the first place. It keeps both tones, however little one of them is used."""
        mine, theirs = self._boxes[place], self._boxes[other]
        self._sums[theirs["slot"]] *= (mine["top"] + TINY) / (theirs["top"] + TINY)
        _absorb(self._boxes, self._sums, place, other)
        return Box._make(self._boxes[place].tolist())

    def advance(self, ring: Float32Array, levels: Float32Array, stop: int) -> bool:
        """Work through blocks of a ring of whitened frames. Returns True, perhaps early, if a box ended or fell due."""
        self.frame, wanted = _advance(
            ring, levels, self.frame, stop, self._boxes, self._sums, self._counts, self._pause, self._patience,
            self._cells, self._smooth, self._marks,
        )  # fmt: skip
        return wanted


@compiled
def _mark(cells: Float32Array, bins: int, smooth: Float32Array, marks: ByteArray) -> None:
    """Test a block at three scales: one cell, 3 x 3 and 9 x 9. `cells` has REACH + 1 more frames at each end."""
    count = len(cells) - 2 * bins - 2
    before, here, after, out = cells, cells[bins:], cells[2 * bins :], smooth[bins + 1 :]
    for index in range(count):
        left = before[index] + here[index] + after[index]
        middle = before[index + 1] + here[index + 1] + after[index + 1]
        right = before[index + 2] + here[index + 2] + after[index + 2]
        out[index] = (left + middle + right) * np.float32(1 / 9)
    origin = (REACH + 1) * bins
    single = cells[origin:]
    before, here, after = smooth[origin - 3 * bins - 3 :], smooth[origin - 3 :], smooth[origin + 3 * bins - 3 :]
    cap = np.float32(_MEDIUM)  # so that a strong signal does not spread over the coarse scale
    for index in range(len(marks)):
        coarse = np.float32(0)
        for shift in (0, 3, 6):
            coarse += min(before[index + shift], cap) + min(here[index + shift], cap) + min(after[index + shift], cap)
        medium = here[index + 3]
        marks[index] = (
            (single[index] > np.float32(_FINE))
            | (medium > cap)
            | ((coarse > np.float32(9 * _COARSE)) & (medium > np.float32(_COARSE)))
        )


@compiled
def _unmasked(smooth: Float32Array, row: int, bins: int, found: IntArray, count: int, keep: ByteArray) -> int:
    """Keep, and count, the marked bins that are more than the splatter of a stronger cell, now or a frame away."""
    keep[:count] = 1
    for direction in (1, -1):
        source, strength = 0, 0.0
        for step in range(count):
            place = step if direction > 0 else count - 1 - step
            cell = row + found[place]
            mask = strength * min(0.1, SPLATTER / max((found[place] - source) ** 2, 1))
            nearby = max(smooth[cell - bins], smooth[cell], smooth[cell + bins])
            if smooth[cell] < max(mask, 0.1 * nearby):
                keep[place] = 0
            # The new source takes over if its mask will be the higher one a few bins on.
            if nearby * (abs(found[place] - source) + 4) ** 2 > strength * 16:
                source, strength = found[place], nearby
    kept = 0
    for place in range(count):
        found[kept] = found[place]
        kept += keep[place]
    return kept


@compiled
def _is_over(box: Box, frame: int, pause: int, level: float) -> bool:
    """A faint train is given longer, since one of its pulses may have been missed."""
    return frame - box.last > (pause if box.peak > 3 * _FINE * level else FAINT_PAUSE * pause)


@compiled
def _home(
    boxes: Rows,
    counts: IntArray,
    frame: int,
    low: int,
    high: int,
    peak: float,
    level: float,
    pause: int,
    patience: int,
) -> int:
    """The place of the box that a run with this core belongs to, which may be a new one; -1 if there is no room."""
    home, first = -1, frame
    for place in range(counts[0]):
        box = boxes[place]
        slack = 1 + (box.high - box.low) // 3 * (4 * peak > box.peak and frame - box.last <= 1)  # as FM swings
        touches = low <= box.high + slack and high >= box.low - slack
        follows = (
            box.last == frame - 1 and low - 2 <= box.latest <= high + 2 and 4 * peak > box.peak
        )  # as a chirp sweeps
        if box.ended or not (touches or follows) or _is_over(box, frame, pause, level) or peak * LEVEL_RANGE < box.peak:
            continue
        if peak > box.peak * LEVEL_RANGE:
            if box.last - box.first <= 2 * REACH:
                first = min(first, box.first)  # perhaps a first pulse, of which the window let little through
        elif home < 0 or box.top > boxes[home].top:
            home = place
    if home >= 0 or counts[0] == len(boxes):
        return home
    box = boxes[counts[0]]
    box.serial, box.first, box.due, box.ended = counts[1], first, frame + patience, 0
    box.low, box.high, box.peak, box.evidence, box.top = low, high, peak, 0, 0
    counts[0] += 1
    counts[1] += 1
    return counts[0] - 1


@compiled
def _grow(boxes: Rows, place: int, sums: Float32Array, low: int, high: int) -> None:
    """Fit a box to its summed spectrum, after that has grown between two bins."""
    box = boxes[place]
    for index in range(low, high + 1):
        box.top = max(box.top, sums[box.slot, index])
    low, high = min(low, box.low), max(high, box.high)
    while low < high and sums[box.slot, low] * SKIRT < box.top:
        low += 1
    while low < high and sums[box.slot, high] * SKIRT < box.top:
        high -= 1
    box.low, box.high = low, high


@compiled
def _absorb(boxes: Rows, sums: Float32Array, place: int, other: int) -> None:
    kept, box = boxes[place], boxes[other]
    for index in range(box.low, box.high + 1):
        sums[kept.slot, index] += sums[box.slot, index]
    _grow(boxes, place, sums, box.low, box.high)
    if box.first < kept.first:
        kept.serial, kept.first, kept.due = box.serial, box.first, max(box.due, kept.due * (kept.due == NEVER))
    kept.last, kept.peak, kept.evidence = (
        max(kept.last, box.last),
        max(kept.peak, box.peak),
        kept.evidence + box.evidence,
    )
    kept.ended = min(kept.ended, box.ended)
    box.ended, box.evidence = 1, 0


@compiled
def _merge(boxes: Rows, count: int, sums: Float32Array, pause: int) -> None:
    """Join boxes of a similar level that have grown into each other."""
    for place in range(count):
        for later in range(place + 1, count):
            kept, box = boxes[place], boxes[later]
            if max(kept.first - box.last, box.first - kept.last) > pause:
                continue
            if kept.ended or box.ended or min(kept.high, box.high) < max(kept.low, box.low):
                continue
            if max(kept.peak, box.peak) > LEVEL_RANGE * min(kept.peak, box.peak):
                continue
            _absorb(boxes, sums, place, later)


@compiled
def _run_end(smooth: Float32Array, row: int, found: IntArray, begin: int, count: int) -> int:
    """Where the run of bins from found[begin] stops: at a gap, or at a deep valley between two peaks."""
    peak = valley = smooth[row + found[begin]]
    bottom = begin
    for place in range(begin + 1, count):
        if found[place] > found[place - 1] + 2:
            return place
        value = smooth[row + found[place]]
        if min(value, peak) > SKIRT / 2 * valley:
            return bottom + 1
        if value > peak or value < valley:
            peak, valley, bottom = max(peak, value), value, place
    return count


@compiled
def _advance(
    ring: Float32Array,
    levels: Float32Array,
    frame: int,
    stop: int,
    boxes: Rows,
    sums: Float32Array,
    counts: IntArray,
    pause: int,
    patience: int,
    scratch: Float32Array,
    smooth: Float32Array,
    marks: ByteArray,
) -> tuple[int, bool]:
    bins = ring.shape[1]
    words, flat = marks.view(np.uint64), ring.reshape(-1)
    found, keep = np.empty(bins, np.int64), np.empty(bins, np.uint8)
    around, wanted = np.empty(4), False
    while frame < stop and not wanted:
        held = 0
        for place in range(counts[0]):
            if not boxes[place].ended:
                free = boxes[held].slot
                boxes[held] = boxes[place]
                boxes[place].slot = free
                held += 1
        counts[0] = held

        begin = (frame - REACH - 1) % len(ring) * bins
        cells = flat[begin : begin + len(scratch)]
        if len(cells) < len(scratch):
            for index in range(len(scratch)):
                scratch[index] = cells[index] if index < len(cells) else flat[index - len(cells)]
            cells = scratch
        _mark(cells, bins, smooth, marks)

        for offset in range(BLOCK_FRAMES):
            count, row = 0, (offset + REACH + 1) * bins
            for word in range(bins // 8):
                if words[offset * (bins // 8) + word]:
                    for index in range(8 * word, 8 * word + 8):
                        found[count] = index
                        count += int(marks[offset * bins + index] > 0)
            if not count:
                continue
            for step in range(4):
                around[step] = levels[(frame + offset + step - 1) % len(levels)]
            least = min(around[0], around[1], around[2])
            count, end = _unmasked(smooth, row, bins, found, count, keep), 0
            while end < count:
                begin, end = end, _run_end(smooth, row, found, end, count)
                low, high = found[begin], found[end - 1]
                peak = evidence = 0.0
                for cell in range(row + low, row + high + 1):
                    peak, evidence = max(peak, smooth[cell]), evidence + cells[cell] - 2
                # An edge is as strong as the frames beside it, or it would climb into a weaker box step by step.
                strength = peak * least
                for step in range(4):
                    best = np.float32(0)
                    for cell in range(row + (step - 1) * bins + low, row + (step - 1) * bins + high + 1):
                        best = max(best, cells[cell])
                    if best > _FINE:
                        strength = max(strength, best * around[step] / 2)
                core_low, core_high = low, high
                while 3 * smooth[row + core_low] < peak:
                    core_low += 1
                while 3 * smooth[row + core_high] < peak:
                    core_high -= 1
                home = _home(boxes, counts, frame + offset, core_low, core_high, strength, least, pause, patience)
                if home < 0:
                    continue
                box = boxes[home]
                if not box.top:
                    sums[box.slot] = 0
                for index in range(low, high + 1):
                    sums[box.slot, index] += smooth[row + index] * least
                _grow(boxes, home, sums, low, high)
                box.latest = (core_low + core_high) // 2
                box.last, box.peak, box.evidence = frame + offset, max(box.peak, strength), box.evidence + evidence
        _merge(boxes, counts[0], sums, pause)
        frame += BLOCK_FRAMES

        for place in range(counts[0]):
            box = boxes[place]
            if _is_over(box, frame, pause, levels[(frame - 1) % len(levels)]):
                box.ended = 1
            wanted |= box.evidence >= EVIDENCE and (box.ended != 0 or frame >= box.due)
    return frame, wanted
