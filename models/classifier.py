"""Classifying in this process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from statistics import mode
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..signals.arrays import BoolArray, Float32Array, group_means
from ..signals.detection.burst import Burst
from ..signals.dominance import dominant
from ..signals.errors import InputError
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress
from ..signals.profile import Windows
from .batch import Batch
from .bundle import Bundle
from .decisions import Decided, Decision, decide_together
from .network.engines import Device, Engine, open_engine
from .scoring.gallery import Gallery
from .scoring.model import CARRIER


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
    return np.hstack([means, windows.keying[scored]], dtype=np.float32) if windows.keying.size else means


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


class Together:
    """Gathers the bursts of a file that all come from one transmitter."""

    def __init__(self) -> None:
        self._by_kind: defaultdict[str, list[Decided]] = defaultdict(list)

    def add(self, batch: Batch, decided: Decided) -> None:
        self._by_kind[batch.model].append(
            replace(decided, bursts=[burst.without_samples() for burst in decided.bursts])
        )

    def decide(self, galleries: Mapping[str, Gallery]) -> list[Decision]:
        """One decision that spans them all, by the kind that measured most of them; or none, with no bursts."""
        if not self._by_kind:
            return []
        model, parts = max(self._by_kind.items(), key=lambda item: sum(len(part.features) for part in item[1]))
        bursts = [burst for parts in self._by_kind.values() for part in parts for burst in part.bursts]
        start, stop = min(burst.start for burst in bursts), max(burst.start + burst.length for burst in bursts)
        decision = decide_together(parts, galleries[model], parts[0].decisions[0].model)
        return [replace(decision, start=start, length=stop - start)]


class Classifier:
    def __init__(self, bundle: Bundle, device: Device = "cpu", limits_hz: tuple[float, float] | None = None) -> None:
        self.bundle = bundle
        self.windowing = bundle.sorter.limited(limits_hz)
        self._kinds = {kind.windowing.key: (kind, open_engine(kind, device)) for kind in bundle.kinds}

    def decide(self, batch: Batch) -> Decided:
        kind, engine = self._kinds[batch.model]
        return kind.windowing.decide(batch, burst_features(engine, batch.windows), kind.gallery)

    def classify(
        self, content: Recording | CutBursts, advance: Progress | None = None, together: bool = False
    ) -> Iterator[Decision]:
        gathered = Together()
        for batch in self.windowing.batches(content, advance):
            if together:
                gathered.add(batch, self.decide(batch))
            else:
                yield from self.decide(batch).decisions
        yield from gathered.decide({key: kind.gallery for key, (kind, _) in self._kinds.items()})
