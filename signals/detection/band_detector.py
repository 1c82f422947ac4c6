"""The streaming detector: every transmission in a band, each cut to its own baseband."""

import heapq
from itertools import count
from math import log10
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Complex64Array, Float32Array, runs
from ..tuner import Band
from .baseband import HALF_SPAN, divisor_for
from .burst import OVERLAP, Burst
from .cutting import BANDWIDTHS, QUIET_S, QUIET_SAMPLES, Cut
from .history import History
from .kinship import TONE_SPACING_HZ, Trace, are_tones, is_echo
from .measurement import Channel, is_background, is_gaussian, is_spur, transmissions, without_spur
from .noise_floor import FIRST_BLOCKS, NoiseFloor, first_shape
from .segmentation import EVIDENCE, NEVER, REACH, Segmenter
from .spectrogram import BLOCK_FRAMES, Grid, Spectrogram
from .wide_packets import Packet, WidePackets

REFERENCE_HZ = 250e3  # SNR is over the noise in at least this, and bursts are measured in a baseband this wide
LASTING_S, LASTING_SAMPLES = 2.0, 1 << 22  # of its own baseband: after either, a signal is taken to be always on
LASTING_KEPT = 1 << 15  # samples of it that are passed on
STRIDE = 1 << 16  # samples transformed at a time, to stay in the cache
MEMORY = 1 << 20  # raw samples that can be looked back on, and at least MEMORY_BLOCKS
MEMORY_BLOCKS = 16
LAG_BLOCKS = 2  # segmentation waits for wide packets to end, so that they can be taken out of the spectrogram


class Box(NamedTuple):
    """A row of `segmentation.BOX`."""

    serial: int
    first: int
    last: int
    low: int
    high: int
    peak: float
    evidence: float
    due: int
    ended: int
    latest: int
    slot: int
    top: float


class Cuts(NamedTuple):
    measured: Cut
    wanted: Cut  # the same one, unless the caller's least rate calls for another divisor
    noise: Float32Array  # in each bin, from before the box began


