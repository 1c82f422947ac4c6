"""Live bursts as they travel from an ingest worker: windowed, and with their raw samples as evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..models.bundle import Bundle
from ..models.decisions import Batch, batches
from ..signals.arrays import Complex64Array
from ..signals.detection.burst import Burst
from ..signals.formats.recording import CutBursts, Recording
from ..signals.profile import Profile, Windows
from ..signals.tuner import Band

MAX_KEPT = 100_000  # samples; with its windows, a burst must fit one NATS message
MAX_KEPT_PACKET = 1 << 13
OTHER_RATE = "heard at another sample rate than this model's"


class Assignment(NamedTuple):
    """All that finding and windowing bursts needs to know of a bundle."""

    profile: Profile
    band: Band
    model: str

    @staticmethod
    def of(bundle: Bundle) -> "Assignment":
        return Assignment(bundle.profile, bundle.band, bundle.model_version)

    def encode(self) -> dict[str, Any]:
        return {"profile": asdict(self.profile), "band": asdict(self.band), "model": self.model}

    @staticmethod
    def decode(header: dict[str, Any]) -> "Assignment":
        return Assignment(Profile(**header["profile"]), Band(**header["band"]), header["model"])


@dataclass(frozen=True)
class Example:
    """The start of a burst's raw IQ: enough to window it again for another model, or to save it."""

    samples: Complex64Array
    lead: int  # -1 where the sender cut the burst
    length: int

    @staticmethod
    def of(burst: Burst | Complex64Array, profile: Profile) -> "Example":
        if not isinstance(burst, Burst):
            return Example(burst[:MAX_KEPT], -1, len(burst))
        most = MAX_KEPT if profile.kind == "pulses" else burst.lead + max(MAX_KEPT_PACKET, profile.window)
        return Example(burst.samples[:most], burst.lead, burst.extent)

    def windows(self, profile: Profile, flaw: str | None = None) -> Windows:
        if self.lead < 0 and profile.fits(len(self.samples)):
            return profile.row_windows(self.samples[None])
        return profile.windows([self.burst(flaw)])

    def burst(self, flaw: str | None = None) -> Burst:
        return Burst(0, self.length, self.samples, Band(), max(self.lead, 0), self.length, 0, 0, flaw)

    @property
    def body(self) -> Complex64Array:
        return self.burst().body


def encode_examples(examples: Sequence[Example]) -> tuple[list[tuple[int, int, int]], Complex64Array]:
    shapes = [(len(example.samples), example.lead, example.length) for example in examples]
    return shapes, np.concatenate([example.samples for example in examples])


def decode_examples(shapes: Sequence[Sequence[int]], raw: Complex64Array) -> list[Example]:
    examples, done = [], 0
    for size, lead, length in shapes:
        examples.append(Example(raw[done : done + size], lead, length))
        done += size
    return examples


@dataclass(frozen=True)
class Heard:
    batch: Batch
    examples: list[Example]
    model: str  # the version whose profile made the windows

    @staticmethod
    def of(batch: Batch, profile: Profile, model: str) -> "Heard":
        return Heard(batch, [Example.of(origin, profile) for origin in batch.origins], model)

    @staticmethod
    def join(parts: Sequence["Heard"]) -> "Heard":
        records = [record for part in parts for record in part.batch.records]
        batch = Batch(records, Windows.join([part.batch.windows for part in parts]), parts[0].batch.rate_hz)
        return Heard(batch, [example for part in parts for example in part.examples], parts[0].model)

    @staticmethod
    def join_alike(parts: Sequence["Heard"]) -> list["Heard"]:
        return [Heard.join(list(alike)) for _, alike in groupby(parts, lambda part: (part.model, part.batch.rate_hz))]

    def part(self, first: int, stop: int) -> "Heard":
        windows = self.batch.windows.take(np.arange(first, stop))
        batch = Batch(self.batch.records[first:stop], windows, self.batch.rate_hz)
        return Heard(batch, self.examples[first:stop], self.model)

    def for_model(self, assignment: Assignment) -> "Heard":
        """Windowed again from the raw samples, if the windows were made for another model."""
        profile, band, model = assignment
        if model == self.model:
            return self
        if band.same_rate(Band(self.batch.rate_hz)):
            pairs = zip(self.examples, self.batch.windows.reasons, strict=True)
            windows = Windows.join([example.windows(profile, reason) for example, reason in pairs])
        else:
            windows = profile.windows([example.burst(OTHER_RATE) for example in self.examples])
        return Heard(Batch(self.batch.records, windows, self.batch.rate_hz), self.examples, model)

    def encode(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        batch, (shapes, raw) = self.batch, encode_examples(self.examples)
        header = {"records": batch.records, "reasons": batch.windows.reasons, "rate_hz": batch.rate_hz}
        return {**header, "model": self.model, "examples": shapes}, [batch.windows.samples, batch.windows.counts, raw]

    @staticmethod
    def decode(header: dict[str, Any], arrays: Sequence[np.ndarray]) -> "Heard":
        samples, counts, raw = arrays
        batch = Batch(header["records"], Windows(samples, counts, header["reasons"]), header["rate_hz"])
        return Heard(batch, decode_examples(header["examples"], raw), header["model"])


def heard_in(content: Recording | CutBursts, bundle: Bundle, resample: bool, keep: bool) -> Iterator[Heard]:
    """The bursts of a request, with their examples only if they are to be kept."""
    for batch in batches(content, bundle.profile, bundle.band, resample):
        yield Heard.of(batch, bundle.profile, bundle.model_version) if keep else Heard(batch, [], bundle.model_version)
