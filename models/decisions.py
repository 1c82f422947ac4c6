"""Bursts and decisions in the form that users see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np

from ..signals.arrays import Complex64Array, Float32Array, FloatArray, decibels
from ..signals.detection.burst import Burst
from ..signals.finding import describe
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress, scan
from ..signals.profile import Profile, Windows
from ..signals.tuner import Band
from .scoring.gallery import CARRIER, NOISE, Gallery

Record = dict[str, Any]

TOO_WEAK = "too weak"
_UNSCORED = {
    "decision": "undecided",
    "emitter": None,
    "nearest": None,
    "outlier_probability": None,
    "outlier_score": None,
}
# With all the keys, so that no record has to grow.
_BLANK: Record = dict.fromkeys(
    ["start", "length", "snr_db", "carrier_offset_hz", "claimed_id", *_UNSCORED, "reason", "model", "gallery"]
)


@dataclass(frozen=True)
class Batch:
    """Bursts ready for an engine. Those that came already cut have no SNR or carrier until it has measured them."""

    records: list[Record]
    windows: Windows
    rate_hz: float | None
    origins: Sequence[Burst] | Complex64Array = ()

    @staticmethod
    def detected(bursts: Sequence[Burst], profile: Profile, rate_hz: float | None) -> "Batch":
        return Batch([describe(burst) for burst in bursts], profile.windows(bursts), rate_hz, bursts)

    @staticmethod
    def cut(rows: Complex64Array, profile: Profile, rate_hz: float | None, first_row: int = 0) -> "Batch":
        count, length = rows.shape
        records = [_BLANK.copy() for _ in range(count)]
        for row, record in enumerate(records, first_row):
            record["start"], record["length"] = row * length, length
        return Batch(records, profile.row_windows(rows), rate_hz, rows)


def batches(
    content: Recording | CutBursts,
    profile: Profile,
    band: Band,
    resample: bool = False,
    advance: Progress | None = None,
) -> Iterator[Batch]:
    """Everything in a file or a request, a bounded batch at a time."""
    if isinstance(content, CutBursts):
        content.band.require_rate_of(band)
        done = 0
        for rows in content.batches():
            yield Batch.cut(rows, profile, content.band.filled_from(band).rate_hz, done)
            done += len(rows)
            if advance:
                advance(rows.size)
        return
    for capture in () if resample else content.captures:
        capture.band.require_rate_of(band, "; if that is right, ask for resampling (--resample, or ?resample=true)")
    for bursts in scan(content, profile.spacing, band, advance):
        yield Batch.detected(bursts, profile, bursts[0].band.rate_hz)


def decide(
    records: list[Record],
    reasons: Sequence[str | None],
    features: Float32Array,
    rate_hz: FloatArray | float | None,
    gallery: Gallery,
    model_version: str,
) -> Float32Array:
    """Add the decision to each record. `features` and `rate_hz` cover the bursts that have no reason against them.

    Returns the features as they were judged.
    """
    scored = []
    for record, reason in zip(records, reasons, strict=True):
        if reason:
            record.update(_UNSCORED, reason=reason, model=model_version, gallery=gallery.version)
        else:
            scored.append(record)
    if not scored:
        return features
    noise = features[:, NOISE].astype(float)
    if (noise > gallery.usable_noise).any():
        # Where the detector heard a burst well, what reads as noise is a foreign waveform.
        heard = 10 ** (-np.array([record["snr_db"] for record in scored], float) / 10)
        foreign = heard < np.minimum(noise / 3, gallery.noise_limit)
        features = np.where(foreign[:, None], gallery.as_usable(features), features)
    nearest, scores, weak = gallery.judge(features)
    columns = (
        nearest,
        scores,
        weak,
        gallery.outlier_probability(scores),
        decibels(1 / (noise + 1e-10) - 1).round(2),
        (features[:, CARRIER].astype(float) * np.asarray(rate_hz, float)).round(1),
    )
    names, threshold = [*gallery.names, None], gallery.threshold
    for record, index, score, too_weak, probability, snr_db, carrier_hz in zip(
        scored, *(column.tolist() for column in columns), strict=True
    ):
        if record["snr_db"] is None:
            record["snr_db"], record["carrier_offset_hz"] = snr_db, None if isnan(carrier_hz) else carrier_hz
        known = score <= threshold and not too_weak
        record["decision"] = "undecided" if too_weak else "known" if known else "unknown"
        record["emitter"], record["nearest"] = names[index] if known else None, names[index]
        record["outlier_probability"], record["outlier_score"] = probability, score if index >= 0 else None
        record["reason"] = TOO_WEAK if too_weak else None
        record["model"], record["gallery"] = model_version, gallery.version
    return features