class BandDetector:
    """Finds the bursts in one unbroken stream. They do not depend on how it is chunked."""

    def __init__(self, band: Band, quantum: float = 0.0, least_rate_hz: float = 250e3) -> None:
        """`quantum` is the step between sample values, where they began as integers.

        Each burst's baseband is flat over at least `least_rate_hz`, which changes nothing else.
        """
        self._band, self._least_rate_hz = band, least_rate_hz
        self._grid = grid = Grid.at(band.known_rate_hz)
        self._least = max(quantum**2 / 2, TINY)
        self._stride = max(STRIDE, grid.block)
        memory = max(MEMORY, MEMORY_BLOCKS * grid.block)
        capacity = memory + max(self._stride, FIRST_BLOCKS * grid.block) + (LAG_BLOCKS + 2) * grid.block
        capacity += -capacity % self._stride
        self._memory = memory // grid.bins  # frames
        self._raw = History(capacity, np.complex64)
        self._ratios = History(capacity // grid.bins, np.float32, (grid.bins,))
        self._levels = History(capacity // grid.bins, np.float32)
        self._noise = History(capacity // grid.block, np.float32, (grid.bins,))
        self._dc = History(capacity // grid.block, np.complex64)
        self._spectrogram = Spectrogram(grid)
        self._floor: NoiseFloor | None = None
        self._packets = WidePackets(grid, self._least)
        self._segmenter = Segmenter(grid, min(self._memory // 2, grid.frames(LASTING_S)))
        self._cuts: dict[int, Cuts] = {}  # of boxes that may outlast the memory, by serial
        self._recent: list[Box] = []  # ended, but perhaps the cause of one that has not
        self._waiting: list[Packet] = []
        self._found: list[tuple[int, int, Burst]] = []  # a heap, by end
        self._order = count()
        self._end = NEVER

    def push(self, samples: Complex64Array) -> list[Burst]:
        """Take the next samples, and return the bursts that have ended, in the order of their ends."""
        bursts, done = [], 0
        while done < len(samples):
            piece = samples[done : done + self._stride - self._raw.end % self._stride]
            self._raw.extend(len(piece))[:] = piece
            done += len(piece)
            if self._floor or self._raw.end >= FIRST_BLOCKS * self._grid.block:
                bursts += self._work()
        return bursts

    def finish(self) -> list[Burst]:
        """End the stream and return the remaining bursts."""
        self._end = end = self._raw.end
        if end < self._grid.bins:
            return []
        if not self._floor:
            self._begin(end // self._grid.bins * self._grid.bins)
        # The last block is filled by reflection, so that it is measured like any other. Silence follows it.
        block = self._grid.block
        tail = self._raw.read(max(end - block, 0), end)
        bursts = self._work()
        self._raw.extend(-end % block)[:] = np.pad(tail, (0, -end % block), "symmetric")[len(tail) :]
        bursts += self._work()
        for _ in range(LAG_BLOCKS + self._segmenter.pause // BLOCK_FRAMES + 2):
            self._raw.extend(block)[:] = self._dc.read(self._dc.end - 1, self._dc.end)
            bursts += self._work()
        return bursts + self._release(NEVER)

    def _begin(self, stop: int) -> None:
        """Take the first noise floor from the samples up to `stop`, leaving out signals that were already on."""
        grid, samples = self._grid, self._raw.read(0, stop)
        spectra, dc = Spectrogram(grid).transform(np.resize(samples, stop + -stop % grid.block))
        shape = first_shape(spectra[: stop // grid.bins])
        base = max(float(np.sort(shape)[grid.bins // 5]), self._least)
        raised = np.flatnonzero(shape > 2 * base)
        for head, tail in zip(*runs(raised, 2), strict=True):
            bins = raised[head:tail]
            core = bins[shape[bins] > max(10 * base, shape[bins].max() / 100)]
            if not len(core):
                continue
            cut = Cut(grid.rate_hz, *self._extent_hz(core[0], core[-1]), 0, complex(dc[0]))
            cut.extend(self._raw, stop - 2 * HALF_SPAN * cut.divisor)
            channel = self._channel(cut, core[0], core[-1], base)
            if len(cut) and not is_spur(cut.samples, channel) and not is_gaussian(cut.samples, channel):
                shape[bins] = base
        self._floor = NoiseFloor(grid, shape, self._least)

    def _work(self) -> list[Burst]:
        """Go through the whole blocks that have come in."""
        grid, bursts = self._grid, []
        if not self._floor:
            self._begin(FIRST_BLOCKS * grid.block)
        assert self._floor
        while (start := self._dc.end * grid.block) + grid.block <= self._raw.end:
            blocks = min(self._raw.end - start, self._stride - start % self._stride) // grid.block
            samples = self._raw.read(start, start + blocks * grid.block)
            spectra, dc = self._spectrogram.transform(samples)
            self._dc.extend(blocks)[:] = dc
            ratios = self._ratios.extend(len(spectra))
            self._floor.whiten(
                samples, dc, spectra, ratios, self._levels.extend(len(spectra)), self._noise.extend(blocks)
            )
            ratios[max((self._end - start) // grid.bins, 0) :] = 0
            for packet in self._packets.find(self._raw, start, dc, self._end):
                block = min(packet.start // grid.block, self._noise.end - 1)
                # After a strong pulse a receiver may be deaf for a moment, and plain noise then looks like a rise.
                if packet.power > 30 * packet.noise or packet.power > 3 * np.median(self._noise.read(block, block + 1)):
                    self._blank(packet)
                    self._waiting.append(packet)
            while self._segmenter.advance(
                self._ratios.ring, self._levels.ring, self._ratios.end - LAG_BLOCKS * BLOCK_FRAMES
            ):
                bursts += self._release(self._segmenter.frame - BLOCK_FRAMES)
                self._review()
            bursts += self._release(self._segmenter.frame)
        return bursts

    def _release(self, frame: int) -> list[Burst]:
        """The bursts that ended so long before `frame` that none can still be found to have ended earlier."""
        settled = (frame - self._segmenter.pause - 3 * REACH) * self._grid.bins
        while self._waiting and self._waiting[0].stop <= settled:
            self._report_packet(self._waiting.pop(0))
        bursts = []
        while self._found and self._found[0][0] <= settled:
            bursts.append(heapq.heappop(self._found)[2])
        return bursts

    def _blank(self, packet: Packet) -> None:
        grid = self._grid
        centre, reach = packet.centre_hz / grid.bin_hz + grid.bins / 2, 2 * packet.bandwidth_hz / grid.bin_hz
        for frame in range(packet.start // grid.bins, (packet.stop - 1) // grid.bins + 1):
            self._ratios.read(frame, frame + 1)[:, max(int(centre - reach), 0) : int(centre + reach)] = 0

    def _report_packet(self, packet: Packet) -> None:
        rate_hz = self._grid.rate_hz
        passband_hz = max(self._least_rate_hz, BANDWIDTHS * packet.bandwidth_hz)
        quiet = self._quiet(passband_hz, packet.stop - packet.start)
        cut = Cut(rate_hz, packet.centre_hz, passband_hz, packet.start - quiet, self._dc_at(packet.start))
        cut.extend(self._raw, min(packet.stop + quiet, self._end))
        self._report(cut, *packet)

    def _review(self) -> None:
        """Deal with the boxes that have ended or fallen due, the weakest first."""
        now, rows = self._segmenter.frame, self._segmenter.boxes
        places = np.flatnonzero(rows["evidence"] >= EVIDENCE)
        boxes = dict(zip(places.tolist(), map(Box._make, rows[places].tolist()), strict=True))
        oldest = max(min(box.first for box in boxes.values()), now - self._memory)
        self._recent = [box for box in self._recent if box.last >= oldest]
        for place in sorted(boxes, key=lambda place: boxes[place].peak):
            box = boxes[place]
            if not box.ended and now < box.due:
                continue
            del boxes[place]
            if box.due == NEVER:
                self._recent.append(box)
                continue
            partner, echo = self._kin(box, boxes)
            if partner is not None:
                self._segmenter.join_tones(partner, place)
                boxes[partner] = Box._make(rows[partner].tolist())
            elif box.ended:
                if not echo:
                    self._report_box(box, lasting=False)
                    self._recent.append(box)
            else:
                rows[place] = boxes[place] = self._follow(box, echo)
        living = {box.serial for box in boxes.values()}
        self._cuts = {serial: cuts for serial, cuts in self._cuts.items() if serial in living}

    def _kin(self, box: Box, others: dict[int, Box]) -> tuple[int | None, bool]:
        """The place of the box that holds this one's other tone, if any, and whether it is only another's echo."""
        now, echo, flanks = self._segmenter.frame, False, set()
        for place, other in [*others.items(), *((None, other) for other in self._recent)]:
            if other.first > box.last or other.last < box.first:
                continue
            near = max(other.low - box.high, box.low - other.high) * self._grid.bin_hz < TONE_SPACING_HZ
            within = other.first - REACH <= box.first and box.last <= other.last + REACH
            if near and within and box.first - other.first <= REACH and box.peak / 2 < other.peak < 10 * box.peak:
                flanks.add(other.low > box.low)
            # The stronger the signal on the air, the less a few faint cells prove.
            echo = echo or (within and box.evidence < 1.7 * EVIDENCE * log10(other.peak / box.peak))
            may_be_tone = near and place is not None
            outlasts = box.last - other.last > 2 * self._segmenter.pause
            may_be_echo = not echo and not outlasts and other.peak > box.peak / 2
            if not (may_be_tone or may_be_echo):
                continue
            context = 4 * BLOCK_FRAMES
            first = max(min(box.first, max(other.first, box.first - context)), now - self._memory)
            stop = min(max(box.last, min(other.last, box.last + context)) + 1, now)
            mine, theirs = self._trace(box, first, stop), self._trace(other, first, stop)
            if may_be_tone and are_tones(mine, theirs):
                return place, False
            echo = echo or (may_be_echo and is_echo(mine, theirs, near, near and self._is_on_skirt(box, other)))
        return None, echo or len(flanks) == 2  # a line between two tones

    def _is_on_skirt(self, box: Box, other: Box) -> bool:
        """Whether the spectrum during the box has no valley between it and the other."""
        if box.low <= other.high and other.low <= box.high:
            return True
        first, low = max(box.first, box.last - 8 * BLOCK_FRAMES), min(box.low, other.low)
        spectrum = self._ratios.read(first, box.last + 1, slice(low, max(box.high, other.high) + 1)).mean(axis=0)
        between = spectrum[min(box.high, other.high) - low : max(box.low, other.low) - low + 1]
        return spectrum[box.low - low : box.high - low + 1].max() - 1 < 2 * (between.min() - 1)

    def _trace(self, box: Box, first: int, stop: int) -> Trace:
        cells = self._ratios.read(first, stop, slice(box.low, box.high + 1))
        levels = self._levels.read(first, stop)
        excess = (cells.sum(axis=1) - cells.shape[1]) * (levels / np.sort(levels)[len(levels) // 2])
        return Trace(excess, box.first - first, min(box.last + 1, stop) - first, cells.shape[1])

    def _follow(self, box: Box, echo: bool) -> Box:
        """Keep the baseband of a box that goes on, or report it once it has lasted. Returns the box as it now is."""
        grid, now = self._grid, self._segmenter.frame
        cuts = self._cuts[box.serial] = self._cut(box, now)
        left = min(
            box.first + grid.frames(LASTING_S) - now,
            (LASTING_SAMPLES - len(cuts.measured)) * cuts.measured.divisor // grid.bins,
        )
        if left > 0:
            return box._replace(due=now + min(left, self._memory // 2))
        del self._cuts[box.serial]
        if not echo and (resume := self._report_box(box, lasting=True, cuts=cuts)):
            return box._replace(first=resume, due=now + 1)
        return box._replace(due=NEVER)

    def _cut(self, box: Box, frame: int) -> Cuts:
        """The box's basebands up to `frame`, and the quiet after that."""
        grid, (centre_hz, passband_hz) = self._grid, self._extent_hz(box.low, box.high)
        wanted_hz = max(self._least_rate_hz, BANDWIDTHS * (box.high - box.low + 1) * grid.bin_hz)
        if not (cuts := self._cuts.get(box.serial)):
            first = max(box.first, self._segmenter.frame - self._memory + BLOCK_FRAMES)
            start, dc = (first - 1) * grid.bins, self._dc_at(first * grid.bins)
            measured = wanted = Cut(grid.rate_hz, centre_hz, passband_hz, start - self._quiet(passband_hz), dc)
            if divisor_for(grid.rate_hz, wanted_hz) != measured.divisor:
                wanted = Cut(grid.rate_hz, centre_hz, wanted_hz, start - self._quiet(wanted_hz), dc)
            block = max(first // BLOCK_FRAMES - 1, 0)
            cuts = Cuts(measured, wanted, self._noise.read(block, block + 1)[0].copy())
        for cut, width_hz in ((cuts.measured, passband_hz), (cuts.wanted, wanted_hz)):
            cut.extend(self._raw, min((frame + 1) * grid.bins + self._quiet(width_hz), self._end))
        return cuts

    def _report_box(self, box: Box, lasting: bool, cuts: Cuts | None = None) -> int | None:
        """Report what a box holds. If it has not ended and holds packets, returns the frame at which the last began."""
        grid = self._grid
        if self._is_dc_step(box):
            return None
        cut, wanted, noises = cuts or self._cut(box, box.last + 1)
        low = max(box.low - 6, 0)
        around, samples = noises[low : box.high + 7], cut.samples
        noise = float(np.sort(around)[len(around) // 3])
        if around.max() > 30 * noise:
            samples = without_spur(
                samples, (grid.offset_hz(low + int(around.argmax())) - cut.shift_hz) / cut.rate_hz, cut.rate_hz
            )
        channel = self._channel(cut, box.low, box.high, noise)
        first, stop = (
            max((frame * grid.bins - cut.start) // cut.divisor, 0) for frame in (box.first - 1, box.last + 2)
        )
        found, resume = transmissions(samples, channel, first, stop), None
        if lasting and len(found) > 1:
            resume, lasting = (cut.start + found.pop().start * cut.divisor) // grid.bins, False
        for part in found:
            if is_background(samples, channel, part):
                continue
            start, end = cut.start + part.start * cut.divisor, min(cut.start + part.stop * cut.divisor, self._end)
            carrier_hz, bandwidth_hz = cut.shift_hz + part.carrier * cut.rate_hz, part.width * cut.rate_hz
            flaw = OVERLAP if part.overlapped else None
            self._report(wanted, start, end, carrier_hz, bandwidth_hz, part.power, noise, flaw, lasting)
        return resume

    def _is_dc_step(self, box: Box) -> bool:
        """Whether the box is only the part of a block for which the old DC offset was still taken out."""
        block, middle = (box.first + REACH) // BLOCK_FRAMES, self._grid.bins // 2
        if box.last - box.first > BLOCK_FRAMES + 2 * REACH or not box.low <= middle <= box.high or not block:
            return False
        before, _, after = self._dc.read(block - 1, block + 2)
        return abs(after - before) ** 2 * middle > 10 * self._noise.read(block + 1, block + 2)[0, middle]

    def _report(
        self,
        cut: Cut,
        start: int,
        stop: int,
        carrier_hz: float,
        bandwidth_hz: float,
        power: float,
        noise: float,
        flaw: str | None = None,
        lasting: bool = False,
    ) -> None:
        """`noise` is the power that the noise around the burst would have over the whole band."""
        share = min(max(REFERENCE_HZ, bandwidth_hz) / self._grid.rate_hz, 1)
        samples, lead, extent = cut.excerpt(start, min(stop, start + LASTING_KEPT * cut.divisor) if lasting else stop)
        centre_hz = self._band.centre_hz
        burst = Burst(
            start=start,
            length=stop - start,
            samples=samples,
            band=Band(cut.rate_hz, None if centre_hz is None else centre_hz + cut.shift_hz),
            lead=lead,
            extent=extent,
            snr_db=min(10 * log10(max(power / (noise * share), 1e-10)), 100),
            carrier=(carrier_hz - cut.shift_hz) / cut.rate_hz,
            flaw=flaw,
            shift_hz=cut.shift_hz,
            bandwidth_hz=bandwidth_hz,
            lasting=lasting,
        )
        heapq.heappush(self._found, (stop, next(self._order), burst))

    def _extent_hz(self, low: int, high: int) -> tuple[float, float]:
        """The centre of a range of bins, and the passband in which it is measured."""
        width_hz = (high - low + 1) * self._grid.bin_hz
        return float(self._grid.offset_hz((low + high) / 2)), float(max(REFERENCE_HZ, BANDWIDTHS * width_hz))

    def _channel(self, cut: Cut, low: int, high: int, noise: float) -> Channel:
        centre_hz = self._grid.offset_hz((low + high) / 2) - cut.shift_hz
        width_hz = max(high - low + 1, 5) * self._grid.bin_hz
        return Channel(cut.rate_hz, centre_hz / cut.rate_hz, min(width_hz / cut.rate_hz, 1), noise / cut.divisor)

    def _quiet(self, passband_hz: float, length: int = NEVER) -> int:
        """Input samples to cut beside a burst, which are at most a block so that they have always come in."""
        divisor = divisor_for(self._grid.rate_hz, passband_hz)
        wanted = max(min(round(QUIET_S * self._grid.rate_hz), length // 4), QUIET_SAMPLES * divisor) + divisor
        return min(wanted, self._grid.block)

    def _dc_at(self, sample: int) -> complex:
        block = max(sample // self._grid.block - 1, 0)
        return complex(self._dc.read(block, block + 1)[0])
