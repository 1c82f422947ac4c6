"""Modulation results in the form that users see. The service imports this without the SVM and SciPy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, structs

from ..signals.channel import without_neighbours
from ..signals.cyclic import FOURFOLD, MAX_SAMPLES, TWO_TONES
from ..signals.detection.burst import Burst
from ..signals.finding import Detection, describe, find_bursts, whole_rows
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress, Watch
from ..signals.tuner import Band

UNKNOWN = "unknown"
UNKNOWN_VOTE = 0.35  # so that one sure burst outweighs two that are too faint to name, but not four


class Modulation(Struct, frozen=True):
    """What the analysis of one burst finds, with frequencies in cycles per sample."""

    modulation: str = UNKNOWN
    jammer: str | None = None
    carrier: float | None = None
    bandwidth: float | None = None
    symbol_rate: float | None = None
    cyclic_frequencies: list[float] = []
    confidence: float | None = None
    coding: str | None = None
    pulse_widths: list[float] | None = None  # in samples
    gap_widths: list[float] | None = None
    spreading_factor: int | None = None
    subcarrier_spacing: float | None = None

    def rescaled(self, centre: float, share: float) -> "Modulation":
        """For a band in which these samples lie about `centre`, and have this share of the rate."""
        if self.carrier is None:
            return self
        carrier = self.carrier * share + centre
        # After the symbol rate, each cyclic frequency lies beside a multiple of the carrier, and moves with that.
        clocks, cycles = int(bool(self.symbol_rate)), self.cyclic_frequencies
        multiples = [2] * (len(cycles) - clocks - 1) + [4 if self.modulation in FOURFOLD else 2]
        lines = [
            _wrapped(times * carrier + _wrapped(cycle - times * self.carrier) * share)
            for cycle, times in zip(cycles[clocks:], multiples, strict=False)
        ]
        return structs.replace(
            self,
            carrier=_wrapped(carrier),
            bandwidth=self.bandwidth and self.bandwidth * share,
            symbol_rate=self.symbol_rate and self.symbol_rate * share,
            cyclic_frequencies=[cycle * share for cycle in cycles[:clocks]] + lines,
            pulse_widths=self.pulse_widths and [width / share for width in self.pulse_widths],
            gap_widths=self.gap_widths and [width / share for width in self.gap_widths],
            subcarrier_spacing=self.subcarrier_spacing and self.subcarrier_spacing * share,
        )

    def in_units(self, rate_hz: float | None) -> dict[str, Any]:
        """The fields that need the sample rate."""

        def hertz(cycles: float | None) -> float | None:
            return round(cycles * rate_hz, 2) if rate_hz and cycles is not None else None

        def microseconds(widths: list[float] | None) -> list[float] | None:
            return [round(width / rate_hz * 1e6, 1) for width in widths] if rate_hz and widths else None

        return {
            "symbol_rate_hz": hertz(self.symbol_rate),
            "cyclic_frequencies_hz": list(map(hertz, self.cyclic_frequencies)) if rate_hz else None,
            "pulse_widths_us": microseconds(self.pulse_widths),
            "gap_widths_us": microseconds(self.gap_widths),
            "subcarrier_spacing_hz": hertz(self.subcarrier_spacing),
        }


def consensus(results: Sequence[Modulation]) -> tuple[int, float | None]:
    """Which of several bursts of one transmitter is the most typical, and the confidence that they lend its class.

    Each votes with its confidence: first on the family, so that the kinds of FSK do not split their vote, then on the
    class and the coding. The confidence is the mean over all that name a class, where one that differs counts as zero.
    """
    votes = [UNKNOWN_VOTE if result.modulation == UNKNOWN else result.confidence or 1.0 for result in results]
    left = range(len(results))
    for key in (
        lambda result: result.modulation in TWO_TONES or result.modulation,
        lambda result: result.modulation,
        lambda result: (result.coding, result.spreading_factor),
    ):
        totals: dict[object, float] = defaultdict(float)
        for index in left:
            totals[key(results[index])] += votes[index]
        winner = max(totals, key=totals.__getitem__)
        left = [index for index in left if key(results[index]) == winner]
    typical = sorted(left, key=lambda index: results[index].symbol_rate or inf)[(len(left) - 1) // 2]
    chances = [
        result.confidence * (result.modulation == results[typical].modulation)
        for result in results
        if result.confidence
    ]
    return typical, round(fmean(chances), 3) if results[typical].confidence else None


class ModulationDecision(Detection, kw_only=True):
    """What kind of signal a burst is."""

    modulation: Annotated[str, Meta(description="In lower case, or `unknown`")]
    jammer: Annotated[str | None, Meta(description="The kind that was removed: tone, swept or pulsed")]
    carrier: Annotated[float | None, Meta(description="In cycles per sample, as are the next three")]
    bandwidth: float | None
    symbol_rate: float | None
    cyclic_frequencies: list[float]
    symbol_rate_hz: float | None
    cyclic_frequencies_hz: list[float] | None
    confidence: Annotated[float | None, Meta(description="The chance that the class is right")]
    coding: Annotated[str | None, Meta(description="Of a pulse train or two tones: pwm, ppm, manchester or nrz")]
    pulse_widths: Annotated[list[float] | None, Meta(description="The usual ones, in samples, as are the gaps")]
    gap_widths: list[float] | None
    pulse_widths_us: list[float] | None
    gap_widths_us: list[float] | None
    spreading_factor: Annotated[int | None, Meta(description="Of LoRa, whose `bandwidth` is that of its sweeps")]
    subcarrier_spacing: Annotated[float | None, Meta(description="Of OFDM, in cycles per sample")]
    subcarrier_spacing_hz: float | None


class Candidates(NamedTuple):
    bursts: list[Burst]
    rate_hz: float | None  # of the samples as they came in
    detected: bool = True


def bursts_to_describe(
    content: Recording | CutBursts, watch: Watch, advance: Progress | None = None
) -> Iterator[Candidates]:
    """A recording without bursts may hold a faint or unbroken signal, so its beginning is offered instead."""
    if isinstance(content, Recording):
        content = replace(content, captures=[replace(c, band=c.band.filled_from(watch.band)) for c in content.captures])
    rate_hz = (content if isinstance(content, CutBursts) else content.captures[0]).band.rate_hz
    found = False
    for bursts in find_bursts(content, Watch(limits_hz=watch.limits_hz), advance):
        found = True
        yield Candidates(list(map(without_neighbours, bursts)), rate_hz)
    if not found and not watch.limits_hz and isinstance(content, Recording) and len(first := content.captures[0]):
        yield Candidates(whole_rows(first.read(0, MAX_SAMPLES)[None], first.band, first.start), rate_hz, detected=False)


def _wrapped(cycles: float) -> float:
    return (cycles + 0.5) % 1 - 0.5


def _as_received(result: Modulation, burst: Burst, rate_hz: float | None) -> Modulation:
    """From cycles per sample of the burst's own baseband to those of the samples that it was cut from."""
    if not rate_hz or burst.band.same_rate(Band(rate_hz)):
        return result
    return result.rescaled(burst.shift_hz / rate_hz, burst.band.known_rate_hz / rate_hz)


def described(candidates: Candidates, results: Sequence[Modulation]) -> Iterator[ModulationDecision]:
    for burst, result in zip(candidates.bursts, results, strict=True):
        if candidates.detected or result.modulation != UNKNOWN:
            measured = burst if result.carrier is None else structs.replace(burst, carrier=result.carrier)
            rate_hz, result = candidates.rate_hz, _as_received(result, burst, candidates.rate_hz)
            if rate_hz and result.bandwidth:
                measured = structs.replace(measured, bandwidth_hz=result.bandwidth * rate_hz)
            yield describe(measured, ModulationDecision, **structs.asdict(result), **result.in_units(rate_hz))
