"""Classifying in this process."""

from collections.abc import Iterator, Sequence
from itertools import compress
from statistics import mode
from typing import NamedTuple

import numpy as np

from ..signals.arrays import BoolArray, Float32Array, group_means
from ..signals.detection.burst import Burst
from ..signals.dominance import dominant
from ..signals.errors import InputError
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress
from ..signals.profile import Windows
from .batch import Batch
from .bundle import Bundle
from .decisions import Decided, Decision
from .network.engines import Device, Engine, open_engine
from .scoring.gallery import CARRIER


def burst_features(engine: Engine, windows: Windows) -> Float32Array:
    """One row for each burst that has windows: the mean over them."""
    if not len(windows.samples):
        return np.zeros((0, 0), np.float32)
    return by_burst(engine.run(windows.samples), windows)


def by_burst(features: Float32Array, windows: Windows) -> Float32Array:
    """From the features of each window to those of each burst, whose carrier is from the bundle's centre."""
    scored = windows.counts > 0
    means = group_means(features, windows.counts[scored])
    if windows.centres.any():
        means = means.copy()
        means[:, CARRIER] += windows.centres[scored]
    return means


class Measured(NamedTuple):
    """A burst that has features, with the key of the kind that measured them."""

    burst: Burst
    model: str
    features: Float32Array

    @staticmethod
    def among(decided: Decided, model: str) -> list["Measured"]:
        bursts = compress(decided.bursts, decided.scored)
        return [Measured(burst, model, features) for burst, features in zip(bursts, decided.features, strict=True)]


def to_enrol(measured: Sequence[Measured]) -> tuple[BoolArray, str, Float32Array]:
    """Which are the dominant transmitter's and of its usual kind; that kind's key; and their features."""
    if not measured:
        raise InputError(
            "there are no usable bursts to enrol from: all are too weak, too short, cut or of another kind"
        )
    kept = dominant([each.burst for each in measured])
    model = mode(each.model for each in compress(measured, kept))
    kept &= [each.model == model for each in measured]
    return kept, model, np.array([each.features for each in compress(measured, kept)])


class Classifier:
    def __init__(self, bundle: Bundle, device: Device = "cpu", limits_hz: tuple[float, float] | None = None) -> None:
        self.bundle = bundle
        self.windowing = bundle.sorter.limited(limits_hz)
        self._kinds = {kind.windowing.key: (kind, open_engine(kind, device)) for kind in bundle.kinds}

    def decide(self, batch: Batch) -> Decided:
        kind, engine = self._kinds[batch.model]
        return kind.windowing.decide(batch, burst_features(engine, batch.windows), kind.gallery)

    def classify(self, content: Recording | CutBursts, advance: Progress | None = None) -> Iterator[Decision]:
        for batch in self.windowing.batches(content, advance):
            yield from self.decide(batch).decisions
