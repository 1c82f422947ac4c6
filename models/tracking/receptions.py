"""Decided bursts from live sources."""

from dataclasses import dataclass

from msgspec.structs import astuple

from ...signals.arrays import Float32Array
from ...signals.detection.burst import Burst
from ..decisions import Decided, LiveDecision


@dataclass(slots=True)
class Reception:
    """One source's copy of a transmission, on its way into the history."""

    burst: Burst
    decision: LiveDecision
    features: Float32Array | None
    model: str  # the key of the kind that measured the features
    copy_of: LiveDecision | None = None  # another sensor's reception of the same transmission, with the same verdict
    news: bool = True  # no earlier reception had as high a priority
    seen: float = 0.0  # Unix time, and never ahead of the service's clock
    background: bool = False  # a group that it begins never alerts
    impostor: bool = False  # its track cannot be that of the emitter whose id it claims


def receptions_of(source: str, decided: Decided, model: str) -> list[Reception]:
    sources = (source,)
    return [
        Reception(burst, LiveDecision(*astuple(decision), source=source, sources=sources), features, model)
        for burst, decision, features in zip(
            decided.bursts, decided.decisions, decided.features_by_burst(), strict=True
        )
    ]
