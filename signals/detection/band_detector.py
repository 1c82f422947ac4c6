"""The streaming detector: every transmission in a band, each cut to its own baseband."""

from collections import deque

import numpy as np

from ..arrays import TINY, Complex64Array, require_finite
from ..tuner import Band
from .burst import Burst
from .first_floor import first_floor
from .history import Past
from .kinship import is_echo, other_tone
from .noise_floor import FIRST_BLOCKS, NoiseFloor
from .reports import Cuts, Reports
from .segmentation import NEVER, REACH, Box, Segmenter
from .spectrogram import BLOCK_FRAMES, Grid, Spectrogram
from .wide_packets import Packet, WidePackets

LASTING_S, LASTING_SAMPLES = 2.0, 1 << 22  # of its own baseband: after either, a signal is taken to be always on
STRIDE = 1 << 16  # samples transformed at a time, to stay in the cache
LAG_BLOCKS = 2  # segmentation waits for wide packets to end, so that they can be taken out of the spectrogram


class BandDetector:
    """Finds the bursts in one unbroken stream. They do not depend on how it is chunked."""

    def __init__(self, band: Band, quantum: float = 0.0, least_rate_hz: float = 250e3) -> None:
        """`quantum` is the step between sample values, where they began as integers.

        Each burst's baseband is flat over at least `least_rate_hz`, which changes nothing else.
        """
        self._grid = grid = Grid.at(band.known_rate_hz)
        self._least = max(quantum**2 / 2, TINY)
        self._stride = max(STRIDE, grid.block)
        self._past = past = Past(grid, self._stride, self._stride + (LAG_BLOCKS + FIRST_BLOCKS) * grid.block)
        self._spectrogram = Spectrogram(grid)
        self._floor: NoiseFloor | None = None
        self._packets = WidePackets(grid, self._least)
        self._segmenter = Segmenter(grid, min(past.memory // 2, grid.frames(LASTING_S)))
        self._reports = Reports(past, band.centre_hz, least_rate_hz)
        self._cuts: dict[int, Cuts] = {}  # of boxes that may outlast the memory, by serial
        self._recent: list[Box] = []  # ended, but perhaps the cause of one that has not
        self._waiting: deque[Packet] = deque()  # for the quiet after them

    def push(self, samples: Complex64Array) -> list[Burst]:
        """Take the next samples, and return the bursts that have ended, in the order of their ends."""
        raw, bursts, done = self._past.raw, [], 0
        while done < len(samples):
            piece = samples[done : done + self._stride - raw.end % self._stride]
            raw.extend(len(piece))[:] = piece
            done += len(piece)
            if raw.end >= FIRST_BLOCKS * self._grid.block:
                bursts += self._work(FIRST_BLOCKS * self._grid.block)
        return bursts

    def finish(self) -> list[Burst]:
        """End the stream and return the remaining bursts."""
        past, block = self._past, self._grid.block
        past.end = end = past.raw.end
        if not (whole := end - end % self._grid.bins):
            require_finite(past.raw.read(0, end))
            return []
        # The last block is filled by reflection, so that it is measured like any other. Silence follows it.
        tail = past.raw.read(max(end - block, 0), end)
        past.raw.extend(-end % block)[:] = np.pad(tail, (0, -end % block), "symmetric")[len(tail) :]
        bursts = self._work(whole)
        for _ in range(LAG_BLOCKS + self._segmenter.longest_pause // BLOCK_FRAMES + 2):
            past.raw.extend(block)[:] = past.dc[past.dc.end - 1]
            bursts += self._work(whole)
        return bursts + self._release(NEVER)

    def _work(self, opening: int) -> list[Burst]:
        """Go through the whole blocks that have come in. The first floor is taken from `opening` samples."""
        grid, past, segmenter, bursts = self._grid, self._past, self._segmenter, []
        self._floor = self._floor or NoiseFloor(grid, first_floor(past, opening, self._least), self._least)
        while (start := past.dc.end * grid.block) + grid.block <= past.raw.end:
            blocks = min(past.raw.end - start, self._stride - start % self._stride) // grid.block
            samples = past.raw.read(start, start + blocks * grid.block)
            spectra, dc = self._spectrogram.transform(samples)
            past.dc.extend(blocks)[:] = dc
            ratios, levels = past.ratios.extend(len(spectra)), past.levels.extend(len(spectra))
            self._floor.whiten(samples, spectra, ratios, levels, past.noise.extend(blocks))
            ratios[max((past.end - start) // grid.bins, 0) :] = 0
            self._waiting += self._packets.find(past, start, dc)
            while segmenter.advance(past.ratios.ring, past.levels.ring, past.ratios.end - LAG_BLOCKS * BLOCK_FRAMES):
                bursts += self._release(segmenter.frame - BLOCK_FRAMES)
                self._review()
            bursts += self._release(segmenter.frame)
        return bursts

    def _release(self, frame: int) -> list[Burst]:
        """The bursts that ended so long before `frame` that no box still open can turn out to have ended earlier."""
        settled = (frame - self._segmenter.longest_pause - 3 * REACH) * self._grid.bins
        while self._waiting and self._waiting[0].stop <= settled:
            self._reports.add_packet(self._waiting.popleft())
        return self._reports.release(settled)

    def _review(self) -> None:
        """Deal with the boxes that have ended or fallen due, the weakest first."""
        past, now, boxes = self._past, self._segmenter.frame, self._segmenter.boxes()
        oldest = max(min(box.first for box in boxes.values()), now - past.memory)
        self._recent = [box for box in self._recent if box.last >= oldest]
        for place in sorted(boxes, key=lambda place: boxes[place].peak):
            box = boxes[place]
            if not box.ended and now < box.due:
                continue
            del boxes[place]
            others = [*boxes.values(), *self._recent]
            if box.due == NEVER:
                self._recent.append(box)
            elif (partner := other_tone(past, now, box, boxes)) is not None:
                boxes[partner] = self._segmenter.join_tones(partner, place)
            elif not box.ended:
                boxes[place] = self._segmenter.replace(place, self._follow(box, others))
            elif not is_echo(past, now, box, others):
                self._reports.add_box(box, self._cut(box, box.last + 2))
                self._recent.append(box)
        living = {box.serial for box in boxes.values() if box.due != NEVER}
        self._cuts = {serial: cuts for serial, cuts in self._cuts.items() if serial in living}

    def _follow(self, box: Box, others: list[Box]) -> Box:
        """Keep the baseband of a box that goes on, or report it once it has lasted. Returns the box as it now is."""
        grid, now = self._grid, self._segmenter.frame
        cuts = self._cuts[box.serial] = self._cut(box, now)
        room = (LASTING_SAMPLES - len(cuts.measured)) * cuts.measured.divisor // grid.bins
        if (left := min(box.first + grid.frames(LASTING_S) - now, room)) > 0:
            return box._replace(due=now + min(left, self._past.memory * 3 // 4))
        del self._cuts[box.serial]
        if not is_echo(self._past, now, box, others) and (resume := self._reports.add_box(box, cuts)):
            return box._replace(first=resume, due=now + 1)
        return box._replace(due=NEVER)

    def _cut(self, box: Box, frame: int) -> Cuts:
        cuts = self._cuts.get(box.serial) or self._reports.cuts(box, self._segmenter.frame)
        return cuts.extend(frame * self._grid.bins)
