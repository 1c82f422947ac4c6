"""Scoring a model on labelled bursts."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ..models.classifier import burst_features
from ..models.decisions import decide
from ..models.network.engines import Engine
from ..models.scoring.gallery import CARRIER, Gallery
from ..signals.arrays import BoolArray, Float32Array, FloatArray
from ..signals.detection.burst import Burst
from ..signals.tuner import Band
from .dataset import Dataset
from .metrics import UNDECIDED, UNKNOWN, Outcomes, auroc


@dataclass(frozen=True)
class Evaluation:
    gallery: Gallery
    outcomes: Outcomes
    snr_db: FloatArray
    scored: BoolArray  # the bursts that have a row in `features`
    features: Float32Array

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
    return Evaluation(gallery, outcomes, snr_db, data.windows.counts > 0, features)
