"""The detector's third stage: from boxes and packets to bursts, each cut and measured."""

from math import log10
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array
from ..tuner import Band
from .background import without_spur
from .burst import OVERLAP, Burst
from .contents import Workspace, contents_of, contents_of_many, noise_around, origin_of, room_to_measure
from .cutting import QUIET_S, QUIET_SAMPLES, REFERENCE_HZ, Baseband, cut_around, cut_at, offset_hz
from .history import Past
from .measurement import CONTENT, Content
from .segmentation import BOX, Box
from .wide_packets import Packet

LASTING_KEPT = 1 << 15  # samples of an always-on signal that are passed on
NO_SAMPLES = np.zeros(0, np.complex64)


class Basebands(NamedTuple):
    """Of a box that is dealt with by itself, as one must be that may outlast the memory."""

    measured: Baseband
    wanted: Baseband  # the same one, unless the caller's least rate calls for another divisor
    noise: Float32Array  # in each bin, from before the box began
    level: float  # of that noise

    def extend(self, stop: int) -> "Basebands":
        self.measured.extend(stop)
        self.wanted.extend(stop)
        return self


class Reports:
    """Each thread needs its own."""

    def __init__(self, past: Past, centre_hz: float | None, least_rate_hz: float, iq: bool) -> None:
        self._past, self._centre_hz, self._least_rate_hz, self._iq = past, centre_hz, least_rate_hz, iq
        self._workspace = Workspace.of(past)

    def basebands(self, box: Box, now: int) -> Basebands:
        """Empty ones."""
        past = self._past
        frame, noise, level = origin_of(past, box, now)
        measured, wanted = (
            Baseband(past, cut_around(past, frame, box.low, box.high, rate_hz))
            for rate_hz in (REFERENCE_HZ, self._least_rate_hz)
        )
        return Basebands(measured, measured if wanted.cut == measured.cut else wanted, noise.copy(), level)

    def of_packet(self, packet: Packet) -> Burst:
        past, length = self._past, packet.stop - packet.start
        cut = cut_at(past, packet.start, packet.centre_hz, packet.bandwidth_hz, self._least_rate_hz, length)
        samples = Baseband(past, cut).extend(packet.stop).samples
        return self._burst(packet, samples, cut.start, cut.divisor, cut.shift_hz)

    def of_ended_boxes(self, boxes: list[Box]) -> list[list[Burst]]:
        """What each holds. Most are measured many at a time, since Python would take longer than the measuring."""
        workspace, rows = self._workspace, np.array(boxes, BOX)
        bursts: list[list[Burst]] = []
        while (done := len(bursts)) < len(boxes):
            if not (count := contents_of_many(workspace, rows[done:], self._least_rate_hz, self._iq)):
                bursts.append(self.of_box(boxes[done], self.basebands(boxes[done], boxes[done].ended))[0])
                continue
            for first, stop, place, length, start, divisor, shift_hz in workspace.summaries[:count].tolist():
                samples, contents = workspace.store[place : place + length], workspace.contents[first:stop].tolist()
                bursts.append(
                    [
                        self._burst(content, samples, start, divisor, shift_hz, content.overlapped)
                        for content in map(Content._make, contents)
                        if content.transmitted
                    ]
                )
        return bursts

    def of_box(self, box: Box, basebands: Basebands) -> tuple[list[Burst], int | None]:
        """What a box holds. One that has not ended is always on, unless it holds one packet after another.

        Then the last of those is left for later, and the frame at which it began is returned too. A bare carrier
        is also taken up again, from its end, since data may follow.
        """
        past, (measured, wanted, noises, level) = self._past, basebands
        if box.ended:
            basebands.extend((box.last + 2) * past.bins)
        cut, samples = measured.cut, measured.samples
        noise_around(noises, box.low, box.high, around := np.empty(2))
        if (spur := int(around[1])) >= 0:
            samples = without_spur(samples, offset_hz(past, spur) - cut.shift_hz, cut.rate_hz)
        room, rows = (
            np.empty(room_to_measure(past, len(samples)), np.complex64),
            np.empty(len(samples) // 16 + 1, CONTENT),
        )
        count = contents_of(self._workspace, box, cut, samples, around[0], level, room, rows)
        contents, resume = list(map(Content._make, rows[:count].tolist())), None
        if not box.ended and len(contents) > 1:
            resume = contents.pop().start // past.bins
        cut, lasting = wanted.cut, not box.ended and resume is None
        bursts = [
            self._burst(content, wanted.samples, cut.start, cut.divisor, cut.shift_hz, content.overlapped, lasting)
            for content in contents
            if content.transmitted
        ]
        return bursts, box.last if resume is None and not bursts else resume

    def _burst(
        self,
        found: Packet | Content,
        baseband: Complex64Array,
        origin: int,
        divisor: int,
        shift_hz: float,
        overlapped: bool = False,
        lasting: bool = False,
    ) -> Burst:
        """With its part of a baseband that begins at input sample `origin`, and the quiet around that."""
        rate_hz, share = (
            self._past.rate_hz / divisor,
            min(max(REFERENCE_HZ, found.bandwidth_hz) / self._past.rate_hz, 1),
        )
        stop = min(found.stop, found.start + LASTING_KEPT * divisor) if lasting else found.stop
        first, last = round((found.start - origin) / divisor), round((stop - origin) / divisor)
        extent = max(last - first, 1)
        quiet = max(min(round(QUIET_S * rate_hz), extent // 4), QUIET_SAMPLES)
        lead = min(first, quiet)
        samples = baseband[first - lead : last + quiet]
        return Burst(
            start=found.start,
            length=found.stop - found.start,
            samples=samples.copy() if self._iq else NO_SAMPLES,
            band=Band(rate_hz, None if self._centre_hz is None else self._centre_hz + shift_hz),
            lead=lead,
            extent=min(extent, len(samples) - lead),
            snr_db=min(10 * log10(found.power / (found.noise * share)), 100.0),
            carrier=(found.centre_hz - shift_hz) / rate_hz,
            flaw=OVERLAP if overlapped else None,
            shift_hz=shift_hz,
            bandwidth_hz=found.bandwidth_hz,
            lasting=lasting,
        )
