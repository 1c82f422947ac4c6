"""Which parts of the spectrum a service has learnt, and the centres that its general kinds are pinned to."""

from collections.abc import Sequence
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from ...models.general import pin_for
from ...signals.tuner import Band

SLACK = 0.02  # of a source's width, which a corrected crystal or a rounded rate may add without a new baseline

Span = tuple[float, float]  # in hertz; offsets where the centre is not known


class Coverage(Struct, frozen=True):
    """It is kept in the data folder, as carriers are measured from the pins."""

    pins: tuple[float | None, ...] = ()
    learnt: tuple[Span, ...] = ()
    learning: tuple[Span, ...] = ()  # while a baseline is under way
    elapsed_s: float = 0.0

    def holds(self, frequency_hz: float) -> bool:
        return any(low <= frequency_hz <= high for low, high in self.learnt)

    def watching(self, bands: Sequence[Band], limits_hz: Span | None) -> "Coverage":
        """With the sources' bands. Any part that is new begins the baseline afresh."""
        pins, spans = [pin for pin in self.pins if pin is not None], list[Span]()
        least, most = limits_hz or (-inf, inf)
        for band in bands:
            centre_hz = pins[0] if pins and band.centre_hz is None else band.centre_hz
            if (pin := pin_for(centre_hz, pins)) not in (None, *pins):
                pins.append(pin)
            low, high = ((centre_hz or 0) + side * band.known_rate_hz / 2 for side in (-1, 1))
            spans.append((max(low, least), min(high, most)))
        known = _joined([*self.learnt, *self.learning])
        new = [span for span in spans if not any(_within(span, other) for other in known)]
        changed = replace(self, learning=(*self.learning, *new), elapsed_s=0.0) if new else self
        return replace(changed, pins=tuple(pins) or (None,))

    def ended(self) -> "Coverage":
        return Coverage(self.pins, _joined([*self.learnt, *self.learning]))


def _within(span: Span, other: Span) -> bool:
    slack_hz = SLACK * (span[1] - span[0])
    return other[0] - slack_hz <= span[0] and span[1] <= other[1] + slack_hz


def _joined(spans: Sequence[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1]:
            low, high = joined[-1][0], max(high, joined.pop()[1])
        joined.append((low, high))
    return tuple(joined)
