"""Working out, from the samples alone, whether bursts are packets or trains of pulses."""

from collections.abc import Iterable

import numpy as np

from ..arrays import power
from ..formats.recording import Capture
from ..pulses import find_pulses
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
    gap = train_spacing(rate_hz).gap
    budget = 4 * SURVEY_SAMPLES
    for capture in captures:
        found = _saved_pieces(capture) if capture.burst else _pieces(capture, rate_hz)
        close = np.diff([piece.start for piece in found]) - [piece.length for piece in found[:-1]] <= gap
        pulses += sum(bool(near) and _is_plain_carrier(piece) for piece, near in zip(found, close, strict=False))
        pieces += len(found)
        if pieces >= 4 * SURVEY_PIECES or (budget := budget - min(len(capture), SURVEY_SAMPLES)) <= 0:
            break
    if pieces and pulses < max(MIN_TRAIN_PULSES, MIN_PULSE_SHARE * pieces):
        return Spacing()
    return train_spacing(rate_hz)


def train_spacing(rate_hz: float) -> Spacing:
    return Spacing(gap=max(int(rate_hz * MAX_TRAIN_GAP_S), Spacing.gap), trains=True)


def _pieces(capture: Capture, rate_hz: float) -> list[Burst]:
    detector, found, seen = Detector(Band(rate_hz), Spacing(pad=0), quantum=capture.format.quantum), [], 0
    for chunk in capture.chunks():
        found += detector.push(chunk)
        seen += len(chunk)
        if len(found) >= SURVEY_PIECES or seen >= SURVEY_SAMPLES:
            break
    return (found + detector.finish())[:SURVEY_PIECES]


def _saved_pieces(capture: Capture) -> list[Burst]:
    samples = capture.read(0, min(len(capture), SURVEY_SAMPLES))
    pulses = zip(*(column[:SURVEY_PIECES].tolist() for column in find_pulses(samples)), strict=True)
    # Pulses closer than the detector can part are one piece to it.
    pieces: list[Burst] = []
    for start, length in pulses:
        if pieces and start - pieces[-1].start - pieces[-1].length < Spacing.gap:
            earlier = pieces.pop().start
            start, length = earlier, start + length - earlier
        pieces.append(Burst(start, length, samples[start : start + length], Band(), 0, length))
    return pieces


def _is_plain_carrier(piece: Burst) -> bool:
    """Whether most of the energy at the start of a piece lies in one spectral line."""
    samples = piece.samples[:256]
    return bool(power(np.fft.fft(samples, 1024)).max() > 0.6 * len(samples) * power(samples).sum())
