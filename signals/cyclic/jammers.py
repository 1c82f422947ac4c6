"""Removal of tone, swept and pulsed jammers. It would damage some clean signals, so use it only on suspicion."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ..arrays import BoolArray, Complex64Array, FloatArray, IntArray
from .cumulants import cyclic_mean
from .rows import centred_spectrum, fft, phasors, power, strongest

KINDS = ("tone", "swept", "pulsed")
MOST_TONES = 3
SWEEP_WINDOW = 128
SWEEP_RATES = np.arange(-32, 33) / SWEEP_WINDOW**2 * 1.5  # cycles per sample squared


def without_jammer(frames: Complex64Array) -> tuple[Complex64Array, IntArray]:
    """Frames cleaned of the kind of jammer that explains most power for what it takes away, and that kind's index."""
    cleaned = np.array([without_tones(frames), without_sweep(frames), without_pulses(frames)])
    left = power(cleaned).sum(axis=2) / (cleaned != 0).sum(axis=2).clip(1)
    # A sweep's notch takes some signal with it, and can follow a tone or a pulse too.
    kinds = (left * np.array([[1], [1.25], [1.05]])).argmin(axis=0)
    return cleaned[kinds, np.arange(len(frames))], kinds


def without_tones(frames: Complex64Array) -> Complex64Array:
    """Fit and subtract the strongest lines, as long as each stands far above its surroundings."""
    present, length = frames != 0, frames.shape[1]
    for _ in range(MOST_TONES):
        spectra = centred_spectrum(frames)
        line = strongest(spectra, -0.5, 0.5)
        around = ((line.frequency + 0.5) * 2 * length).astype(int)[:, None] + np.arange(-60, 61, 2)
        clear = line.height > 25 * np.median(np.take_along_axis(spectra, around % (2 * length), axis=1), axis=1)
        frames = frames - _fitted(frames, line.frequency, present) * clear[:, None]
    return frames


def strongest_tone(frames: Complex64Array) -> Complex64Array:
    """The one steady tone that fits each frame best."""
    return _fitted(frames, strongest(centred_spectrum(frames), -0.5, 0.5).frequency, frames != 0)


def _fitted(frames: Complex64Array, near: FloatArray, present: BoolArray) -> Complex64Array:
    frequency = _refined(frames, near, present)
    amplitude = cyclic_mean(frames, frequency, present.sum(axis=1).clip(1)).astype(np.complex64)
    return amplitude[:, None] * phasors(frequency, frames.shape[1]) * present


def _refined(frames: Complex64Array, frequency: FloatArray, present: BoolArray) -> FloatArray:
    """One Newton step on a tone's frequency."""
    ticks = np.arange(frames.shape[1], dtype=np.float32)
    ticks = (
        ticks - (ticks * present).sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True).clip(1)
    ) * present
    mean = cyclic_mean(frames, frequency, present.sum(axis=1).clip(1))
    slope = cyclic_mean(frames * ticks, frequency, np.vecdot(ticks, ticks) + 1)
    return frequency + (slope / (mean + 1e-20)).imag / (2 * np.pi)


def without_sweep(frames: Complex64Array) -> Complex64Array:
    """Straighten each short stretch by the sweep's rate, rising or falling, and subtract the tone that it becomes."""
    rows, length = frames.shape
    hop, ticks = SWEEP_WINDOW // 2, np.arange(SWEEP_WINDOW) - SWEEP_WINDOW / 2
    halves = np.pad(frames, ((0, 0), (hop, hop))).reshape(rows, -1, hop)
    stretches = np.concatenate([halves[:, :-1], halves[:, 1:]], axis=2)
    chirps = np.exp(1j * np.pi * SWEEP_RATES[:, None] * ticks**2).astype(np.complex64)
    probes = stretches[:, 1 :: max(1, length // 512), None]
    peaks = power(fft.fft(probes * chirps.conj())).max(axis=3)
    best = np.maximum(peaks, peaks[..., ::-1]).sum(axis=1).argmax(axis=1)

    both = np.stack([chirps[best], chirps[best].conj()], axis=1)[:, None]  # (rows, 1, 2, window)
    spectra = centred_spectrum((stretches[:, :, None] * both.conj()).reshape(-1, SWEEP_WINDOW))
    line = strongest(spectra, -0.5, 0.5)
    shapes = phasors(line.frequency, SWEEP_WINDOW).reshape(rows, -1, 2, SWEEP_WINDOW) * both
    stronger = line.height.reshape(rows, -1, 2).argmax(axis=2)
    shapes = np.take_along_axis(shapes, stronger[:, :, None, None], axis=2)[:, :, 0] * (stretches != 0)
    fits = shapes * (np.vecdot(shapes, stretches) / power(shapes).sum(axis=2).clip(1))[..., None]
    fits *= (np.cos(np.pi * ticks / SWEEP_WINDOW) ** 2).astype(np.float32)
    return frames - (fits[:, 1:, :hop] + fits[:, :-1, hop:]).reshape(rows, length)


def without_pulses(frames: Complex64Array) -> Complex64Array:
    """Blank wherever the power rises far above its usual level."""
    present = frames != 0
    level = uniform_filter1d(power(frames), 16, axis=1)
    ranks = (0.35 * present.sum(axis=1, keepdims=True)).astype(int) // 8
    usual = np.take_along_axis(np.sort(np.where(present, level, np.inf)[:, ::8], axis=1), ranks, axis=1)
    loud = maximum_filter1d(level > 2.3 * usual, 9, axis=1)
    return frames * np.logical_not(loud)
