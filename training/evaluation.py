"""Scoring a model on labelled bursts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ..models.classifier import burst_features
from ..models.decisions import Decision, decide
from ..models.network.engines import Engine
from ..models.scoring.gallery import CARRIER, Gallery
from ..signals.arrays import BoolArray, Float32Array, FloatArray
from ..signals.detection.burst import Burst
from ..signals.tuner import Band
from .dataset import Dataset
from .metrics import UNDECIDED, UNKNOWN, Interval, Outcomes, auroc, wilson


@dataclass(frozen=True, kw_only=True)
class EmitterResult:
    """What became of one emitter's bursts."""

    emitter: str
    known: bool  # to the bundle; a stranger's bursts are right when they are unknown
    bursts: int
    accuracy: float
    accuracy_low: float  # of its 95% interval
    accuracy_high: float
    unknown: int
    undecided: int
    misnamed: int
    confused_with: str | None  # the commonest wrong name
    undecided_reason: str | None  # the commonest

    @staticmethod
    def of(emitter: str, known: bool, decisions: Sequence[Decision]) -> "EmitterResult":
        verdicts = Counter(decision.decision for decision in decisions)
        wrong = Counter(decision.emitter for decision in decisions if decision.emitter not in (None, emitter))
        reasons = Counter(decision.reason for decision in decisions if decision.decision == "undecided")
        accuracy = (verdicts["known"] - wrong.total() if known else verdicts["unknown"]) / len(decisions)
        low, high = wilson(accuracy, len(decisions))
        return EmitterResult(
            emitter=emitter,
            known=known,
            bursts=len(decisions),
            accuracy=accuracy,
            accuracy_low=low,
            accuracy_high=high,
            unknown=verdicts["unknown"],
            undecided=verdicts["undecided"],
            misnamed=wrong.total(),
            confused_with=max(wrong, key=wrong.__getitem__, default=None),
            undecided_reason=max(reasons, key=reasons.__getitem__, default=None),
        )


@dataclass(frozen=True)
class Evaluation:
    gallery: Gallery
    outcomes: Outcomes
    snr_db: FloatArray
    scored: BoolArray  # the bursts that have a row in `features`
    features: Float32Array
    senders: list[str]  # each burst's label, strangers' too
    decisions: list[Decision]

    @cached_property
    def emitters(self) -> list[EmitterResult]:
        """The known ones first."""
        by_sender: defaultdict[str, list[Decision]] = defaultdict(list)
        for sender, decision in zip(self.senders, self.decisions, strict=True):
            by_sender[sender].append(decision)
        names = set(self.gallery.names)
        rows = [EmitterResult.of(sender, sender in names, decisions) for sender, decisions in by_sender.items()]
        return sorted(rows, key=lambda row: not row.known)

    @cached_property
    def _weights(self) -> FloatArray:
        counts = Counter(self.senders)
        return 1 / np.array([counts[sender] for sender in self.senders])

    @cached_property
    def balanced(self) -> dict[str, float | None]:
        """The figures with every emitter weighed equally, so that a talkative one cannot hide a quiet one's errors."""
        return self.outcomes.figures(self._weights)

    @cached_property
    def balanced_intervals(self) -> dict[str, Interval]:
        return self.outcomes.intervals(self._weights)

    def evidence_auroc(self) -> dict[str, float | None]:
        """How well the carrier alone, and the shape without the carrier, tell strangers from known emitters."""
        if not self.scored.any() or not self.gallery.names:
            return {"carrier_only_auroc": None, "shape_only_auroc": None}
        unknown = self.outcomes.truth[self.scored] == UNKNOWN
        off_carrier = np.abs(self.features[:, CARRIER, None] - self.gallery.centroids[:, CARRIER]).min(axis=1)
        shape = self.gallery.shape_scores(self.features)
        return {
            "carrier_only_auroc": auroc(off_carrier, unknown),
            "shape_only_auroc": None if shape is None else auroc(shape, unknown),
        }

    def figures(self) -> dict[str, float | None]:
        """With every burst weighed equally, as in the PSGRNN paper."""
        unknown = int((self.outcomes.truth == UNKNOWN).sum())
        counts = {"bursts": len(self.scored), "known_bursts": len(self.scored) - unknown, "unknown_bursts": unknown}
        return {**counts, **self.outcomes.figures(), **self.evidence_auroc()}


def evaluate(engine: Engine, gallery: Gallery, data: Dataset) -> Evaluation:
    """Decide as the product does. An emitter that the gallery lacks counts as unknown."""
    features = burst_features(engine, data.windows)
    rate_hz = data.profile.rate * (data.band.rate_hz or 0)
    usual = Burst(0, 0, np.zeros(0, np.complex64), Band(rate_hz), 0, 0, bandwidth_hz=data.profile.bandwidth * rate_hz)
    bursts = [replace(usual, snr_db=snr_db) for snr_db in data.snr_db.tolist()]
    decisions = decide(bursts, data.windows.reasons, features, gallery, "").decisions
    index: dict[str | None, int] = {name: label for label, name in enumerate(gallery.names)}
    special = {"unknown": UNKNOWN, "undecided": UNDECIDED}
    outcomes = Outcomes(
        np.array([index.get(name, UNKNOWN) for name in data.emitters.tolist()]),
        np.array([index.get(decision.emitter, special.get(decision.decision)) for decision in decisions]),
        np.array([index.get(decision.nearest, UNDECIDED) for decision in decisions]),
        np.array([decision.outlier_score for decision in decisions], float),
    )
    snr_db = np.array([decision.snr_db for decision in decisions], float)
    return Evaluation(gallery, outcomes, snr_db, data.windows.counts > 0, features, data.emitters.tolist(), decisions)
