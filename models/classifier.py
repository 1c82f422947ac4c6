"""Classifying in this process."""

from collections.abc import Iterator

import numpy as np

from ..signals.arrays import Float32Array, group_means
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress
from ..signals.profile import Windows
from .bundle import Bundle
from .decisions import Batch, Record, batches, decide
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

    def judge(self, batch: Batch) -> Float32Array:
        """Decide the batch's records in place, and return the features of each burst that has windows."""
        features, reasons, bundle = burst_features(self.engine, batch.windows), batch.windows.reasons, self.bundle
        return decide(batch.records, reasons, features, batch.rate_hz, bundle.gallery, bundle.model_version)

    def decide(self, batch: Batch) -> list[Record]:
        self.judge(batch)
        return batch.records

    def classify(
        self, content: Recording | CutBursts, resample: bool = False, advance: Progress | None = None
    ) -> Iterator[Record]:
        for batch in batches(content, self.bundle.profile, self.bundle.band, resample, advance):
            yield from self.decide(batch)
