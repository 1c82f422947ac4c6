"""Scoring a model on labelled bursts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec.structs import replace

from ..models.classifier import burst_features
from ..models.decisions import Decision, decide
from ..models.network.engines import Engine
from ..models.scoring.gallery import Gallery
from ..models.scoring.model import CARRIER
from ..signals.arrays import Float32Array, FloatArray, IntArray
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
class KindScores:
    """The bursts that one kind gave features to."""

    gallery: Gallery
    features: Float32Array
    truth: IntArray  # as in the outcomes

    def evidence_auroc(self) -> tuple[float | None, float | None]:
        """Of the carrier alone, and of the shape without the carrier."""
        if not len(self.truth) or not self.gallery.names:
            return None, None
        off_carrier = np.abs(self.features[:, CARRIER, None] - self.gallery.centroids[:, CARRIER]).min(axis=1)
        shape, unknown = (
            self.gallery.scores_without(self.features, "carrier")
            if "measures" in self.gallery.model.block_names
            else None,
            self.truth == UNKNOWN,
        )
        return auroc(off_carrier, unknown), None if shape is None else auroc(shape, unknown)


@dataclass(frozen=True)
class Evaluation:
    names: list[str]  # of the known emitters, by label
    kinds: list[KindScores]
    outcomes: Outcomes
    snr_db: FloatArray
    senders: list[str]  # each burst's label, strangers' too
    decisions: list[Decision]

    @cached_property
    def emitters(self) -> list[EmitterResult]:
        """The known ones first."""
        by_sender: defaultdict[str, list[Decision]] = defaultdict(list)
        for sender, decision in zip(self.senders, self.decisions, strict=True):
            by_sender[sender].append(decision)
        names = set(self.names)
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
        """How well either sort of evidence tells strangers from known emitters: the mean over kinds that have both."""
        carrier, shape = (
            [value for value in values if value is not None]
            for values in zip(*(kind.evidence_auroc() for kind in self.kinds), strict=True)
        )
        return {
            "carrier_only_auroc": float(np.mean(carrier)) if carrier else None,
            "shape_only_auroc": float(np.mean(shape)) if shape else None,
        }

    def figures(self) -> dict[str, float | None]:
        """With every burst weighed equally, as in the PSGRNN paper."""
        unknown = int((self.outcomes.truth == UNKNOWN).sum())
        counts = {"bursts": len(self.senders), "known_bursts": len(self.senders) - unknown, "unknown_bursts": unknown}
        return {**counts, **self.outcomes.figures(), **self.evidence_auroc()}


def evaluate(engine: Engine, gallery: Gallery, data: Dataset) -> Evaluation:
    return evaluate_kinds([(engine, gallery, data)])


def evaluate_kinds(kinds: Sequence[tuple[Engine, Gallery, Dataset]]) -> Evaluation:
    """Decide as the product does. An emitter that every gallery lacks counts as unknown."""
    names = list(dict.fromkeys(name for _, gallery, _ in kinds for name in gallery.names))
    index: dict[str | None, int] = {name: label for label, name in enumerate(names)}
    scored, senders, decisions, scores = list[KindScores](), list[str](), list[Decision](), list[FloatArray]()
    for engine, gallery, data in kinds:
        features, rate_hz = burst_features(engine, data.windows), data.profile.rate * (data.band.rate_hz or 0)
        usual = Burst(0, 0, np.zeros(0, "c8"), Band(rate_hz), 0, 0, bandwidth_hz=data.profile.bandwidth * rate_hz)
        bursts = [replace(usual, snr_db=snr_db) for snr_db in data.snr_db.tolist()]
        decisions += (decided := decide(bursts, data.windows.reasons, features, gallery, "")).decisions
        senders += data.emitters.tolist()
        truth = [index.get(name, UNKNOWN) for name in compress(data.emitters.tolist(), decided.scored)]
        scored.append(KindScores(gallery, features, np.array(truth, int)))
        # Each kind has its own threshold, at which their scores are made to meet. No known kind is furthest out.
        offset = kinds[0][1].threshold - gallery.threshold
        foreign = [each.outlier_score is None and each.decision == "unknown" for each in decided.decisions]
        found = np.array([decision.outlier_score for decision in decided.decisions], float)
        scores.append(np.where(foreign, np.inf, found + offset))
    special = {"unknown": UNKNOWN, "undecided": UNDECIDED}
    outcomes = Outcomes(
        np.array([index.get(name, UNKNOWN) for name in senders]),
        np.array([index.get(decision.emitter, special.get(decision.decision)) for decision in decisions]),
        np.array([index.get(decision.nearest, UNDECIDED) for decision in decisions]),
        np.concatenate(scores),
    )
    snr_db = np.array([decision.snr_db for decision in decisions], float)
    return Evaluation(names, scored, outcomes, snr_db, senders, decisions)
