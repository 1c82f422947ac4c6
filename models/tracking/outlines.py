"""A coarse picture of what a burst carries, by which two sensors' copies of one transmission are matched."""

from collections.abc import Sequence

import numpy as np

from ...signals.arrays import BoolArray, Float32Array, power
from ...signals.detection.burst import Burst
from ...signals.tuner import Band

SEGMENTS = 16
MAX_SAMPLES = 1 << 15  # every sensor passes on at least so many, whatever its baseband
WIDTH = 2 * SEGMENTS + 1
LEAST_CORRELATION = 0.7


def outlines(bursts: Sequence[Burst], band: Band, snr_db: Sequence[float | None]) -> Float32Array:
    """Each segment's power and frequency against the burst's own, and the squared error that noise gives them.

    Level, carrier, phase and rate, which differ between receivers, drop out. Shape: (bursts, WIDTH).
    """
    bodies = [burst.at_rate(band.rate_hz).body[:MAX_SAMPLES] for burst in bursts]
    lengths = np.array([len(body) for body in bodies])
    samples = np.concatenate([*bodies, np.zeros(2, np.complex64)])
    edges = (np.cumsum(lengths) - lengths)[:, None] + lengths[:, None] * np.arange(SEGMENTS + 1) // SEGMENTS
    sizes = np.diff(edges).clip(1)
    levels, steps = (
        np.add.reduceat(values, edges.ravel()).reshape(edges.shape)[:, :-1] / sizes
        for values in (power(samples), samples[1:] * samples[:-1].conj())
    )
    mean, noise = levels.mean(axis=1, keepdims=True), 10 ** (-np.nan_to_num(np.array(snr_db, float)).clip(0) / 10)
    turns = np.imag(steps * np.exp(-1j * np.angle(steps.sum(axis=1, keepdims=True))))
    shapes = np.hstack([levels - mean, turns]) * (1 + noise[:, None]) / (mean + 1e-30)
    return np.column_stack([shapes, SEGMENTS * (2 * noise + 1.5 * noise**2) / sizes.mean(axis=1)]).astype(np.float32)


def alike(ours: Float32Array, others: Float32Array) -> BoolArray:
    """Whether noise and a little distortion explain each difference. Shapes: (n, WIDTH), (m, WIDTH) -> (n, m)."""
    mine, other = (LEAST_CORRELATION * np.vecdot(x[:, :-1], x[:, :-1]) - 2 * x[:, -1] for x in (ours, others))
    return 2 * ours[:, :-1] @ others[:, :-1].T >= mine[:, None] + other
