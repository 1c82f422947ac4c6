"""Decisions, in the form that users see."""

from collections.abc import Sequence
from math import inf, isnan, log10, nan
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..signals.arrays import Float32Array, FloatArray, IntArray, decibels
from ..signals.detection.burst import Burst
from ..signals.finding import Detection, describe, rounded
from ..signals.frontend import USUAL_RATE_HZ
from ..signals.profile import OTHER_KIND
from .scoring.gallery import Gallery
from .scoring.model import CARRIER, NOISE
from .scoring.templates import pooled

Verdict = Literal["known", "unknown", "undecided"]

TOO_WEAK = "too weak"
AMBIGUOUS = "ambiguous"
FAINT_DB = 0.0  # under this SNR, a burst that is too weak to be known is no stranger either
NOISE_DOUBT = 3.0  # how far the detector may underrate the noise in a window


class Evidence(Struct, gc=False, omit_defaults=True):
    """Log likelihood ratios, in nats, of the nearest emitter against another transmitter. Positive speaks for it."""

    carrier: float | None = None
    measures: float | None = None
    network: float | None = None
    keying: float | None = None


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
    evidence: Evidence | None = None
    kind: Annotated[str | None, Meta(description="Of signal; null where the bundle knows no such kind")] = None
    candidates: Annotated[list[str] | None, Meta(description="The emitters that an ambiguous burst fits")] = None
    snr_needed_db: Annotated[float | None, Meta(description="For a burst like this one, which is too weak")] = None

    def settle(self, verdict: Verdict, reason: str | None = None) -> None:
        """A `known` burst is the nearest emitter's."""
        self.decision, self.reason, self.candidates, self.snr_needed_db = verdict, reason, None, None
        self.emitter, self.emitter_id = (self.nearest, self.nearest_id) if verdict == "known" else (None, None)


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
    bursts: list[Burst], features: Float32Array, gallery: Gallery, model: str, together: int = 1
) -> tuple[list[Decision], Float32Array]:
    noise, limit = features[:, NOISE].astype(float), gallery.model.noise_limit
    snr_db = np.array([burst.snr_db for burst in bursts])
    blind = np.isnan(snr_db)  # no detector has seen these, so the network's estimates stand in
    offsets_hz = features[:, CARRIER] * np.array([burst.band.rate_hz or nan for burst in bursts])
    if not blind.all():
        offsets_hz = np.where(blind, offsets_hz, [burst.offset_hz for burst in bursts])
        # Where the detector measured a good SNR, what reads as noise is a foreign waveform, and earns no allowance.
        most = NOISE_DOUBT * np.array(list(map(_noise_share, bursts))) / gallery.model.stack
        features = features.copy()
        features[:, NOISE] = np.fmin(noise, most)
    snr_db = np.where(blind, decibels(1 / (noise + 1e-10) - 1), snr_db)
    nearest, scores, weak, rivals, squares = gallery.judge(features, together)
    weak |= (snr_db < FAINT_DB) & (features[:, NOISE] > limit)
    columns = (nearest, scores, gallery.outlier_probability(scores), snr_db.round(2), offsets_hz.round(1))
    names, ids = [*gallery.names, None], [*gallery.emitter_ids, None]
    threshold, version = gallery.threshold, gallery.version
    decisions = [
        Decision(  # by position, as keywords would take a tenth of the time that a short burst costs
            burst.start,
            burst.length,
            snr,
            None if isnan(offset_hz) else offset_hz,
            burst.claimed_id,
            None if (centre := burst.band.centre_hz) is None else rounded(centre - burst.shift_hz + offset_hz),
            None if burst.precut else rounded(burst.bandwidth_hz),
            burst.lasting,
            "known" if (known := score <= threshold) else "unknown",
            None,
            names[row] if known else None,
            ids[row] if known else None,
            names[row],
            ids[row],
            probability,
            score if row >= 0 else None,
            model,
            version,
            burst.decoded,
            evidence,
        )
        for burst, evidence, row, score, probability, snr, offset_hz in zip(
            bursts, _evidence(gallery, nearest, squares), *(column.tolist() for column in columns), strict=True
        )
    ]
    for index in np.flatnonzero(weak | (rivals >= 0)).tolist():
        decision, share = decisions[index], min(float(features[index, NOISE]), 0.99)
        decision.settle("undecided", TOO_WEAK if weak[index] else AMBIGUOUS)
        if weak[index]:
            short_db = 10 * log10(share / (1 - share) * (1 - min(limit, 0.99)) / limit)
            decision.snr_needed_db = round(snr_db[index].item() + max(short_db, 0.1), 1)
        else:
            decision.candidates = [gallery.names[nearest[index]], gallery.names[rivals[index]]]
    return decisions, features


def _evidence(gallery: Gallery, nearest: IntArray, squares: FloatArray) -> list[Evidence | None]:
    if not gallery.ids:
        return [None] * len(nearest)
    ratios = gallery.model.evidence(squares.T, gallery.centres.take(nearest)).round(1).tolist()
    if gallery.model.block_names == ["network"]:  # which sees the carrier too
        return [Evidence(network=ratio) for ratio in ratios[1]]
    return list(map(Evidence, *ratios))


def decide_together(parts: Sequence[Decided], gallery: Gallery, model: str) -> Decision:
    """One decision for bursts that all come from one transmitter. It describes the strongest that has features."""
    found = [each for part in parts for each in zip(part.bursts, part.decisions, part.scored, strict=True)]
    burst, decision, scored = max(found, key=lambda each: (each[2], each[1].snr_db or 0))
    if not scored:
        return decision
    features = np.concatenate([part.features for part in parts if len(part.features)])
    centre = pooled(gallery.model, features).astype(np.float32)
    return replace(_judge([burst], centre[None], gallery, model, len(features))[0][0], kind=decision.kind)
