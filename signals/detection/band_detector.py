"""The streaming detector: every transmission in a band, each cut to its own baseband."""

import heapq
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from ..arrays import Complex64Array
from ..tuner import Band
from .analysis import Analysis
from .burst import Burst
from .history import NEVER, Past
from .marking import REACH
from .noise_floor import FIRST_BLOCKS
from .reports import Basebands, Reports
from .review import Review
from .segmentation import Box
from .source import Source
from .spectrogram import BLOCK_FRAMES, Grid
from .wide_packets import Packet

LASTING_S, LASTING_SAMPLES = 2.0, 1 << 22  # of its own baseband: after either, a signal is taken to be always on
PUSH_STRIDE, SCAN_STRIDE = 1 << 16, 1 << 20  # the most samples that go through a stage at a time
IN_FLIGHT = 4  # strides, when each stage has a thread
LAG_BLOCKS = 2  # segmentation waits for wide packets to end, so that they can be taken out of the spectrogram


class _Segmented(NamedTuple):
    """What the first two stages found in a stride."""

    packets: list[Packet]
    found: list[tuple[int, Box | tuple[Box, Basebands] | list[Burst]]]  # each with the frame at which it was found
    frame: int  # the next to be looked at


class BandDetector:
    """Finds the bursts in one unbroken stream. They do not depend on how it is chunked, nor on threads."""

    def __init__(
        self,
        band: Band,
        quantum: float = 0.0,
        least_rate_hz: float = 250e3,
        whole: Source | None = None,
        iq: bool = True,
    ) -> None:
        """`quantum` is the step between sample values, where they began as integers.

        Each burst's baseband is flat over at least `least_rate_hz`, which changes nothing else. Where the `whole`
        stream is at hand, `scan` goes through it. Otherwise its samples are given to `push`. Without `iq`, bursts
        are measured all the same but come with no samples.
        """
        self._grid = grid = Grid.at(band.known_rate_hz)
        ahead = (IN_FLIGHT * SCAN_STRIDE if whole else PUSH_STRIDE) + (LAG_BLOCKS + FIRST_BLOCKS + 1) * grid.block
        self._past = past = Past.of(grid, ahead, whole)
        self._analysis = Analysis(past, quantum)
        self._review = Review.of(past, min(past.memory // 2, grid.frames(LASTING_S)))
        self._kept: dict[int, Basebands] = {}  # of boxes that may outlast the memory, by serial
        self._long_reports, self._reports = (Reports(past, band.centre_hz, least_rate_hz, iq) for _ in range(2))
        self._waiting: deque[Packet] = deque()  # for the quiet after them
        self._found: list[tuple[int, int, Burst]] = []  # a heap, by end
        self._order = count()

    def push(self, samples: Complex64Array) -> list[Burst]:
        """Take the next samples, and return the bursts that have ended, in the order of their ends."""
        bursts = []
        for start in range(0, len(samples), PUSH_STRIDE):
            before, packets = self._analysis.blocks, self._analysis.push(samples[start : start + PUSH_STRIDE])
            if self._analysis.blocks > before:
                bursts += self._report(self._segment(packets, self._analysis.blocks))
        return bursts

    def scan(self) -> Iterator[tuple[list[Burst], int]]:
        """Go through the whole stream, with a thread for each stage. Yields bursts, and the samples in each stride."""

        def analyse(samples: int) -> tuple[list[Packet], int]:
            return self._analysis.advance(samples), self._analysis.blocks

        def segment(analysed: Future[tuple[list[Packet], int]]) -> _Segmented:
            return self._segment(*analysed.result())

        flying: deque[tuple[Future[_Segmented], int]] = deque()
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            for left in range(self._past.raw.stop, 0, -SCAN_STRIDE):
                samples = min(left, SCAN_STRIDE)
                flying.append((second.submit(segment, first.submit(analyse, samples)), samples))
                while len(flying) >= (IN_FLIGHT if left > SCAN_STRIDE else 1):
                    segmented, samples = flying.popleft()
                    yield self._report(segmented.result()), samples

    def finish(self) -> list[Burst]:
        """End the stream and return the remaining bursts."""
        bursts, silent_blocks = [], LAG_BLOCKS + self._review.segmenter.longest_pause // BLOCK_FRAMES + 2
        for packets in self._analysis.finish(silent_blocks):
            bursts += self._report(self._segment(packets, self._analysis.blocks))
        return bursts + self._release(NEVER)

    def _segment(self, packets: list[Packet], blocks: int) -> _Segmented:
        review, found = self._review, []
        for box in review.boxes_until((blocks - LAG_BLOCKS) * BLOCK_FRAMES):
            if not box.ended:
                found.append((review.segmenter.frame, self._follow(box)))
            elif basebands := self._kept.pop(box.serial, None):
                found.append((box.ended, (box, basebands)))
            else:
                found.append((box.ended, box))
        if self._kept:
            self._kept = {serial: self._kept[serial] for serial in review.serials() if serial in self._kept}
        return _Segmented(packets, found, review.segmenter.frame)

    def _follow(self, box: Box) -> list[Burst]:
        """Keep the baseband of a box that goes on, or report it once it has lasted."""
        grid, review, now = self._grid, self._review, self._review.segmenter.frame
        basebands = (self._kept.pop(box.serial, None) or self._long_reports.basebands(box, now)).extend(now * grid.bins)
        room = (LASTING_SAMPLES - len(basebands.measured)) * basebands.measured.cut.divisor // grid.bins
        if (left := min(box.first + grid.frames(LASTING_S) - now, room)) > 0:
            self._kept[box.serial] = basebands
            review.put_off(box._replace(due=now + min(left, self._past.memory * 3 // 4)))
            return []
        bursts, resume = ([], None) if review.is_due_box_an_echo() else self._long_reports.of_box(box, basebands)
        review.put_off(box._replace(first=resume, due=now + 1) if resume else box._replace(due=NEVER))
        return bursts

    def _report(self, segmented: _Segmented) -> list[Burst]:
        released, boxes = [], [found for _, found in segmented.found if isinstance(found, Box)]
        measured = iter(self._reports.of_ended_boxes(boxes) if boxes else ())
        self._waiting += segmented.packets
        for now, found in segmented.found:
            released += self._release(now - BLOCK_FRAMES)
            if isinstance(found, tuple):
                found = next(measured) if isinstance(found, Box) else self._reports.of_box(*found)[0]
            for burst in found:
                self._hold(burst)
        return released + self._release(segmented.frame)

    def _hold(self, burst: Burst) -> None:
        heapq.heappush(self._found, (burst.start + burst.length, next(self._order), burst))

    def _release(self, frame: int) -> list[Burst]:
        """The bursts that ended so long before `frame` that no box still open can turn out to have ended earlier."""
        settled, bursts = (frame - self._review.segmenter.longest_pause - 3 * REACH) * self._grid.bins, []
        while self._waiting and self._waiting[0].stop <= settled:
            self._hold(self._reports.of_packet(self._waiting.popleft()))
        while self._found and self._found[0][0] <= settled:
            bursts.append(heapq.heappop(self._found)[2])
        return bursts
