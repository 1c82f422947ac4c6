"""The cyclic-frequency features that the modulation SVM sees. None depends on level, carrier or symbol rate."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, FloatArray, decibels
from .cumulants import cyclic_mean
from .cycles import Survey, survey
from .rows import Line, centred_spectrum, fft, interpolated, phasors, power, rolled, strongest
from .symbols import Constellation, constellation, sureness

Features = dict[str, FloatArray]


class Analysis(NamedTuple):
    features: Float32Array  # (rows, features)
    found: Survey
    symbols: Constellation
    tone: Line  # the strongest line of the spectrum itself, with its share of the signal's power


def analyse(frames: Complex64Array) -> Analysis:
    """Shape of `frames`: (rows, samples), as `framed` makes them."""
    found = survey(frames)
    signal = np.maximum(power(found.filtered).sum(axis=1) / found.count - found.filtered_noise, 0.01)
    symbols, (tone, of_tones) = constellation(found), _tones(found, signal)
    features = _spectrum(found) | _envelope(found, signal) | _lines(found, signal) | _frequency(found)
    # What was measured at the symbol rate means nothing without one.
    clocked = sureness(2 * found.clock.height)
    features |= of_tones | _repeats(found) | _disturbance(frames, found)
    features |= {name: values * clocked for name, values in symbols.features.items()}
    return Analysis(np.nan_to_num(np.array(list(features.values()), np.float32).T), found, symbols, tone)


def _spectrum(found: Survey) -> Features:
    band, length = found.band, found.spectrum.shape[1]
    edges = band.edges / band.width[:, None]
    folded = power(found.spectrum[:, : length // 2]) + power(found.spectrum[:, : length // 2 - 1 : -1])
    within = np.cumsum(folded - 2 * band.noise[:, None].astype(np.float32), axis=1)
    shares = interpolated(within, found.rate[:, None] * length * np.array([0.2, 0.35, 0.55, 0.75, 1.3]))
    shares = (shares[:, :-1] / np.maximum(shares[:, -1:], 1e-3)).clip(0, 1.02) * _rated(found)[:, None]
    return {
        "snr": np.sqrt(decibels((1 - band.noise) / (band.noise * band.width)).clip(0, 30)),
        "extent": np.log(band.width * found.count).clip(2, 7),
        "contrast": np.log(band.contrast.clip(6, 60)),
        "skirts": np.log((edges[:, -1] - edges[:, 0]).clip(1, 4.5)),
        "shoulders": (edges[:, 6] - edges[:, 2]).clip(0, 1),
        "middle": (edges[:, 5] - edges[:, 3]).clip(0, 1),
        "lean": np.abs(edges[:, 2] + edges[:, 6]).clip(0, 0.6),
        **{f"within_{index}": column for index, column in enumerate(shares.T)},
    }


def _rated(found: Survey) -> FloatArray:
    return sureness(2 * np.where(found.paired, np.minimum(found.lower.height, found.upper.height), found.clock.height))


def _envelope(found: Survey, signal: FloatArray) -> Features:
    strength, noise = power(found.filtered), found.filtered_noise
    m4, m6 = (np.vecdot(strength, other) / found.count for other in (strength, strength * strength))
    s4 = np.maximum(m4 - 4 * signal * noise - 2 * noise**2, 0.5 * signal**2)
    s6 = m6 - 9 * s4 * noise - 18 * signal * noise**2 - 6 * noise**3
    on = (s4 / signal)[:, None].astype(np.float32)
    return {
        "kurtosis": np.sqrt((1 - signal**2 / s4).clip(0, 0.8)),
        "two_levels": np.sqrt((s6 * signal / s4**2 - 1).clip(0, 0.7)),
        "off": np.sqrt(((strength < 0.08 * on) & found.present).sum(axis=1) / found.count).clip(0, 0.8),
    }


def _tones(found: Survey, signal: FloatArray) -> tuple[Line, Features]:
    spectra, width = centred_spectrum(found.filtered), found.band.width
    first = strongest(spectra, -1.2 * width, 1.2 * width)
    other = strongest(spectra, -first.frequency - 0.15 * width, -first.frequency + 0.15 * width)
    tone, mirror = (np.sqrt(line.height / signal).clip(0) / found.count for line in (first, other))
    clear = sureness(tone**2 * width * found.count)
    # An amplitude-modulated signal lies along its carrier, and a frequency-modulated one across it.
    still = found.filtered * phasors(-first.frequency, found.filtered.shape[1])
    carrier = still.sum(axis=1) / found.count
    along = (((still * still).sum(axis=1) / found.count - carrier**2) * np.exp(-2j * np.angle(carrier))).real
    return Line(first.frequency, tone**2), {
        "tone": (tone * clear).clip(0, 1),
        "mirror_tone": (mirror * clear).clip(0, 1),
        "tone_offset": (np.abs(first.frequency) / width).clip(0, 0.6) * clear,
        "along_tone": (along / np.maximum(signal - np.abs(carrier) ** 2, 0.01)).clip(-1, 1) * clear,
    }


def _lines(found: Survey, signal: FloatArray) -> Features:
    square, width = found.filtered * found.filtered, found.band.width
    doubled, lower, upper = (
        np.abs(cyclic_mean(square, line.frequency, found.count)) / signal * sureness(3 * line.height)
        for line in (found.doubled, found.lower, found.upper)
    )
    envelope = np.abs(cyclic_mean(power(found.filtered), found.rate, found.count)) / signal
    apart = found.upper.frequency - found.lower.frequency
    even = np.abs(found.upper.frequency + found.lower.frequency) < 0.4 * width
    pair = sureness(np.minimum(found.lower.height, found.upper.height)) * even
    return {
        "clock_sure": sureness(found.clock.height),
        "doubled_sure": sureness(found.doubled.height),
        "pair_sure": pair,
        "side_sure": sureness(np.maximum(found.lower.height, found.upper.height)),
        "doubled": doubled.clip(0, 1),
        "pair": ((lower + upper) / 2).clip(0, 0.6),
        "pair_apart": apart / width * np.sqrt(pair),
        "pair_in_rates": (apart / found.rate).clip(0, 3) * np.sqrt(pair),
        "envelope_clock": np.sqrt(envelope.clip(0, 0.2)) * _rated(found),
        "rate": (np.log(found.rate / width).clip(-1, 1) + 1.5) * _rated(found),
    }


def _frequency(found: Survey) -> Features:
    """The spread of the instantaneous frequency, and how far the phase moves in half a symbol and in a whole one."""
    filtered, width, length = found.filtered, found.band.width, found.filtered.shape[1]
    lag = np.rint(0.22 / width).astype(int).clip(1)
    conjugate = filtered.conj()
    steps = rolled(filtered, lag) * conjugate
    weights, turns = np.abs(steps), np.arctan2(np.abs(steps.imag), steps.real.copy())
    first, second = (np.vecdot(weights, values) / (weights.sum(axis=1) + 1e-9) for values in (turns, turns * turns))
    features = {
        "deviation": (first / (np.pi * lag * width)).clip(0, 1.2),
        "two_tones": (first / np.sqrt(second + 1e-9)).clip(0.5, 1),
    }
    spectrum, rated = fft.fft(filtered), _rated(found)
    for share in (0.5, 1):
        ramp = phasors(share / found.rate / length, length)
        ramp[:, length // 2 :] *= np.exp(-2j * np.pi * share / found.rate)[:, None].astype(np.complex64)
        ramp *= spectrum
        steps = fft.ifft(ramp, overwrite_x=True)
        steps *= conjugate
        sizes, along = np.abs(steps), steps.real.copy()
        total = sizes.sum(axis=1) + 1e-9
        # The second is the real part of the step's square, over its size.
        for name, values in ((f"step_{share}", along), (f"double_step_{share}", 2 * along**2 / (sizes + 1e-9) - sizes)):
            features[name] = values.sum(axis=1) / total * rated
            features[f"{name}_swing"] = np.abs(cyclic_mean(values, found.rate, total)) * rated
    return features


def _repeats(found: Survey) -> Features:
    """How well a frame repeats itself at its best lag, as OFDM's cyclic prefix makes it do."""
    length, width = found.spectrum.shape[1], found.band.width
    correlation = power(fft.rfft(power(fft.fft(found.filtered, 2 * length)))[:, : length // 2])
    correlation /= correlation[:, :1] + 1e-20
    repeat = strongest(correlation, 10 / width, found.count / 2, 0, length // 2)
    usual = correlation[:, length // 32 :].mean(axis=1) * length / found.count + 1e-9
    return {
        "repeat": np.sqrt(repeat.height).clip(0, 0.6),
        "repeat_sure": sureness(repeat.height / usual),
        "periodic": np.log((usual * width * found.count).clip(0.5, 20)),
    }


def _disturbance(frames: Complex64Array, found: Survey) -> Features:
    """Signs of a jammer: power that comes and goes over a signal, and a narrow ridge that moves through one."""
    blocks = frames.reshape(len(frames), -1, 32)
    strengths, steps = power(blocks).mean(axis=2), np.vecdot(blocks[..., :-1], blocks[..., 1:]) / 31
    used = found.present.reshape(blocks.shape).all(axis=2)
    mean = (strengths * used).sum(axis=1, keepdims=True) / used.sum(axis=1, keepdims=True).clip(1) + 1e-9
    quiet = used & (strengths < 0.8 * mean)
    colour = np.abs((steps * quiet).sum(axis=1)) / ((strengths * quiet).sum(axis=1) + 1e-9)
    swing = np.sqrt(((strengths / mean - 1) ** 2 * used).sum(axis=1) / used.sum(axis=1).clip(1))
    cells = power(fft.fft(frames.reshape(len(frames), -1, 128)))
    ridge = cells.max(axis=2).sum(axis=1) / (cells.sum(axis=(1, 2)) + 1e-9) / (1 - found.band.noise).clip(0.2)
    usual = (2 + np.log1p(found.band.width * 128)) / (3 + found.band.width * 200)
    return {
        "swing": swing.clip(0, 1.2),
        "quiet_colour": colour * (swing / 0.6).clip(0, 1),
        "ridge": np.log(ridge / usual + 1e-9).clip(-0.3, 1.3),
    }
