"""From boxes and packets to bursts, in the order of their ends."""

import heapq
from itertools import count
from math import log10
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..tuner import Band
from .background import is_background, without_spur
from .burst import OVERLAP, Burst
from .cutting import REFERENCE_HZ, Cut
from .history import Past
from .measurement import transmissions
from .segmentation import LEVEL_RANGE, REACH, Box
from .spectrogram import BLOCK_FRAMES
from .wide_packets import Packet

IMPULSE_PEAK = 25.0  # an impulse raises its whole frame, and by chance no cell stands this far over the rest
LASTING_KEPT = 1 << 15  # samples of an always-on signal that are passed on


class Cuts(NamedTuple):
    """A box's basebands."""

    measured: Cut
    wanted: Cut  # the same one, unless the caller's least rate calls for another divisor
    noise: Float32Array  # in each bin, from before the box began
    level: float  # of that noise

    def extend(self, stop: int) -> "Cuts":
        self.measured.extend(stop)
        self.wanted.extend(stop)
        return self


class Reports:
    def __init__(self, past: Past, centre_hz: float | None, least_rate_hz: float) -> None:
        self._past, self._centre_hz, self._least_rate_hz = past, centre_hz, least_rate_hz
        self._found: list[tuple[int, int, Burst]] = []  # a heap, by end
        self._order = count()

    def release(self, stop: int) -> list[Burst]:
        """Hand over the bursts that end by sample `stop`."""
        bursts = []
        while self._found and self._found[0][0] <= stop:
            bursts.append(heapq.heappop(self._found)[2])
        return bursts

    def cuts(self, box: Box, now: int) -> Cuts:
        """Empty basebands for a box."""
        past = self._past
        frame = max(box.first - 1, now - past.memory + BLOCK_FRAMES, 0)
        measured = Cut.around(past, frame, box.low, box.high)
        wanted = Cut.around(past, frame, box.low, box.high, self._least_rate_hz)
        block = past.block_before(frame * past.grid.bins)
        level = float(past.levels.read(block * BLOCK_FRAMES, (block + 1) * BLOCK_FRAMES).min())
        return Cuts(
            measured, measured if wanted.divisor == measured.divisor else wanted, past.noise[block].copy(), level
        )

    def add_packet(self, packet: Packet) -> None:
        length = packet.stop - packet.start
        cut = Cut(self._past, packet.start, packet.centre_hz, packet.bandwidth_hz, self._least_rate_hz, length)
        cut.extend(packet.stop)
        self._add(cut, packet)

    def add_box(self, box: Box, cuts: Cuts) -> int | None:
        """Report what a box holds. One that has not ended is always on, unless it holds one packet after another.

        Then the last of those is left for later, and the frame at which it began is returned. A bare carrier
        is also taken up again, from its end, since data may follow.
        """
        grid, cut = self._past.grid, cuts.measured
        low = max(box.low - 6, 0)
        around, samples = cuts.noise[low : box.high + 7], cut.samples
        noise = float(np.sort(around)[len(around) // 3])
        if around.max() > 30 * noise:
            samples = without_spur(samples, grid.offset_hz(low + int(around.argmax())) - cut.shift_hz, cut.rate_hz)
        channel = cut.channel(box.low, box.high, noise)
        first, stop = (max(frame * grid.bins - cut.start, 0) // cut.divisor for frame in (box.first - 1, box.last + 2))
        found, resume = transmissions(samples, channel, first, stop), None
        if not box.ended and len(found) > 1:
            resume = (cut.start + found.pop().start * cut.divisor) // grid.bins
        reported = len(self._found)
        for part in found:
            length, density = (part.stop - part.start) * cut.divisor, part.power / (channel.noise * part.filled)
            if length > REACH * grid.bins and density * cuts.level > LEVEL_RANGE * box.peak:
                continue  # far stronger than any of this box's cells, so it is another box's
            if not (length < grid.bins and self._is_impulse(box, cuts)) and not is_background(samples, channel, part):
                start, stop = (min(cut.start + edge * cut.divisor, self._past.end) for edge in (part.start, part.stop))
                carrier_hz = cut.shift_hz + part.carrier * cut.rate_hz
                packet = Packet(start, stop, carrier_hz, part.width * cut.rate_hz, part.power, noise)
                if not self._is_dc_step(box, packet):
                    self._add(
                        cuts.wanted, packet, OVERLAP if part.overlapped else None, not box.ended and resume is None
                    )
        return box.last if resume is None and len(self._found) == reported else resume

    def _is_impulse(self, box: Box, cuts: Cuts) -> bool:
        level = float(self._past.levels.read(max(box.first, box.last - 4 * BLOCK_FRAMES), box.last + 1).max())
        return level > 1.5 * cuts.level and box.peak < IMPULSE_PEAK * level

    def _is_dc_step(self, box: Box, packet: Packet) -> bool:
        """Whether this is only the time for which an old DC offset was still taken out."""
        grid = self._past.grid
        first, last = packet.start // grid.block, packet.stop // grid.block
        if abs(packet.centre_hz) > grid.bin_hz or last - first > 3 or box.last // BLOCK_FRAMES - first > 8:
            return False
        return bool(2 * abs(self._past.dc[last + 1] - self._past.dc[max(first - 2, 0)]) ** 2 > packet.power)

    def _add(self, cut: Cut, packet: Packet, flaw: str | None = None, lasting: bool = False) -> None:
        share = min(max(REFERENCE_HZ, packet.bandwidth_hz) / self._past.grid.rate_hz, 1)
        kept = min(packet.stop, packet.start + LASTING_KEPT * cut.divisor) if lasting else packet.stop
        samples, lead, extent = cut.excerpt(packet.start, kept)
        burst = Burst(
            start=packet.start,
            length=packet.stop - packet.start,
            samples=samples,
            band=Band(cut.rate_hz, None if self._centre_hz is None else self._centre_hz + cut.shift_hz),
            lead=lead,
            extent=extent,
            snr_db=min(10 * log10(packet.power / (packet.noise * share)), 100.0),
            carrier=(packet.centre_hz - cut.shift_hz) / cut.rate_hz,
            flaw=flaw,
            shift_hz=cut.shift_hz,
            bandwidth_hz=packet.bandwidth_hz,
            lasting=lasting,
        )
        heapq.heappush(self._found, (packet.stop, next(self._order), burst))
