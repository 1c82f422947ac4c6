"""Working out, from the samples alone, whether bursts are packets or trains of pulses."""

from collections.abc import Iterable

import numpy as np

from ..arrays import power
from ..formats.recording import Capture
from ..tuner import Band, Tuner
from .burst import Burst
from .detector import Detector, Spacing

MAX_TRAIN_GAP_S = 0.015  # slow pulse-position sensors pause for up to 10 ms
SURVEY_PIECES = 400
SURVEY_SAMPLES = 1 << 23
MIN_PULSE_SHARE = 0.3
MIN_TRAIN_PULSES = 6


def survey(captures: Iterable[Capture], band: Band) -> Spacing:
    """Choose the spacing for recordings of one kind of signal, from the beginning of each.

    A plain carrier pulse says nothing by itself, so close pulses are joined. Modulated packets stand alone.
    """
    pulses = pieces = 0
    rate_hz = Tuner(band, band).rate_hz
    gap = int(rate_hz * MAX_TRAIN_GAP_S)
    for capture in captures:
        found = _pieces(capture, rate_hz)
        close = np.diff([piece.start for piece in found]) - [piece.length for piece in found[:-1]] <= gap
        pulses += sum(bool(near) and _is_plain_carrier(piece) for piece, near in zip(found, close, strict=False))
        pieces += len(found)
        if pieces >= 4 * SURVEY_PIECES:
            break
    if pieces and pulses < max(MIN_TRAIN_PULSES, MIN_PULSE_SHARE * pieces):
        return Spacing()
    return Spacing(gap=max(gap, Spacing.gap), trains=True)


def _pieces(capture: Capture, rate_hz: float) -> list[Burst]:
    detector, found, seen = Detector(rate_hz, Spacing(pad=0), quantum=capture.format.quantum), [], 0
    for chunk in capture.chunks():
        found += detector.push(chunk)
        seen += len(chunk)
        if len(found) >= SURVEY_PIECES or seen >= SURVEY_SAMPLES:
            break
    return (found + detector.finish())[:SURVEY_PIECES]


def _is_plain_carrier(piece: Burst) -> bool:
    """Whether most of the energy at the start of a piece lies in one spectral line."""
    samples = piece.samples[:256]
    return bool(power(np.fft.fft(samples, 1024)).max() > 0.6 * len(samples) * power(samples).sum())
