"""Modulation results in the form that users see. The service imports this without the SVM and SciPy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, structs

from ..signals.channel import without_neighbours
from ..signals.cyclic import FOURFOLD, MAX_SAMPLES
from ..signals.detection.burst import Burst
from ..signals.finding import Detection, describe, find_bursts, whole_rows
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import Progress, Watch
from ..signals.tuner import Band

UNKNOWN = "unknown"


class Modulation(Struct, frozen=True):
    """What the analysis of one burst finds, with frequencies in cycles per sample."""

    modulation: str = UNKNOWN
    jammer: str | None = None
    carrier: float | None = None
    bandwidth: float | None = None
    symbol_rate: float | None = None
    cyclic_frequencies: list[float] = []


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
    if not rate_hz or burst.band.same_rate(Band(rate_hz)) or result.carrier is None:
        return result
    share = burst.band.known_rate_hz / rate_hz
    carrier = result.carrier * share + burst.shift_hz / rate_hz
    # After the symbol rate, each cyclic frequency lies beside a multiple of the carrier, and moves with that.
    clocks, cycles = int(bool(result.symbol_rate)), result.cyclic_frequencies
    multiples = [2] * (len(cycles) - clocks - 1) + [4 if result.modulation in FOURFOLD else 2]
    lines = [
        _wrapped(times * carrier + _wrapped(cycle - times * result.carrier) * share)
        for cycle, times in zip(cycles[clocks:], multiples, strict=False)
    ]
    return structs.replace(
        result,
        carrier=carrier,
        bandwidth=result.bandwidth and result.bandwidth * share,
        symbol_rate=result.symbol_rate and result.symbol_rate * share,
        cyclic_frequencies=[cycle * share for cycle in cycles[:clocks]] + lines,
    )


def described(candidates: Candidates, results: Sequence[Modulation]) -> Iterator[ModulationDecision]:
    for burst, result in zip(candidates.bursts, results, strict=True):
        if candidates.detected or result.modulation != UNKNOWN:
            measured = burst if result.carrier is None else structs.replace(burst, carrier=result.carrier)
            rate_hz, result = candidates.rate_hz, _as_received(result, burst, candidates.rate_hz)
            if rate_hz and result.bandwidth:
                measured = structs.replace(measured, bandwidth_hz=result.bandwidth * rate_hz)
            yield describe(
                measured,
                ModulationDecision,
                **structs.asdict(result),
                symbol_rate_hz=rate_hz and result.symbol_rate and round(result.symbol_rate * rate_hz, 2),
                cyclic_frequencies_hz=rate_hz and [round(cycle * rate_hz, 2) for cycle in result.cyclic_frequencies],
            )
