"""A group of unknown bursts."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ...signals.arrays import Float32Array

KEPT_FEATURES = 64
EVIDENCE = 8  # a pending group is judged on this many of its latest bursts
MAX_SOURCES = 16

State = Literal["pending", "alerting", "dismissed", "shifted"]


@dataclass(eq=False)
class Group:
    id: int
    first_seen: float
    last_seen: float
    state: State = "pending"
    bursts: int = 0
    sources: list[str] = field(default_factory=list)
    carrier_offset_hz: float | None = None
    snr_db: float | None = None
    nearest_id: str | None = None
    modulation: str | None = None
    symbol_rate: float | None = None
    symbol_rate_hz: float | None = None
    described: bool = False  # the three above are final
    model: str = ""  # the key of the one that measured the features
    features: deque[Float32Array] = field(default_factory=lambda: deque(maxlen=KEPT_FEATURES))
    # For each of its latest bursts, the burst's place among all that the tracker has seen.
    turns: deque[int] = field(default_factory=lambda: deque(maxlen=4 * EVIDENCE))

    def facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("features", "turns")}

    def note_source(self, source: str) -> None:
        if source not in self.sources and len(self.sources) < MAX_SOURCES:
            self.sources.append(source)

    def centre(self) -> Float32Array:
        if self.state != "pending":
            return np.mean(self.features, axis=0)
        ordered = np.sort(list(self.features)[-EVIDENCE:], axis=0)
        trim = len(ordered) // 4
        return ordered[trim : len(ordered) - trim].mean(axis=0)
