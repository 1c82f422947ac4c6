"""Batches of bursts, windowed for one model."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from math import nan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..signals.arrays import Complex64Array, Float32Array
from ..signals.detection.burst import Burst
from ..signals.frontend import Watch
from ..signals.kinds import Scope
from ..signals.profile import NO_SIGNAL, OTHER_KIND, Profile, Windows
from ..signals.tuner import Band, retuned_rows
from .decisions import Decided, decide
from .scoring.gallery import Gallery

MAX_KEPT = 100_000  # samples; with its windows, a burst must fit one NATS message
MAX_KEPT_PACKET = 1 << 13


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
    """All that finding and windowing bursts needs to know of one kind."""

    profile: Profile
    band: Band
    model: str
    limits_hz: tuple[float, float] | None = None  # of what is watched
    name: str = ""
    scope: Scope | None = None  # without one, it takes whatever no other kind fits

    @cached_property
    def usual_scope(self) -> Scope:
        return self.scope or Scope.of(self.profile, self.band)

    @cached_property
    def key(self) -> str:
        """Windows and features can be compared only where this is the same."""
        return f"{self.model} {float(self.band.rate_hz or 0)} {float(self.band.centre_hz or 0)}"

    @cached_property
    def watch(self) -> Watch:
        return self.profile.watch(self.band, self.limits_hz)

    def detected(self, bursts: Sequence[Burst]) -> Batch:
        """Window bursts of any baseband. They keep it, but `shift_hz` is now from this bundle's centre."""
        placed = [burst.placed_in(self.band) for burst in bursts]
        return Batch(placed, self.profile.windows(placed, self.band), self.key)

    def refused(self, bursts: Sequence[Burst], reason: str = OTHER_KIND) -> Batch:
        """Bursts of no known kind, or fragments."""
        flawed = self.detected([replace(burst, flaw=reason) for burst in bursts])
        return replace(flawed, bursts=[burst.placed_in(self.band) for burst in bursts])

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

    def decide(self, batch: Batch, features: Float32Array, gallery: Gallery) -> Decided:
        decided, name = decide(batch.bursts, batch.windows.reasons, features, gallery, self.model), self.name
        for decision in decided.decisions:
            decision.kind = None if decision.reason == OTHER_KIND else name
        return decided

    def trimmed(self, batch: Batch) -> Batch:
        """With only the start of each burst's IQ: enough to window it again for another model, or to save it."""
        return replace(batch, bursts=[self._trimmed(burst) for burst in batch.bursts])

    def _trimmed(self, burst: Burst) -> Burst:
        most = MAX_KEPT
        if self.profile.kind != "pulses" and not burst.precut:
            stretch = (burst.band.rate_hz or 1) / (self.band.rate_hz or burst.band.rate_hz or 1) / self.profile.rate
            most = min(most, burst.lead + round(max(MAX_KEPT_PACKET, self.profile.span) * stretch))
        return burst if len(burst.samples) <= most else replace(burst, samples=burst.samples[:most])

    def converted(self, bursts: Sequence[Burst]) -> Batch:
        """Window bursts that were kept, whatever their baseband, and whoever cut them."""
        return Batch.join([self._converted(burst) for burst in bursts])

    def _converted(self, burst: Burst) -> Batch:
        if not len(burst.samples):
            return self.detected([replace(burst, flaw=NO_SIGNAL)])
        if not burst.precut:
            return self.detected([burst])
        burst = burst.placed_in(self.band)
        rate_hz = self.band.rate_hz or burst.band.rate_hz or 1
        stretch = (burst.band.rate_hz or rate_hz) / rate_hz
        if not self.profile.fits(round(len(burst.samples) / stretch)):
            return self.detected([burst])
        outside = abs(burst.shift_hz) > rate_hz / 2
        row = burst.at_rate(rate_hz) if stretch < 1 else burst
        row = row.shifted(0 if outside else -row.shift_hz).at_rate(self.band.rate_hz)
        windows = self.profile.row_windows(row.samples[None])
        return Batch(
            [burst], dataclasses.replace(windows, centres=windows.every_centre + row.shift_hz / rate_hz), self.key
        )
