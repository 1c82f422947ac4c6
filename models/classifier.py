"""Classifying in this process."""

from collections.abc import Iterator

import numpy as np

from ..signals.arrays import Float32Array, group_means
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress
from ..signals.profile import Windows
from .batch import Batch
from .bundle import Bundle
from .decisions import Decided, Decision, decide
from .network.engines import Device, Engine, open_engine


def burst_features(engine: Engine, windows: Windows) -> Float32Array:
    """One row for each burst that has windows: the mean over them."""
    if not len(windows.samples):
        return np.zeros((0, 0), np.float32)
    return group_means(engine.run(windows.samples), windows.counts[windows.counts > 0])


class Classifier:
    def __init__(self, bundle: Bundle, device: Device = "cpu") -> None:
        self.bundle = bundle
        self.engine = open_engine(bundle, device)

    def decide(self, batch: Batch) -> Decided:
        features = burst_features(self.engine, batch.windows)
        return decide(batch.bursts, batch.windows.reasons, features, self.bundle.gallery, self.bundle.model_version)

    def classify(
        self, content: Recording | CutBursts, resample: bool = False, advance: Progress | None = None
    ) -> Iterator[Decision]:
        for batch in self.bundle.windowing.batches(content, resample, advance):
            yield from self.decide(batch).decisions
