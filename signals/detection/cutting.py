"""A burst's baseband, taken from the raw samples before they are forgotten."""

import numpy as np

from ..arrays import Complex64Array
from .baseband import HALF_SPAN, divisor_for, lowpass, mix_and_filter
from .channel import Channel
from .history import Past

QUIET_S = 0.001  # kept at each end of a burst, or a quarter of its length if that is less
QUIET_SAMPLES = 128  # but at least this many
BANDWIDTHS = 3  # that the passband covers, so that it keeps the transients
REFERENCE_HZ = 250e3  # SNR is over the noise in at least this, and bursts are measured in a baseband this wide


class Cut:
    """The stream around one frequency, from a little before sample `start`. A divisor of 1 only removes DC."""

    def __init__(
        self,
        past: Past,
        start: int,
        centre_hz: float,
        width_hz: float,
        least_rate_hz: float = REFERENCE_HZ,
        length: int = 1 << 60,
    ) -> None:
        """`length` is the burst's, where it is already known."""
        grid, self._past = past.grid, past
        self.divisor = divisor_for(grid.rate_hz, max(least_rate_hz, BANDWIDTHS * width_hz))
        self.rate_hz = grid.rate_hz / self.divisor
        self.shift_hz = centre_hz if self.divisor > 1 else 0.0
        # No more than a block, so that it has always come in.
        quiet = max(min(round(QUIET_S * grid.rate_hz), length // 4), QUIET_SAMPLES * self.divisor)
        self._margin = min(quiet + self.divisor, grid.block)
        self.start = self._stop = max(start - self._margin, 0) // self.divisor * self.divisor
        self._dc = complex(past.dc[past.block_before(start)])
        self._pieces: list[Complex64Array] = []

    @classmethod
    def around(cls, past: Past, frame: int, low: int, high: int, least_rate_hz: float = REFERENCE_HZ) -> "Cut":
        """For bins `low` to `high`, from a frame on."""
        grid = past.grid
        return cls(
            past, frame * grid.bins, grid.offset_hz((low + high) / 2), (high - low + 1) * grid.bin_hz, least_rate_hz
        )

    def __len__(self) -> int:
        return (self._stop - self.start) // self.divisor

    def channel(self, low: int, high: int, noise: float) -> Channel:
        """Of bins `low` to `high`, with this noise in each."""
        grid = self._past.grid
        centre_hz, width_hz = grid.offset_hz((low + high) / 2) - self.shift_hz, max(high - low + 1, 5) * grid.bin_hz
        return Channel(self.rate_hz, centre_hz / self.rate_hz, min(width_hz / self.rate_hz, 1), noise / self.divisor)

    def extend(self, stop: int) -> None:
        """Convert up to input sample `stop`, and the quiet after it."""
        raw, divisor = self._past.raw, self.divisor
        stop = -(-min(stop + self._margin, self._past.end) // divisor) * divisor
        if divisor == 1 and stop > self._stop:
            self._pieces.append(np.subtract(raw.read(self._stop, stop), self._dc, dtype=np.complex64))
        elif stop > self._stop:
            reach, shift = HALF_SPAN * divisor, self.shift_hz / self._past.grid.rate_hz
            step = ((1 << 16) // divisor + 1) * divisor  # to stay in the cache, and copy little where the ring wraps
            for first in range(self._stop, stop, step):
                samples = raw.read(first - reach, min(first + step, stop) + reach)
                converted = mix_and_filter(samples, shift, lowpass(divisor), divisor, first - reach, self._dc)
                self._pieces.append(converted[HALF_SPAN:-HALF_SPAN])
        self._stop = max(stop, self._stop)

    @property
    def samples(self) -> Complex64Array:
        if len(self._pieces) != 1:
            self._pieces = [np.concatenate([np.zeros(0, np.complex64), *self._pieces])]
        return self._pieces[0]

    def excerpt(self, start: int, stop: int) -> tuple[Complex64Array, int, int]:
        """A burst with its quiet, and its lead and extent in that. `start` and `stop` count input samples."""
        first, last = (round((edge - self.start) / self.divisor) for edge in (start, stop))
        extent = max(last - first, 1)
        quiet = max(min(round(QUIET_S * self.rate_hz), extent // 4), QUIET_SAMPLES)
        low = max(first - quiet, 0)
        part = self.samples[low : last + quiet]
        return part if 2 * len(part) > len(self) else part.copy(), first - low, min(extent, len(part) - first + low)
