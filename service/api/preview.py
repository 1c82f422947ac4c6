"""What the page draws of example bursts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...signals.arrays import decibels, power
from ...signals.detection.burst import Burst

POINTS = 256


def preview(examples: Sequence[Burst], count: int) -> dict[str, Any]:
    """The envelope and the spectrum of the last one."""
    samples = np.pad(examples[-1].samples if examples else np.zeros(0, np.complex64), (0, POINTS))
    whole = samples[: len(samples) // POINTS * POINTS]
    envelope = np.abs(whole[: max(POINTS, len(whole) - POINTS)]).reshape(POINTS, -1)
    spectra = power(np.fft.fft(whole.reshape(-1, POINTS) * np.hanning(POINTS)))
    spectrum = np.fft.fftshift(spectra.mean(axis=0))
    spectrum_db = decibels(spectrum / (spectrum.max() + 1e-30)).round(1).tolist()
    return {"examples": count, "waveform": envelope.max(axis=1).tolist(), "spectrum_db": spectrum_db}
