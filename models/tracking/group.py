"""A group of unknown bursts."""

from collections import deque
from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any, Literal

from ...signals.arrays import Float32Array
from ...signals.dominance import SAME_CARRIER_HZ
from ..decisions import LiveDecision

KEPT_FEATURES = 64
MAX_PENDING = 256
MAX_ESTABLISHED = 1024  # beyond this, new groups stay pending until some are named or dismissed
MAX_SOURCES = 16
_MEANS = {
    "carrier_offset_hz": 2,
    "frequency_hz": 2,
    "bandwidth_hz": 1,
    "duration_s": 9,
    "snr_db": 2,
}  # and their digits

State = Literal["pending", "alerting", "changed", "dismissed", "shifted", "background", "recognised"]


@dataclass(eq=False)
class Group:
    id: int
    first_seen: float = 0.0
    last_seen: float = 0.0
    state: State = "pending"
    bursts: int = 0
    sources: list[str] = field(default_factory=list)
    carrier_offset_hz: float | None = None
    frequency_hz: float | None = None
    bandwidth_hz: float | None = None
    duration_s: float | None = None
    lasting: bool = False
    snr_db: float | None = None
    nearest_id: str | None = None
    modulation: str | None = None
    symbol_rate: float | None = None
    symbol_rate_hz: float | None = None
    confidence: float | None = None  # in its modulation
    coding: str | None = None
    pulse_widths_us: list[float] | None = None
    gap_widths_us: list[float] | None = None
    spreading_factor: int | None = None
    sweep_bandwidth_hz: float | None = None
    subcarrier_spacing_hz: float | None = None
    described: bool = False  # those from `modulation` on are final
    background: bool = False  # first heard during the baseline, so it never alerts
    coincident: int = 0  # bursts that came during those of one stronger transmitter,
    cause_hz: float | None = None  # whose carrier offset this is
    beside: str | None = None  # a template that it fits, though that emitter was sending elsewhere
    model: str = ""  # the key of the one that measured the features
    features: deque[Float32Array] = field(default_factory=lambda: deque(maxlen=KEPT_FEATURES))

    def facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "features"}

    def note(self, decision: LiveDecision, duration_s: float, now: float) -> None:
        """Count a burst, and move the running means of the description."""
        self.bursts, self.last_seen = self.bursts + 1, max(self.last_seen, now)
        self.first_seen, self.lasting = self.first_seen or now, decision.lasting
        self.nearest_id = self.nearest_id if self.state == "changed" else decision.nearest_id
        self.note_source(decision.source)
        duration_s = inf if self.lasting else duration_s
        for name, digits in _MEANS.items():
            if (value := duration_s if name == "duration_s" else getattr(decision, name)) is not None and isfinite(
                value
            ):
                mean = value if (mean := getattr(self, name)) is None else mean
                setattr(self, name, round(mean + (value - mean) / min(self.bursts, KEPT_FEATURES), digits))

    @property
    def channel_hz(self) -> float:
        """How far from its carrier one of its bursts may be. Bursts that users cut have no bandwidth to go by."""
        return max(SAME_CARRIER_HZ, self.bandwidth_hz / 2) if self.bandwidth_hz else inf

    def apart_hz(self, frequency_hz: float | None, offset_hz: float | None) -> float:
        if frequency_hz and self.frequency_hz:
            return abs(frequency_hz - self.frequency_hz)
        return abs((offset_hz or 0) - (self.carrier_offset_hz or 0))

    def note_source(self, source: str) -> None:
        if source not in self.sources and len(self.sources) < MAX_SOURCES:
            self.sources.append(source)
