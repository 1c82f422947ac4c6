"""A burst's baseband, taken from the raw samples before they are forgotten."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array
from .baseband import divisor_for, fill_lowpass, lowpass_length
from .history import NEVER, Past, block_before, read_past, stream_of
from .kernels import entry, kernel
from .mixer import convert, room_for
from .simd import scratch
from .spectrogram import BLOCK_FRAMES

QUIET_S = 0.001  # kept at each end of a burst, or a quarter of its length if that is less
QUIET_SAMPLES = 128  # but at least this many
BANDWIDTHS = 3  # that the passband covers, so that it keeps the transients
REFERENCE_HZ = 250e3  # SNR is over the noise in at least this, and bursts are measured in a baseband this wide
MAX_DIVISOR = 1024  # which keeps the filter small enough for the stack, and is reached at 384 MS/s


class Cut(NamedTuple):
    """How to take the stream around one frequency. A divisor of 1 only removes DC."""

    start: int  # the input sample at which it begins
    divisor: int
    rate_hz: float
    shift_hz: float
    margin: int  # input samples of quiet
    dc: complex


@kernel
def offset_hz(past: Past, position: float) -> float:
    """The frequency at a position among the bins."""
    return (position - past.bins // 2) * (past.rate_hz / past.bins)


@kernel
def cut_at(past: Past, start: int, centre_hz: float, width_hz: float, least_rate_hz: float, length: int) -> Cut:
    """For a burst from sample `start`, whose length may be given as NEVER."""
    divisor = min(divisor_for(past.rate_hz, max(least_rate_hz, BANDWIDTHS * width_hz)), MAX_DIVISOR)
    quiet = max(min(round(QUIET_S * past.rate_hz), length // 4), QUIET_SAMPLES * divisor)
    margin = min(quiet + divisor, past.bins * BLOCK_FRAMES)  # no more than a block, so that it has always come in
    dc = past.dc[block_before(past, start) % len(past.dc)]
    start, shift_hz = max(start - margin, 0) // divisor * divisor, centre_hz if divisor > 1 else 0.0
    return Cut(start, divisor, past.rate_hz / divisor, shift_hz, margin, np.complex128(dc))


@kernel
def cut_around(past: Past, frame: int, low: int, high: int, least_rate_hz: float) -> Cut:
    """For bins `low` to `high`, from a frame on."""
    width_hz = (high - low + 1) * (past.rate_hz / past.bins)
    return cut_at(past, frame * past.bins, offset_hz(past, (low + high) / 2), width_hz, least_rate_hz, NEVER)


@kernel
def count_until(past: Past, cut: Cut, stop: int) -> int:
    """The baseband's samples up to input sample `stop`, with the quiet after it."""
    return max(-((cut.start - min(stop + cut.margin, int(past.end[0]))) // cut.divisor), 0)


@entry
def take(past: Past, cut: Cut, first: int, samples: Complex64Array) -> None:
    """Fill in the baseband from its sample `first` on."""
    start = cut.start + first * cut.divisor
    if cut.divisor == 1:
        read_past(past, start, cut.dc, samples)
        return
    taps = scratch(lowpass_length(cut.divisor), np.float32)
    fill_lowpass(cut.divisor, taps)
    room = scratch(room_for(len(taps), cut.divisor), np.complex64)
    convert(stream_of(past), start, cut.dc, cut.shift_hz / past.rate_hz, taps, cut.divisor, room, samples)


class Baseband:
    """A cut's samples so far."""

    def __init__(self, past: Past, cut: Cut) -> None:
        self.cut, self._past = cut, past
        self._pieces: list[Complex64Array] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def extend(self, stop: int) -> "Baseband":
        """Convert up to input sample `stop`, and the quiet after it."""
        if (more := count_until(self._past, self.cut, stop) - self._count) > 0:
            take(self._past, self.cut, self._count, piece := np.empty(more, np.complex64))
            self._pieces.append(piece)
            self._count += more
        return self

    @property
    def samples(self) -> Complex64Array:
        if len(self._pieces) != 1:
            self._pieces = [np.concatenate([np.zeros(0, np.complex64), *self._pieces])]
        return self._pieces[0]
