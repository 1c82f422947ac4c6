"""What the detector finds."""

from math import nan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..arrays import Complex64Array, FloatArray, IntArray
from ..tuner import Band, Tuner

BLOCK = 32  # samples per power measurement
MAX_UPSAMPLING = 16

CUT_SHORT = "cut by a gap"
OVERLAP = "overlaps another transmission"


class Burst(Struct, array_like=True, gc=False):
    """One transmission and its IQ, free of DC and steady tones. What has not been measured is NaN."""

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
    shift_hz: float = 0.0  # the centre of `samples`, above that of the stream it was cut from
    bandwidth_hz: float = nan
    lasting: bool = False  # always on: `samples` holds only its start

    @property
    def body(self) -> Complex64Array:
        """The samples without the quiet."""
        return self.samples[self.lead : self.lead + self.extent]

    def tuned_to(self, wanted: Band) -> "Burst":
        """The same burst at another rate and centre. Raises InputError if its samples do not cover that band."""
        given = self.band.filled_from(wanted)
        if given == wanted.filled_from(given) or given.rate_hz is None:
            return replace(self, band=given)
        tuner = Tuner(given, wanted)
        return replace(
            self,
            samples=tuner.push(self.samples, last=True),
            band=tuner.band,
            lead=round(self.lead / tuner.stretch),
            extent=round(self.extent / tuner.stretch),
            carrier=(self.carrier + tuner.shift) * tuner.stretch,
        )

    def upsampled_to(self, wanted: Band) -> "Burst":
        """The same burst at the wanted rate, if that is higher, but not by so much that it is another kind of radio."""
        factor = (wanted.rate_hz or nan) / (self.band.rate_hz or nan)
        if self.band.same_rate(wanted) or not 1 < factor <= MAX_UPSAMPLING:
            return self
        import soxr

        pairs = np.ascontiguousarray(self.samples).view(np.float32).reshape(-1, 2)
        return replace(
            self,
            samples=np.ascontiguousarray(soxr.resample(pairs, 1, factor)).view(np.complex64).ravel(),
            band=Band(wanted.rate_hz, self.band.centre_hz),
            lead=round(self.lead * factor),
            extent=round(self.extent * factor),
            carrier=self.carrier / factor,
        )


def rising_edges(power: FloatArray, noise: FloatArray | float, level: FloatArray | float) -> IntArray:
    """Where each row steps up from `noise` to `level`: the split that leaves the most excess power behind it.

    Shapes: (rows, samples), (rows,), (rows,) -> (rows,).
    """
    between = np.maximum(noise + 0.25 * (level - noise), np.minimum(2 * noise, (noise + level) / 2))
    excess = power - np.reshape(between, (-1, 1))
    return np.argmax(np.cumsum(excess[:, ::-1], axis=1)[:, ::-1], axis=1)
