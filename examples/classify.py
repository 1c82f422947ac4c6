"""Train on three simulated sensors, then listen to them and a stranger. It needs the `train` extra."""

import tempfile
from pathlib import Path

import numpy as np

import emitterwatch

RATE_HZ = 250e3
SENSORS = {"kitchen": (-20e3, 8), "garden": (5e3, 14), "garage": (30e3, 20)}  # carrier, and samples to turn on
STRANGER = (-45e3, 30)

rng = np.random.default_rng(0)


def transmission(carrier_hz: float, rise: int) -> np.ndarray:
    """Thirty pulses with random gaps, in noise. Put your own receiver's samples here."""
    gaps = rng.choice([250, 500], 30)
    keying = np.pad(np.concatenate([np.repeat([1.0, 0.0], [120, gap]) for gap in gaps]), 10_000)
    envelope = np.convolve(keying, np.ones(rise) / rise, "same")
    cycles = (carrier_hz + rng.normal(0, 200)) / RATE_HZ * np.arange(len(envelope)) + rng.random()
    noise = rng.normal(0, 0.03, (len(envelope), 2)) @ [1, 1j]
    return (0.5 * envelope * np.exp(2j * np.pi * cycles) + noise).astype(np.complex64)


with tempfile.TemporaryDirectory() as folder:
    bundle = Path(folder) / "sensors.bundle"
    recordings = {name: [transmission(*sensor) for _ in range(20)] for name, sensor in SENSORS.items()}
    emitterwatch.train(recordings, bundle, rate_hz=RATE_HZ, frequency_hz=433.92e6, epochs=5)
    model = emitterwatch.load(bundle)

air = np.concatenate([transmission(*sensor) for sensor in (*SENSORS.values(), STRANGER)])
for decision in model.classify(air, rate_hz=RATE_HZ, frequency_hz=433.92e6):
    print(f"{decision.start / RATE_HZ:.2f} s, {decision.frequency_hz:.0f} Hz: {decision.emitter or decision.decision}")
