"""Bringing samples to the rate and centre frequency that a model was trained at."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Complex64Array
from .errors import InputError

_TABLE = 4096
MAX_DECIMATION = 1000


@dataclass(frozen=True)
class Band:
    """None means not known, and is taken to agree with anything."""

    rate_hz: float | None = None
    centre_hz: float | None = None

    @property
    def known_rate_hz(self) -> float:
        if not self.rate_hz:
            raise InputError("the sample rate is not known; give it with --rate, or ?rate=")
        return self.rate_hz

    def filled_from(self, other: "Band") -> "Band":
        if self.rate_hz is None and self.centre_hz is None:
            return other
        return Band(self.rate_hz or other.rate_hz, other.centre_hz if self.centre_hz is None else self.centre_hz)

    def same_rate(self, other: "Band") -> bool:
        return not (self.rate_hz and other.rate_hz) or math.isclose(self.rate_hz, other.rate_hz, rel_tol=1e-5)

    def overlaps(self, other: "Band") -> bool:
        if self.centre_hz is None or other.centre_hz is None or not (self.rate_hz and other.rate_hz):
            return True
        return abs(self.centre_hz - other.centre_hz) < (self.rate_hz + other.rate_hz) / 2

    def require_rate_of(self, model: "Band", advice: str = "") -> None:
        if not self.same_rate(model):
            raise InputError(
                f"the sample rate is {self.rate_hz:,.0f} S/s, but the model's is {model.rate_hz:,.0f} S/s{advice}"
            )


class Tuner:
    """Shifts and resamples one unbroken stream. The output does not depend on how the input was chunked."""

    def __init__(self, given: Band, wanted: Band) -> None:
        rate_hz, centre_hz = given.known_rate_hz, given.centre_hz
        self.rate_hz = rate_hz if given.same_rate(wanted) else wanted.rate_hz or rate_hz
        self.stretch = rate_hz / self.rate_hz  # input samples per output sample
        if not 1 <= self.stretch <= MAX_DECIMATION:
            given.require_rate_of(wanted, f"; only rates from that to {MAX_DECIMATION} times it can be resampled")
        shift_hz = 0.0 if centre_hz is None or wanted.centre_hz is None else centre_hz - wanted.centre_hz
        if abs(shift_hz) > rate_hz / 2 - self.rate_hz / 4:
            raise InputError(
                f"the centre frequency is {centre_hz:,.0f} Hz, which at this sample rate does not cover"
                f" the model's {wanted.centre_hz:,.0f} Hz"
            )
        self.band = Band(self.rate_hz, wanted.filled_from(given).centre_hz)  # of the output
        self.shift = shift_hz / rate_hz
        self._table = np.exp(2j * np.pi * self.shift * np.arange(_TABLE)).astype(np.complex64) if shift_hz else None
        self._position = 0
        self._resampler = None
        if self.stretch != 1:
            import soxr

            self._resampler = soxr.ResampleStream(rate_hz, self.rate_hz, 2, quality="HQ")

    def push(self, samples: Complex64Array, last: bool = False) -> Complex64Array:
        if self._table is not None:
            first, skip = divmod(self._position, _TABLE)
            rows = np.arange(first, first + (skip + len(samples)) // _TABLE + 1)
            coarse = np.exp(2j * np.pi * (self.shift * _TABLE * rows % 1)).astype(np.complex64)
            samples = np.multiply(samples, np.outer(coarse, self._table).ravel()[skip : skip + len(samples)])
            self._position += len(samples)
        if self._resampler is None:
            return samples
        pairs = np.require(samples, requirements=["C", "A"]).view(np.float32).reshape(-1, 2)
        return self._resampler.resample_chunk(pairs, last).view(np.complex64).ravel()


def retuned_rows(rows: Complex64Array, given: Band, wanted: Band) -> tuple[Complex64Array, Band]:
    """Cut bursts at the wanted centre, and their band. Their rate must be right. Shape: (bursts, samples)."""
    given.require_rate_of(wanted)
    given = given.filled_from(wanted)
    if wanted.centre_hz in (None, given.centre_hz):
        return rows, given
    tuner = Tuner(given, wanted)
    with np.errstate(all="ignore"):
        return rows * tuner.push(np.ones(rows.shape[1], np.complex64)), tuner.band
