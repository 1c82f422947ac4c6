"""Classifying in this process."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ..signals.arrays import Float32Array, group_means
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress
from ..signals.profile import Windows
from .batch import Batch
from .bundle import Bundle
from .decisions import Decided, Decision, decide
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


class Classifier:
    def __init__(self, bundle: Bundle, device: Device = "cpu", limits_hz: tuple[float, float] | None = None) -> None:
        self.bundle = bundle
        self.windowing = replace(bundle.windowing, limits_hz=limits_hz)
        self.engine = open_engine(bundle, device)

    def decide(self, batch: Batch) -> Decided:
        features = burst_features(self.engine, batch.windows)
        return decide(batch.bursts, batch.windows.reasons, features, self.bundle.gallery, self.bundle.model_version)

    def classify(self, content: Recording | CutBursts, advance: Progress | None = None) -> Iterator[Decision]:
        for batch in self.windowing.batches(content, advance):
            yield from self.decide(batch).decisions
