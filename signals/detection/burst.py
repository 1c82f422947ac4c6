"""What the detector finds."""

from math import nan
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Complex64Array, FloatArray, IntArray
from ..tuner import Band

CUT_SHORT = "cut by a gap"
OVERLAP = "overlaps another transmission"


class Burst(Struct, array_like=True, gc=False):
    """One transmission and its IQ, in a baseband of its own. What has not been measured is NaN."""

    start: int  # samples from the beginning of the stream, as they came in
    length: int
    samples: Complex64Array  # with some quiet at both ends
    band: Band  # of `samples`
    lead: int  # samples[lead] is the sample at `start`
    extent: int  # the burst's length in `samples`, which may have been resampled
    snr_db: float = nan
    carrier: float = nan  # cycles per sample, positive above the band's centre
    flaw: str | None = None  # why it cannot be fingerprinted
    claimed_id: str | None = None
    precut: bool = False  # a user cut it, and no detector has seen it
    began_at: float = nan  # Unix time, from a live source: when it went on the air
    found_at: float = nan  # and when its end was detected
    shift_hz: float = 0.0  # the centre of `samples`, above that of the stream it was cut from, or of the bundle
    bandwidth_hz: float = nan
    lasting: bool = False  # always on: `samples` holds only its start
    decoded: dict[str, Any] | None = None  # a decoder's whole reading

    @property
    def body(self) -> Complex64Array:
        """The samples without the quiet."""
        return self.samples[self.lead : self.lead + self.extent]

    @property
    def duration_s(self) -> float:
        return self.extent / (self.band.rate_hz or nan)

    @property
    def offset_hz(self) -> float:
        """The carrier, from the centre that `shift_hz` is measured from."""
        return self.shift_hz + self.carrier * (self.band.rate_hz or nan)

    @property
    def frequency_hz(self) -> float | None:
        centre_hz = self.band.centre_hz
        return None if centre_hz is None else centre_hz + self.carrier * (self.band.rate_hz or nan)

    def without_samples(self) -> "Burst":
        return replace(self, samples=np.zeros(0, np.complex64))

    def placed_in(self, usual: Band) -> "Burst":
        """The same samples, with a missing rate or centre taken from `usual`, and `shift_hz` from its centre."""
        if self.band == usual and not self.shift_hz:
            return self
        centre_hz, shift_hz = self.band.centre_hz, self.shift_hz
        if usual.centre_hz is not None:
            centre_hz = usual.centre_hz + shift_hz if centre_hz is None else centre_hz
            shift_hz = centre_hz - usual.centre_hz
        return replace(self, band=Band(self.band.rate_hz or usual.rate_hz, centre_hz), shift_hz=shift_hz)

    def shifted(self, by_hz: float) -> "Burst":
        """The same burst in a baseband whose centre is `by_hz` higher."""
        if not by_hz:
            return self
        from .baseband import down_convert  # Numba is slow to import

        rate_hz, centre_hz = self.band.known_rate_hz, self.band.centre_hz
        return replace(
            self,
            samples=down_convert(self.samples, by_hz / rate_hz, 1),
            band=Band(rate_hz, None if centre_hz is None else centre_hz + by_hz),
            carrier=self.carrier - by_hz / rate_hz,
            shift_hz=self.shift_hz + by_hz,
        )

    def at_rate(self, rate_hz: float | None) -> "Burst":
        """The same burst at another rate, about the same centre. What a lower rate cannot hold is filtered out."""
        if self.band.same_rate(Band(rate_hz)):
            return self
        import soxr

        factor = (rate_hz or nan) / self.band.known_rate_hz
        pairs = np.ascontiguousarray(self.samples).view(np.float32).reshape(-1, 2)
        return replace(
            self,
            samples=np.ascontiguousarray(soxr.resample(pairs, 1, factor)).view(np.complex64).ravel(),
            band=Band(rate_hz, self.band.centre_hz),
            lead=round(self.lead * factor),
            extent=round(self.extent * factor),
            carrier=self.carrier / factor,
        )

    def centred(self) -> "Burst":
        """The same burst in a baseband about its own carrier."""
        return self.shifted(self.carrier * self.band.known_rate_hz)


def rising_edges(power: FloatArray, noise: FloatArray | float, level: FloatArray | float) -> IntArray:
    """Where each row steps up from `noise` to `level`: the split that leaves the most excess power behind it.

    Shapes: (rows, samples), (rows,), (rows,) -> (rows,).
    """
    between = np.maximum(noise + 0.25 * (level - noise), np.minimum(2 * noise, (noise + level) / 2))
    excess = power - np.reshape(between, (-1, 1))
    return np.argmax(np.cumsum(excess[:, ::-1], axis=1)[:, ::-1], axis=1)
