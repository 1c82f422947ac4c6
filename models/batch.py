"""Batches of bursts, windowed for one model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from math import nan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..signals.arrays import Complex64Array
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress, scan
from ..signals.profile import NO_SIGNAL, Profile, Windows
from ..signals.tuner import Band, retuned_rows

MAX_KEPT = 100_000  # samples; with its windows, a burst must fit one NATS message
MAX_KEPT_PACKET = 1 << 13
OTHER_BAND = "received outside this model's band"


class Batch(Struct, tag=True):
    """Bursts that are ready for an engine."""

    bursts: list[Burst]
    windows: Windows
    model: str  # the key of what windowed them

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        bursts = [burst for part in parts for burst in part.bursts]
        return Batch(bursts, Windows.join([part.windows for part in parts]), parts[0].model)

    @staticmethod
    def join_by_model(parts: Sequence["Batch"]) -> list["Batch"]:
        return [Batch.join(list(alike)) for _, alike in groupby(parts, lambda part: part.model)]

    def part(self, first: int, stop: int) -> "Batch":
        return Batch(self.bursts[first:stop], self.windows.take(np.arange(first, stop)), self.model)


class Windowing(Struct, frozen=True, dict=True):
    """All that finding and windowing bursts needs to know of a bundle."""

    profile: Profile
    band: Band
    model: str

    @cached_property
    def key(self) -> str:
        """Windows and features can be compared only where this is the same."""
        return f"{self.model} {float(self.band.rate_hz or 0)} {float(self.band.centre_hz or 0)}"

    def detected(self, bursts: list[Burst]) -> Batch:
        """Window bursts that a detector found in this band."""
        return Batch(bursts, self.profile.windows(bursts), self.key)

    def precut(self, rows: Complex64Array, band: Band, start: int = 0, step: int | None = None) -> Batch:
        """Window bursts that a user cut, which begin `step` samples apart. Shape of `rows`: (bursts, samples)."""
        rows, band = retuned_rows(rows, band, self.band)
        length = rows.shape[1]
        apart = length if step is None else step
        bursts = [
            Burst(start + index * apart, length, row, band, 0, length, nan, nan, None, None, True)
            for index, row in enumerate(rows)
        ]
        return Batch(bursts, self.profile.row_windows(rows), self.key)

    def batches(
        self, content: Recording | CutBursts, resample: bool = False, advance: Progress | None = None
    ) -> Iterator[Batch]:
        """Everything in a file or a request, a bounded batch at a time."""
        if isinstance(content, CutBursts):
            done = 0
            for rows in content.batches():
                yield self.precut(rows, content.band, done)
                done += rows.size
                if advance:
                    advance(rows.size)
            return
        advice = "; if that is right, ask for resampling (--resample, or ?resample=true)"
        for capture in () if resample else content.captures:
            capture.band.require_rate_of(self.band, advice)
        yield from map(self.detected, scan(content, self.profile.spacing, self.band, advance))

    def trimmed(self, batch: Batch) -> Batch:
        """With only the start of each burst's IQ: enough to window it again for another model, or to save it."""
        pulses, packet = self.profile.kind == "pulses", max(MAX_KEPT_PACKET, self.profile.window)
        bursts = [
            burst if len(burst.samples) <= most else replace(burst, samples=burst.samples[:most])
            for burst in batch.bursts
            for most in [MAX_KEPT if pulses or burst.precut else burst.lead + packet]
        ]
        return replace(batch, bursts=bursts)

    def adapted(self, batch: Batch) -> Batch:
        """The batch, windowed again if that was done for another model."""
        return batch if batch.model == self.key else self.converted(batch.bursts)

    def converted(self, bursts: Sequence[Burst]) -> Batch:
        """Window bursts that were kept, whatever their band. One that cannot be brought to this band is flawed."""
        return Batch.join([self._converted(burst) for burst in bursts])

    def _converted(self, burst: Burst) -> Batch:
        try:
            burst = burst.upsampled_to(self.band).tuned_to(self.band) if len(burst.samples) else burst
            flaw = OTHER_BAND if abs(burst.carrier) > 0.5 else None if len(burst.samples) else NO_SIGNAL
        except InputError:
            flaw = OTHER_BAND
        if burst.precut and not flaw and self.profile.fits(len(burst.samples)):
            return Batch([burst], self.profile.row_windows(burst.samples[None]), self.key)
        return Batch([burst], self.profile.windows([replace(burst, flaw=flaw or burst.flaw)]), self.key)
