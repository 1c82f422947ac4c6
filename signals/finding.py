"""Finding and describing bursts with no model to go by."""

from collections.abc import Iterator
from math import isnan
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta, Struct

from .arrays import TINY, Complex64Array, decibels, power, require_finite
from .carrier import carrier_of, phase_steps
from .detection.burst import Burst
from .formats.recording import CutBursts, Recording
from .frontend import WHOLE_BAND, Progress, Watch, scan
from .tuner import Band


class Detection(Struct, gc=False):
    """Where a burst is, and how strong."""

    start: Annotated[int, Meta(description="Samples from the beginning of the file or stream")] = 0
    length: int = 0
    snr_db: float | None = None
    carrier_offset_hz: float | None = None
    claimed_id: str | None = None
    frequency_hz: Annotated[float | None, Meta(description="Of the carrier, where the centre is known")] = None
    bandwidth_hz: float | None = None
    lasting: Annotated[bool, Meta(description="Always on, and reported only once")] = False


Kind = TypeVar("Kind", bound=Detection)


def find_bursts(
    content: Recording | CutBursts, watch: Watch = WHOLE_BAND, advance: Progress | None = None
) -> Iterator[list[Burst]]:
    """Bursts that are already cut are passed on as they are."""
    if isinstance(content, Recording):
        yield from scan(content, watch, advance)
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
    snr_db, offset_hz = rounded(burst.snr_db, 2), rounded(burst.offset_hz)
    frequency_hz, bandwidth_hz = rounded(burst.frequency_hz), rounded(burst.bandwidth_hz)
    return kind(
        burst.start,
        burst.length,
        snr_db,
        offset_hz,
        burst.claimed_id,
        frequency_hz,
        bandwidth_hz,
        burst.lasting,
        **more,
    )


def rounded(value: float | None, digits: int = 1) -> float | None:
    return None if value is None or isnan(value) else round(value, digits)
