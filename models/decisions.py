"""Decisions, in the form that users see."""

from collections.abc import Sequence
from math import inf, isnan, nan
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from ..signals.arrays import Float32Array, decibels
from ..signals.detection.burst import Burst
from ..signals.finding import Detection, describe, rounded
from ..signals.frontend import USUAL_RATE_HZ
from ..signals.profile import OTHER_KIND
from .scoring.gallery import CARRIER, NOISE, Gallery

Verdict = Literal["known", "unknown", "undecided"]

TOO_WEAK = "too weak"


class Decision(Detection, gc=False):
    """Which known emitter sent a burst, or that it is none of them."""

    decision: Verdict = "undecided"
    reason: Annotated[str | None, Meta(description="Why it is undecided, or has no score")] = None
    emitter: str | None = None
    emitter_id: Annotated[str | None, Meta(description="Permanent, whatever the emitter is called")] = None
    nearest: str | None = None
    nearest_id: str | None = None
    outlier_probability: float | None = None
    outlier_score: Annotated[float | None, Meta(description="Larger is more unknown")] = None
    model: str = ""
    gallery: int = 0
    decoded: Annotated[dict[str, Any] | None, Meta(description="The decoder's whole reading")] = None
    kind: Annotated[str | None, Meta(description="Of signal; null where the bundle knows no such kind")] = None


class LiveDecision(Decision, gc=False):
    """A decision that has entered a service's history."""

    id: int = 0
    time: Annotated[str, Meta(description="UTC")] = ""
    source: str = ""
    sources: Annotated[tuple[str, ...], Meta(description="All that received this transmission")] = ()
    transmission: Annotated[int, Meta(description="The id of its first reception")] = 0
    burst: Annotated[str | None, Meta(description="The id that a sensor gave it")] = None
    group: int | None = None
    mismatch: bool = False


class Decided(Struct):
    """Bursts with their decisions."""

    bursts: list[Burst]
    decisions: list[Decision]
    scored: list[bool]  # which of them had windows
    features: Float32Array  # of those, as they were judged

    def features_by_burst(self) -> list[Float32Array | None]:
        rows = iter(self.features)
        return [next(rows) if scored else None for scored in self.scored]

    def split(self, counts: Sequence[int]) -> list["Decided"]:
        """Into consecutive parts with so many bursts each."""
        parts, first, row = [], 0, 0
        for count in counts:
            part = slice(first, first := first + count)
            rows = slice(row, row := row + sum(scored := self.scored[part]))
            parts.append(Decided(self.bursts[part], self.decisions[part], scored, self.features[rows]))
        return parts


def decide(
    bursts: list[Burst], reasons: Sequence[str | None], features: Float32Array, gallery: Gallery, model: str
) -> Decided:
    """`features` has a row for each burst with no reason against it."""
    scored = [reason is None for reason in reasons]
    if all(scored) and scored:
        decisions, features = _judge(bursts, features, gallery, model)
        return Decided(bursts, decisions, scored, features)
    usable = [burst for burst, reason in zip(bursts, reasons, strict=True) if reason is None]
    judged, features = _judge(usable, features, gallery, model) if usable else ([], features)
    judged.reverse()
    decisions = [
        _unscored(burst, reason, gallery, model) if reason else judged.pop()
        for burst, reason in zip(bursts, reasons, strict=True)
    ]
    return Decided(bursts, decisions, scored, features)


def _unscored(burst: Burst, reason: str, gallery: Gallery, model: str) -> Decision:
    verdict = "unknown" if reason == OTHER_KIND else "undecided"
    return describe(
        burst, Decision, decision=verdict, reason=reason, model=model, gallery=gallery.version, decoded=burst.decoded
    )


def _noise_share(burst: Burst) -> float:
    """Noise over signal in all of the burst's baseband. Its SNR counts only the noise in a part of a wide one."""
    measured_hz = max(burst.bandwidth_hz, USUAL_RATE_HZ) if burst.bandwidth_hz > 0 else inf
    return 10 ** (-burst.snr_db / 10) * max(1, (burst.band.rate_hz or 0) / measured_hz)


def _judge(
    bursts: list[Burst], features: Float32Array, gallery: Gallery, model: str
) -> tuple[list[Decision], Float32Array]:
    noise = features[:, NOISE].astype(float)
    snr_db = np.array([burst.snr_db for burst in bursts])
    if (noise > gallery.usable_noise).any():
        # Where the detector measured a good SNR, what reads as noise is a foreign waveform.
        foreign = np.array(list(map(_noise_share, bursts))) / gallery.stack < np.minimum(noise / 3, gallery.noise_limit)
        features = np.where(foreign[:, None], gallery.as_usable(features), features)
    nearest, scores, weak = gallery.judge(features)
    blind = np.isnan(snr_db)  # no detector has seen these, so the network's estimates stand in
    offsets_hz = features[:, CARRIER] * np.array([burst.band.rate_hz or nan for burst in bursts])
    if not blind.all():
        offsets_hz = np.where(blind, offsets_hz, [burst.offset_hz for burst in bursts])
    columns = (
        nearest,
        scores,
        weak,
        gallery.outlier_probability(scores),
        np.where(blind, decibels(1 / (noise + 1e-10) - 1), snr_db).round(2),
        offsets_hz.round(1),
    )
    names, ids, threshold, version = (
        [*gallery.names, None],
        [*gallery.emitter_ids, None],
        gallery.threshold,
        gallery.version,
    )
    return [
        Decision(  # by position, as keywords would take a tenth of the time that a short burst costs
            burst.start,
            burst.length,
            snr,
            None if isnan(offset_hz) else offset_hz,
            burst.claimed_id,
            None if (centre := burst.band.centre_hz) is None else rounded(centre - burst.shift_hz + offset_hz),
            None if burst.precut else rounded(burst.bandwidth_hz),
            burst.lasting,
            "known" if (known := score <= threshold and not too_weak) else "undecided" if too_weak else "unknown",
            TOO_WEAK if too_weak else None,
            names[row] if known else None,
            ids[row] if known else None,
            names[row],
            ids[row],
            probability,
            score if row >= 0 else None,
            model,
            version,
            burst.decoded,
        )
        for burst, row, score, too_weak, probability, snr, offset_hz in zip(
            bursts, *(column.tolist() for column in columns), strict=True
        )
    ], features
