"""From cells to boxes: which cells hold a signal, and which of those belong together."""

from statistics import NormalDist

import numpy as np

from ..arrays import ByteArray, Float32Array, IntArray
from .compiled import compiled
from .spectrogram import BLOCK_FRAMES, Grid

PAUSE_S = 0.015  # the longest within a pulse train
CELL_FALSE_ALARM = 2e-5  # of each scale, in each cell
EVIDENCE = 80.0  # what a box's cells must add up to, each counted by how far it is over twice the noise
LEVEL_RANGE = 40.0  # what is this many times stronger or weaker is another transmitter on the same channel
SPLATTER = 0.4  # a cell masks what is under this / distance^2 of it: 6 dB above the spectrum of a hard edge
REACH = 4  # frames to each side that the widest scale takes in
MAX_BOXES = 1024

BOX = np.dtype(
    [
        ("serial", np.int64),
        ("first", np.int64),  # frames, inclusive
        ("last", np.int64),
        ("low", np.int64),  # bins, inclusive
        ("high", np.int64),
        ("peak", np.float64),  # over the noise
        ("evidence", np.float64),
        ("due", np.int64),  # the frame at which the caller wants to see it, even if it has not ended
        ("ended", np.int64),
    ]
)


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
        self.pause = grid.frames(PAUSE_S) + 1
        self._patience = patience
        self._boxes = np.zeros(MAX_BOXES, BOX)
        self._counts = np.zeros(2, np.int64)  # boxes held, and ever opened
        self._cells = np.zeros((BLOCK_FRAMES + 2 * REACH + 2) * grid.bins, np.float32)
        self._smooth = np.zeros_like(self._cells)
        self._marks = np.zeros(grid.block, np.uint8)

    @property
    def boxes(self) -> np.ndarray:
        """A view, through which the caller may change them. Those marked as ended go at the next `advance`."""
        return self._boxes[: self._counts[0]]

    def advance(self, ring: Float32Array, stop: int) -> bool:
        """Work through blocks of a ring of whitened frames. Returns True, perhaps early, if a box ended or fell due."""
        self.frame, wanted = _advance(
            ring, self.frame, stop, self._boxes, self._counts, self.pause, self._patience,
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
def _unmasked(smooth: Float32Array, row: int, bins: int, found: IntArray, count: int, keep: ByteArray) -> None:
    """Say which of a frame's marked bins are more than the splatter of a stronger cell, now or a frame away."""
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


@compiled
def _join(
    boxes: np.ndarray, counts: IntArray, frame: int, low: int, high: int, peak: float, evidence: float, patience: int
) -> None:
    """Add a run of bins to the box that it touches, joining boxes if it touches several, or open a new one."""
    home = -1
    for place in range(counts[0]):
        box = boxes[place]
        if box.ended or low > box.high + 1 or high < box.low - 1:
            continue
        rising = frame - box.first <= 2 * REACH and frame - box.last <= 1
        if peak * LEVEL_RANGE < box.peak or (peak > box.peak * LEVEL_RANGE and not rising):
            continue
        if home < 0:
            home = place
            continue
        kept = boxes[home]
        if max(kept.peak, box.peak) > LEVEL_RANGE * min(kept.peak, box.peak):
            home = place if box.peak > kept.peak else home
        elif 4 * peak > max(kept.peak, box.peak):
            kept.first, kept.due = min(kept.first, box.first), max(kept.due, box.due)
            kept.low, kept.high = min(kept.low, box.low), max(kept.high, box.high)
            kept.peak, kept.evidence = max(kept.peak, box.peak), kept.evidence + box.evidence
            box.ended, box.evidence = 1, 0
    if home < 0:
        if counts[0] == len(boxes):
            return
        home = counts[0]
        box = boxes[home]
        box.serial, box.first, box.due, box.ended = counts[1], frame, frame + patience, 0
        box.low, box.high, box.peak, box.evidence = low, high, peak, 0
        counts[0] += 1
        counts[1] += 1
    box = boxes[home]
    if peak > 4 * box.peak and frame - box.first <= 2 * REACH:
        box.low, box.high = low, high  # what came before was the splatter of its turning on
    elif 4 * peak > box.peak:
        box.low, box.high = min(box.low, low), max(box.high, high)
    box.last, box.peak, box.evidence = frame, max(box.peak, peak), box.evidence + evidence


@compiled
def _advance(
    ring: Float32Array,
    frame: int,
    stop: int,
    boxes: np.ndarray,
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
    wanted = False
    while frame < stop and not wanted:
        held = 0
        for place in range(counts[0]):
            if not boxes[place].ended:
                boxes[held] = boxes[place]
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
                        count += marks[offset * bins + index]
            if not count:
                continue
            _unmasked(smooth, row, bins, found, count, keep)
            low, high, peak, evidence = -1, -1, 0.0, 0.0
            for place in range(count + 1):
                if low >= 0 and (place == count or found[place] > high + 2):
                    _join(boxes, counts, frame + offset, low, high, peak, evidence, patience)
                    low, peak, evidence = -1, 0.0, 0.0
                if place < count and keep[place]:
                    high = found[place]
                    low = high if low < 0 else low
                    peak, evidence = max(peak, smooth[row + high]), evidence + cells[row + high] - 2
        frame += BLOCK_FRAMES

        for place in range(counts[0]):
            box = boxes[place]
            if frame - box.last > pause:
                box.ended = 1
            wanted |= box.evidence >= EVIDENCE and (box.ended != 0 or frame >= box.due)
    return frame, wanted
