"""Finding and describing bursts with no model to go by."""

from collections.abc import Iterator
from math import isnan, nan
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta, Struct

from .arrays import TINY, Complex64Array, decibels, power
from .carrier import carrier_of, phase_steps
from .detection.burst import Burst
from .detection.detector import Spacing, require_finite
from .detection.spacing import survey
from .formats.recording import CutBursts, Recording
from .frontend import Progress, scan
from .tuner import Band


class Detection(Struct, gc=False):
    """Where a burst is, and how strong."""

    start: Annotated[int, Meta(description="Samples from the beginning of the file or stream")] = 0
    length: int = 0
    snr_db: float | None = None
    carrier_offset_hz: float | None = None
    claimed_id: str | None = None


Kind = TypeVar("Kind", bound=Detection)


def find_bursts(
    content: Recording | CutBursts, adsb: bool = False, advance: Progress | None = None
) -> Iterator[list[Burst]]:
    """Gaps and levels are worked out from the samples. Bursts that are already cut are passed on as they are."""
    if isinstance(content, Recording):
        spacing = Spacing(adsb=True) if adsb else survey(content.captures, content.captures[0].band)
        yield from scan(content, spacing, Band(), advance)
        return
    done = 0
    for rows in content.batches():
        yield whole_rows(rows, content.band, done)
        done += rows.size
        if advance:
            advance(rows.size)


def whole_rows(rows: Complex64Array, band: Band, start: int) -> list[Burst]:
    """With no noise beside a burst, its SNR is read against the emptiest tenth of its spectrum, or of its time."""
    require_finite(rows)
    length = rows.shape[1]
    strengths = power(rows)
    spectra = power(np.fft.fft(rows * np.hanning(length))) / (0.375 * length)
    # Averages of eight exponential values have a tenth percentile of 0.58.
    smooth = [own[:, : length // 8 * 8].reshape(len(rows), -1, 8).mean(axis=2) for own in (strengths, spectra)]
    noise = np.min([np.quantile(own, 0.1, axis=1) for own in smooth], axis=0) / 0.58 if length >= 8 else np.inf
    snr_db = decibels(strengths.mean(axis=1) / (noise + TINY) - 1).tolist()
    carriers = carrier_of(phase_steps(rows)).tolist()
    return [
        Burst(start + n * length, length, row, band, 0, length, snr_db[n], carriers[n]) for n, row in enumerate(rows)
    ]


def describe(burst: Burst, kind: type[Kind] = Detection, **more: Any) -> Kind:
    """The burst as users see it, with `more` fields if the `kind` has them."""
    offset_hz = burst.carrier * (burst.band.rate_hz or nan)
    snr_db, offset_hz = (None if isnan(value) else value for value in (round(burst.snr_db, 2), round(offset_hz, 1)))
    return kind(burst.start, burst.length, snr_db, offset_hz, burst.claimed_id, **more)
