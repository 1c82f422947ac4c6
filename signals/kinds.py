"""Kinds of signal, told apart by what neither the payload nor the transmitter's hardware changes."""

from collections.abc import Mapping, Sequence
from math import ceil, inf, isfinite, isnan, log, log2
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .carrier import carrier_of, phase_steps
from .channel import MAX_CHANNEL, MIN_CHANNEL, about_carrier, bandwidth_of, start_of
from .detection.burst import Burst
from .errors import InputError
from .frontend import USUAL_RATE_HZ
from .profile import Profile
from .pulses import find_pulses, sorted_quantile
from .tuner import Band

DESCRIBED_S = 1.0  # at most; in much less, one stretch of interference can break most of the pulses
MIN_PULSES = 6
MAX_DUTY = 0.8  # noise breaks a faint packet into pieces, but leaves it on for most of the time
# Ratios, of pulse length and of bandwidth.
REACH = 1.6, 2.5  # how far outside a kind a burst may lie
MAX_SPAN = 2.0, 2.5  # a kind whose emitters differ by more is split,
MIN_GAP = 1.25  # but only where no emitter's bursts would fall on both sides
OTHER_KEYING = 10.0  # the distance between a pulse train and a packet


class Description(NamedTuple):
    pulse_s: float  # the shortest usual pulse; infinite unless it is keyed on and off
    bandwidth_hz: float


def describe(burst: Burst) -> Description:
    """The burst's rate must be known."""
    burst = start_of(burst, round(DESCRIBED_S * burst.band.known_rate_hz))
    if isnan(burst.carrier):
        burst = replace(burst, carrier=float(carrier_of(phase_steps(burst.body))))
    width_hz = MIN_CHANNEL * (bandwidth_hz := bandwidth_of(burst))
    rate_hz = min(USUAL_RATE_HZ * 2 ** max(0, ceil(log2(width_hz / USUAL_RATE_HZ))), burst.band.known_rate_hz)
    width = max(round(width_hz / rate_hz, 2), 0.01) if width_hz < MAX_CHANNEL * rate_hz else None
    starts, lengths = find_pulses(about_carrier(burst, rate_hz, width, keep=True).samples)
    keyed = len(starts) >= MIN_PULSES and lengths.sum() < MAX_DUTY * (starts[-1] + lengths[-1] - starts[0])
    return Description(sorted_quantile(np.sort(lengths), 0.2) / rate_hz if keyed else inf, bandwidth_hz)


class Scope(Struct, frozen=True):
    """The descriptions that belong to one kind, as the least and the most of each measure."""

    pulse_s: tuple[float, float] | None  # None for packets, which are not keyed on and off
    bandwidth_hz: tuple[float, float]

    def __post_init__(self) -> None:
        if not all(0 < low <= high < inf for low, high in filter(None, (self.pulse_s, self.bandwidth_hz))):
            raise InputError("a kind's range of pulse lengths or of bandwidths is impossible")

    @staticmethod
    def around(descriptions: Sequence[Description]) -> "Scope":
        """They are all keyed, or none is."""
        pulses, widths = ((min(column), max(column)) for column in zip(*descriptions, strict=True))
        return Scope(pulses if isfinite(pulses[1]) else None, widths)

    @staticmethod
    def of(profile: Profile, band: Band) -> "Scope":
        """As far as a profile tells. Those of cut bursts and of the first release state no bandwidth."""
        rate_hz = profile.rate * (band.rate_hz or USUAL_RATE_HZ)
        low, high = (share * rate_hz for share in (profile.bandwidth or 0.02, profile.bandwidth or 1))
        pulse_s = profile.pulse / rate_hz
        return Scope((pulse_s, pulse_s) if pulse_s else None, (low, high))

    @property
    def name(self) -> str:
        if self.pulse_s:
            return f"{float(f'{1e3 * np.sqrt(np.prod(self.pulse_s)):.2g}'):g} ms pulses"
        return f"{float(f'{np.sqrt(np.prod(self.bandwidth_hz)) / 1e3:.2g}'):g} kHz packets"

    def distance(self, description: Description) -> float:
        """0 inside, and up to 1 for what still fits."""
        return self._distances(Scope.around([description]), REACH)

    def overlaps(self, other: "Scope") -> bool:
        """Whether one transmitter's bursts could fall now in the one and now in the other."""
        return self._distances(other, (MIN_GAP, MIN_GAP)) < 1

    def _distances(self, other: "Scope", units: tuple[float, float]) -> float:
        width = _gap(self.bandwidth_hz, other.bandwidth_hz) / log(units[1])
        if self.pulse_s and other.pulse_s:
            return max(width, _gap(self.pulse_s, other.pulse_s) / log(units[0]))
        return width + OTHER_KEYING * (self.pulse_s != other.pulse_s)


def _gap(first: tuple[float, float], second: tuple[float, float]) -> float:
    return max(0.0, log(first[0] / second[1]), log(second[0] / first[1]))


def usual(descriptions: Sequence[Description]) -> Description:
    """Of one transmitter's bursts."""
    return Description(*np.quantile(descriptions, 0.5, axis=0, method="lower").tolist())


def sort_into_kinds(emitters: Mapping[str, Description]) -> list[list[str]]:
    """The names of each kind's emitters, the largest kind first. Kinds are as few as their spans allow."""

    def split(names: list[str], measures: Sequence[int]) -> list[list[str]]:
        for measure in measures:
            names = sorted(names, key=lambda name: emitters[name][measure])
            values = np.array([emitters[name][measure] for name in names])
            if values[-1] > MAX_SPAN[measure] * values[0] and (gaps := values[1:] / values[:-1]).max() > MIN_GAP:
                cut = int(gaps.argmax()) + 1
                return [*split(names[:cut], measures), *split(names[cut:], measures)]
        return [names]

    trains = [name for name, description in emitters.items() if isfinite(description.pulse_s)]
    packets = [name for name, description in emitters.items() if not isfinite(description.pulse_s)]
    kinds = (split(trains, (0, 1)) if trains else []) + (split(packets, (1,)) if packets else [])
    return sorted(kinds, key=len, reverse=True)
