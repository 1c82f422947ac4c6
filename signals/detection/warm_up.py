"""Compiling the detector before a live stream begins, which could not wait for it."""

from functools import cache

import numpy as np

from ..tuner import Band
from .band_detector import BandDetector


@cache
def warm_up() -> None:
    """Compile every loop, or load it from the cache, by detecting an FSK packet whose tones have to be joined."""
    samples = np.random.default_rng(0).standard_normal(1 << 15, np.float32).view(np.complex64)
    samples[10_000:14_000] += 10 * np.exp(1j * np.resize([-1, 1], 20).repeat(200).cumsum())
    detector = BandDetector(Band(250e3))
    detector.push(samples)
    detector.finish()
