"""Live bursts as they travel from an ingest worker: windowed, and with their raw samples as evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.bundle import Bundle
from ..models.decisions import Batch, Record, batches
from ..signals.arrays import Complex64Array
from ..signals.detection.burst import Burst
from ..signals.formats.recording import CutBursts, Recording
from ..signals.profile import Profile, Windows

MAX_KEPT_TRAIN = 1 << 17
MAX_KEPT_PACKET = 1 << 13


@dataclass(frozen=True)
class Example:
    """The start of a burst's raw IQ: enough to window it again for another model, or to save it."""

    samples: Complex64Array
    lead: int  # -1 where the sender cut the burst
    length: int

    @staticmethod
    def of(burst: Burst, profile: Profile) -> "Example":
        most = MAX_KEPT_TRAIN if profile.kind == "pulses" else burst.lead + max(MAX_KEPT_PACKET, profile.window)
        return Example(burst.samples[:most], burst.lead, burst.extent)

    def windows(self, profile: Profile, flaw: str | None = None) -> Windows:
        if self.lead < 0 and profile.fits(len(self.samples)):
            return profile.row_windows(self.samples[None])
        return profile.windows([self.burst(flaw)])

    def burst(self, flaw: str | None = None) -> Burst:
        return Burst(0, self.length, 0, 0, self.samples, max(self.lead, 0), self.length, flaw)


@dataclass(frozen=True)
class Heard:
    batch: Batch
    examples: list[Example]
    model: str  # the version whose profile made the windows

    @staticmethod
    def of(batch: Batch, profile: Profile, model: str) -> "Heard":
        origins = batch.origins
        examples = [Example.of(o, profile) if isinstance(o, Burst) else Example(o, -1, len(o)) for o in origins]
        return Heard(batch, examples, model)

    @staticmethod
    def join(parts: Sequence["Heard"]) -> "Heard":
        records = [record for part in parts for record in part.batch.records]
        batch = Batch(records, Windows.join([part.batch.windows for part in parts]), parts[0].batch.rate_hz)
        return Heard(batch, [example for part in parts for example in part.examples], parts[0].model)

    def for_model(self, profile: Profile, model: str) -> "Heard":
        if model == self.model:
            return self
        pairs = zip(self.examples, self.batch.windows.reasons, strict=True)
        windows = Windows.join([example.windows(profile, reason) for example, reason in pairs])
        return Heard(Batch(self.batch.records, windows, self.batch.rate_hz), self.examples, model)

    def encode(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        batch = self.batch
        header = {"records": batch.records, "reasons": batch.windows.reasons, "rate_hz": batch.rate_hz}
        shapes = [(len(example.samples), example.lead, example.length) for example in self.examples]
        raw = np.concatenate([example.samples for example in self.examples])
        return {**header, "model": self.model, "examples": shapes}, [batch.windows.samples, batch.windows.counts, raw]

    @staticmethod
    def decode(header: dict[str, Any], arrays: Sequence[np.ndarray]) -> "Heard":
        samples, counts, raw = arrays
        records: list[Record] = header["records"]
        examples, done = [], 0
        for size, lead, length in header["examples"]:
            examples.append(Example(raw[done : done + size], lead, length))
            done += size
        batch = Batch(records, Windows(samples, counts, header["reasons"]), header["rate_hz"])
        return Heard(batch, examples, header["model"])


def heard_in(content: Recording | CutBursts, bundle: Bundle, resample: bool, keep: bool) -> Iterator[Heard]:
    """The bursts of a request, with their examples only if they are to be kept."""
    for batch in batches(content, bundle.profile, bundle.band, resample):
        yield Heard.of(batch, bundle.profile, bundle.model_version) if keep else Heard(batch, [], bundle.model_version)
