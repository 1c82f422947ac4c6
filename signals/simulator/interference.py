"""Jammers of unit mean power, within `bandwidth` about 0 Hz."""

import numpy as np

from .propagation import complex_noise


def jammer(kind: str, rng: np.random.Generator, length: int, bandwidth: float) -> np.ndarray:
    ticks = np.arange(length)
    wave = np.exp(2j * np.pi * (rng.uniform(-0.5, 0.5) * bandwidth * ticks + rng.random()))
    if kind == "swept":
        sweeps = 1.0 if rng.random() < 0.3 else max(1, length / 256) ** rng.random()
        progress = (ticks * sweeps / length + rng.random() * (sweeps > 1)) % 1
        progress = np.abs(2 * progress - 1) if rng.random() < 0.2 else progress
        span = bandwidth * rng.uniform(0.6, 1.5) * rng.choice([-1, 1])
        return np.exp(2j * np.pi * (span * (progress - 0.5)).cumsum())
    if kind == "pulsed":
        period, duty = min(length / 2, 128 * 12 ** rng.random()), rng.uniform(0.05, 0.3)
        on = (ticks / period + rng.random()) % 1 < duty
        if (filling := rng.random()) < 0.6:
            taps = np.hanning(2 + (1 if filling < 0.3 else min(length // 2, round(1.5 / bandwidth))))
            wave = np.convolve(complex_noise(rng, (length,)), taps / np.linalg.norm(taps), "same")
        return wave * on / np.sqrt(on.mean() + 1e-9)
    return wave
