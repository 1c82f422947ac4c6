"""Learning what the training windows have in common, so that each can be aligned to it."""

import numpy as np

from ..models.network.alignment import EARLY_TAPS, Reference
from ..signals import ofdm
from ..signals.arrays import Complex64Array, FloatArray, power
from ..signals.profile import Profile

MOST_WINDOWS = 1500
MIN_DECIMATED = 1024
MIN_POWER_KEPT = 0.75
MATCHING_ROUNDS = 3
MIN_COHERENCE = 0.35
MAX_PHASE_ERROR = 1.2  # radians; well short of the pi at which a lag would pick the wrong turn


def learn_reference(windows: Complex64Array, profile: Profile, decimate: bool = True) -> Reference:
    windows, window = windows[:: -(-len(windows) // MOST_WINDOWS)], windows.shape[1]
    factor = _decimation(windows) if decimate else 1
    windows, lead = _decimated(windows, factor), profile.lead // factor
    unit = windows / np.sqrt(power(windows).mean(axis=1, keepdims=True))
    coherence = np.median(np.abs(_autocorrelation(unit)), axis=0)
    dispersive = is_dispersive(power(unit[:, lead:]), coherence)

    # Echoes tilt the spectrum, which biases short lags. The lag at which a preamble repeats is immune.
    lags, phases, carrier = _carriers(unit, 8 + int(coherence[8:].argmax()) if dispersive else 1)
    waveform = _mean_waveform(unit, carrier)
    matched = bool(not dispersive and power(waveform).mean() > MIN_COHERENCE)
    for _ in range(MATCHING_ROUNDS * matched):
        waveform = _mean_waveform(unit, _carriers(unit * waveform.conj(), 1)[2])
    if matched:
        # Matching cannot tell a carrier from a ramp in the waveform's phase, so the first estimate sets the zero.
        excess = np.median(_carriers(unit * waveform.conj(), 1)[2] - carrier)
        waveform = waveform * np.exp(2j * np.pi * excess * (np.arange(len(waveform)) - (len(waveform) + lead) / 2))
        lags, phases, _ = _carriers(unit * waveform.conj(), 1)
    if dispersive:
        waveform = _wifi_preamble(waveform, lead, lags[0])
    settings = (lead, lags, phases, dispersive, factor, window, profile.rate, profile.channel, matched)
    return Reference(waveform.astype(np.complex64), *settings)


def is_dispersive(strengths: np.ndarray, coherence: FloatArray) -> bool:
    """Noise-like, wide, and with a preamble that repeats, as OFDM is."""
    kurtosis = np.median((strengths**2).mean(axis=1) / strengths.mean(axis=1) ** 2)
    wide = coherence[1] < 0.7 or coherence[1:12].min() < 0.12  # strong echoes can narrow the spectrum
    return bool(kurtosis > 1.2 and wide and coherence[8:].max() > 0.5)


def _autocorrelation(rows: np.ndarray) -> np.ndarray:
    """Up to half their length, and 1 at no lag."""
    length = rows.shape[1]
    correlation = np.fft.ifft(power(np.fft.fft(rows, 2 * length)))[:, : length // 2 + 1]
    return correlation / correlation[:, :1].real


def _carriers(rows: np.ndarray, lag: int) -> tuple[list[int], list[float], FloatArray]:
    """Rising lags from `lag` on, the phase that the modulation gives each, and the carriers that they measure."""
    correlation = _autocorrelation(rows)
    coherence = np.median(np.abs(correlation), axis=0)
    lags, phases = [lag], [0.0]
    carrier = np.angle(correlation[:, lag]) / (2 * np.pi * lag)
    while candidates := [k for k in range(2 * lag, min(8 * lag + 1, len(coherence))) if coherence[k] > MIN_COHERENCE]:
        for lag in sorted(candidates, key=lambda k: -k * coherence[k] ** 2):
            turned = correlation[:, lag] * np.exp(-2j * np.pi * carrier * lag)
            phase = float(np.angle(turned.sum()))
            errors = np.angle(turned * np.exp(-1j * phase))
            if np.quantile(np.abs(errors), 0.99) <= MAX_PHASE_ERROR:
                lags, phases = [*lags, lag], [*phases, phase]
                carrier = carrier + errors / (2 * np.pi * lag)
                break
        else:
            break
    return lags, phases, carrier


def _mean_waveform(unit: Complex64Array, carrier: FloatArray) -> Complex64Array:
    still = unit * np.exp(-2j * np.pi * carrier[:, None] * np.arange(unit.shape[1]))
    waveform = still[0]
    for _ in range(5):
        waveform = (still * np.exp(-1j * np.angle(still @ waveform.conj()))[:, None]).mean(axis=0)
    # Make it mostly real, so that the imaginary part of an aligned carrier reads as phase.
    return waveform * np.exp(-1j * np.angle(waveform.sum()))


def _decimated(windows: Complex64Array, factor: int) -> Complex64Array:
    return windows[:, : windows.shape[1] // factor * factor].reshape(len(windows), -1, factor).mean(axis=2)


def _decimation(windows: Complex64Array) -> int:
    """Long windows of a narrow signal near the centre are averaged down, as far as keeps most of every one's power."""
    factor, strengths = 1, power(windows).mean(axis=1)
    while windows.shape[1] >= 2 * factor * MIN_DECIMATED:
        if np.quantile(power(_decimated(windows, 2 * factor)).mean(axis=1) / strengths, 0.02) < MIN_POWER_KEPT:
            break
        factor *= 2
    return factor


def _wifi_preamble(mean: np.ndarray, lead: int, period: int) -> np.ndarray:
    """The standard's own preamble if that is what `mean` holds, since `mean` has the training day's echoes in it.

    Either comes EARLY_TAPS early, so that the equaliser needs only delays, which are known to the window's end.
    """
    shifts = lead + np.arange(-32, 33)
    copies = ofdm.preamble((np.arange(len(mean)) - shifts[:, None]) * ofdm.SHORT_PERIOD_S / period)
    best = int(np.clip(np.abs(copies.conj() @ mean).argmax(), 7, len(shifts) - 9))
    nearby = copies[best - 7 : best + 9].T
    unexplained = mean - nearby @ np.linalg.lstsq(nearby, mean, rcond=1e-3)[0]
    standard = power(unexplained).sum() < 0.05 * power(mean).sum()
    return copies[best - EARLY_TAPS] if standard else np.pad(mean[EARLY_TAPS:], (0, EARLY_TAPS), mode="edge")
