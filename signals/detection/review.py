"""The detector's second stage: growing boxes, and deciding which of those that end are transmissions of their own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Int64Array
from .history import NEVER, Past
from .kernels import State, entry, kernel
from .kinship import are_tones, is_echo, is_flanked
from .segmentation import BOX, EVIDENCE, FRAME, HELD, Box, Rows, Segmenter, join_tones, segment_block

MAX_RECENT = 2048
AT_ONCE = 64  # boxes that are handed to Python
RECENT, DUE = range(2)  # the number of recent boxes, and the place of the box that last fell due


@dataclass(frozen=True)
class Review(State):
    past: Past
    segmenter: Segmenter
    recent: Rows  # ended, but perhaps the cause of one that has not
    passed: Rows
    counts: Int64Array

    @classmethod
    def of(cls, past: Past, patience: int) -> "Review":
        recent, passed = np.empty(MAX_RECENT, BOX), np.empty(AT_ONCE, BOX)
        return cls(past, Segmenter.of(past.grid, patience), recent, passed, np.zeros(2, np.int64))

    def boxes_until(self, frame: int) -> Iterator[Box]:
        """Those that have ended and are no echo, and those that go on but have fallen due, which must be `put_off`."""
        more = True
        while more:
            boxes = self.passed[: _advance(self, frame)].tolist()
            yield from map(Box._make, boxes)
            more = len(boxes) == AT_ONCE or self.counts[DUE] >= 0

    def put_off(self, box: Box) -> None:
        """Replace the box that has fallen due."""
        self.segmenter.boxes[self.counts[DUE]] = box

    def is_due_box_an_echo(self) -> bool:
        return bool(_is_any_echo(self, self.counts.item(DUE)))

    def serials(self) -> list[int]:
        """Of the boxes that are held."""
        return self.segmenter.boxes["serial"][: self.segmenter.counts[HELD]].tolist()


@entry
def _advance(review: Review, stop: int) -> int:
    """Fill `passed` from the blocks before a frame, and return the count. It stops early after a box that is due."""
    segmenter, count = review.segmenter, 0
    review.counts[DUE] = -1
    while count < AT_ONCE:
        place = _weakest_waiting(segmenter)
        if place < 0:
            if segmenter.counts[FRAME] >= stop:
                break
            segment_block(segmenter, review.past)
            continue
        box = segmenter.boxes[place]
        partner = -1 if box.due == NEVER else _other_tone(review, place)
        if box.due == NEVER:
            _remember(review, box)
        elif partner >= 0:
            join_tones(segmenter, segmenter.boxes[partner], box)
        elif not box.ended:
            review.passed[count], review.counts[DUE] = box, place
            return count + 1
        elif not _is_any_echo(review, place):
            review.passed[count], count = box, count + 1
            _remember(review, box)
        box.evidence = 0  # it has been dealt with
    return count


@kernel
def _weakest_waiting(segmenter: Segmenter) -> int:
    """The place of the weakest box that has ended or fallen due, or -1."""
    weakest = -1
    for place in range(segmenter.counts[HELD]):
        box = segmenter.boxes[place]
        waiting = box.evidence >= EVIDENCE and (box.ended != 0 or segmenter.counts[FRAME] >= box.due)
        if waiting and (weakest < 0 or box.peak < segmenter.boxes[weakest].peak):
            weakest = place
    return weakest


@kernel
def _remember(review: Review, box: Box) -> None:
    """Add a box to the recent ones, and forget those that ended before any box that is held began."""
    segmenter, oldest, kept = review.segmenter, NEVER, 0
    for place in range(segmenter.counts[HELD]):
        oldest = min(oldest, segmenter.boxes[place].first)
    oldest = max(oldest, segmenter.counts[FRAME] - review.past.memory)
    for place in range(review.counts[RECENT] == MAX_RECENT, review.counts[RECENT]):
        if review.recent[place].last >= oldest:
            review.recent[kept], kept = review.recent[place], kept + 1
    review.recent[kept], review.counts[RECENT] = box, kept + 1


@kernel
def _other_tone(review: Review, place: int) -> int:
    boxes, now = review.segmenter.boxes, review.segmenter.counts[FRAME]
    for other in range(review.segmenter.counts[HELD]):
        if (
            other != place
            and boxes[other].evidence >= EVIDENCE
            and are_tones(review.past, now, boxes[place], boxes[other])
        ):
            return other
    return -1


@entry
def _is_any_echo(review: Review, place: int) -> int:
    past, boxes, now, held = (
        review.past,
        review.segmenter.boxes,
        review.segmenter.counts[FRAME],
        review.segmenter.counts[HELD],
    )
    box, below, beyond = boxes[place], False, False
    for index in range(held + review.counts[RECENT]):
        other = boxes[index] if index < held else review.recent[index - held]
        if index == place or other.evidence < EVIDENCE or (index >= held and other.last < now - past.memory):
            continue
        if is_echo(past, now, box, other):
            return 1
        if is_flanked(past, now, box, other):
            below, beyond = below or other.low <= box.low, beyond or other.low > box.low
    return int(below and beyond)
