"""Whole packets as cheap transmitters send them: lead-ins, preambles, line codes, repeats, and restless oscillators.

Each function draws its own length and rate. The power is about 1 while the transmitter is on.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from ..ofdm import PREAMBLE_S, preamble
from .modulations import Generator, cellular_frame, modulated

LONGEST = 50_000  # samples
PAUSE = -1  # a level: the transmitter is off between repeats


class Packet(NamedTuple):
    samples: np.ndarray
    width: float  # roughly, in cycles per sample


def _between(rng: Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return low * (high / low) ** rng.random()


def _payload(rng: Generator, count: int) -> np.ndarray:
    bits = rng.random(count) < rng.uniform(0.25, 0.6)
    if rng.random() < 0.3:  # empty fields
        bits[(first := rng.integers(count)) : first + rng.integers(count // 2)] = 0
    return bits.astype(int)


def runs_of(coding: str, rng: Generator, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levels of 0 and 1, and how many units each lasts."""
    if coding in ("nrz", "manchester"):
        levels = np.stack([bits, 1 - bits], axis=1).ravel() if coding == "manchester" else bits
        return levels, np.ones(len(levels))
    long = rng.uniform(1.7, 3.3)
    if coding == "ppm":
        pulses, gaps = np.ones(len(bits)), _between(rng, 1, 8) * np.where(bits, long, 1)
    else:
        pulses = np.where(bits, long, 1)
        gaps = long + 1 - pulses if rng.random() < 0.6 else np.full(len(bits), rng.uniform(0.8, 3))
    return np.tile([1, 0], len(bits)), np.stack([pulses, gaps], axis=1).ravel()


def _levels(rng: Generator, unit: float, codings: tuple[str, ...], pauses: float) -> np.ndarray:
    """The level at each sample. `unit` is the shortest run, and `pauses` the chance that repeats lie apart."""
    count = int(_between(rng, 14, max(30, min(600, LONGEST / unit / 2))))
    parts = [runs_of(str(rng.choice(codings)), rng, _payload(rng, count))]
    if rng.random() < 0.5:  # a sync pulse
        parts.insert(0, (np.array([1, 0]), rng.uniform(1, 6, 2).round()))
    if rng.random() < 0.7:
        cycles = int(_between(rng, 2, 2 * count if rng.random() < 0.15 else 32))
        parts.insert(0, (np.tile([1, 0], cycles), np.full(2 * cycles, rng.choice([1, 1, 1, 2]))))
    if rng.random() < 0.3:
        pause = (np.array([PAUSE if rng.random() < pauses else 0]), np.array([_between(rng, 3, 40)]))
        parts = ([*parts, pause] * int(rng.integers(2, 6)))[:-1]
    levels, lengths = (np.concatenate(column) for column in zip(*parts, strict=True))
    if rng.random() < 0.35:  # a lead-in
        levels, lengths = (
            np.r_[1, levels],
            np.r_[min(lengths.sum(), LONGEST / unit / 2) * _between(rng, 0.03, 1.5), lengths],
        )
    edges = unit * (lengths.cumsum() + rng.normal(0, 0.06 * rng.random() ** 2, len(lengths)))
    edges += unit * rng.uniform(-0.2, 0.2) * rng.random() * (levels == 1)  # slower to turn on than off, or the reverse
    return np.repeat(levels, np.diff(np.rint(edges.clip(0, LONGEST)), prepend=0).clip(0).astype(int))


def _settling(values: np.ndarray, samples: float) -> np.ndarray:
    """Through a first-order low-pass with this time constant."""
    pole = np.exp(-1 / max(samples, 0.01))
    return np.asarray(lfilter([1 - pole], [1, -pole], values - values[0])) + values[0]


def _oscillator(rng: Generator, frequency: np.ndarray, amplitude: np.ndarray | float, unit: float) -> np.ndarray:
    """With drift, phase noise and droop, on the scale of a `unit` of samples."""
    count, rough = len(frequency), rng.random() ** 2
    progress = np.arange(count, dtype=np.float32) / count
    drift = rng.normal(0, 0.12 * rough / unit) * np.exp(-progress / _between(rng, 0.02, 2))
    knots = np.linspace(0, 1, int(4 * count / unit) + 2)
    wander = np.interp(progress, knots, rng.normal(0, 0.02 * rough, len(knots)).cumsum())
    turns = (((frequency + drift).cumsum() + wander) % 1 * 2 * np.pi).astype(np.float32)
    fading = 1 + 0.25 * rng.random() ** 3 * np.cos(rng.uniform(0, 6) * progress + rng.uniform(0, 6))
    return (amplitude * fading).astype(np.float32) * (np.cos(turns) + 1j * np.sin(turns))


def _pulses(rng: Generator, floor: tuple[float, float]) -> Packet:
    """`floor` is the range of the amplitude between pulses."""
    unit = _between(rng, 6, 600)
    on = _levels(rng, unit, ("nrz", "manchester", "pwm", "ppm"), 0)
    on = on[on.argmax() : len(on) - on[::-1].argmax()].astype(float)
    lowest = rng.uniform(*floor) * (floor[0] > 0 or rng.random() < 0.25)
    envelope = _settling(on, unit * _between(rng, 0.005, 0.2))
    envelope *= 1 + rng.uniform(-0.3, 0.4) * rng.random() * (envelope - _settling(on, unit * _between(rng, 0.2, 3)))
    # A resonator starts anew with each pulse, off its frequency, and is pulled as the supply sags.
    free = not lowest and rng.random() < 0.6
    pull = rng.choice([-1, 1]) * min(_between(rng, 0.05, 10) / unit, 0.15) * (1 if free else 0.01)
    frequency = pull * (1 - _settling(on, unit * _between(rng, 0.05, 3)))
    frequency += free * (np.diff(on, prepend=1) > 0) * rng.random(len(on))
    return Packet(_oscillator(rng, frequency, lowest + (1 - lowest) * envelope, unit), 2 / unit + abs(pull))


def _tones(rng: Generator, indices: tuple[float, float], gaussian: float = 0, tones: int = 2) -> Packet:
    """`gaussian` is the chance of a Gaussian filter."""
    index = _between(rng, *indices)
    unit = max(_between(rng, 3, 600 if index > 1 else 120), (index * (tones - 1) + 1) / rng.uniform(0.3, 0.7))
    if tones == 2:
        levels = _levels(
            rng, unit, ("nrz", "nrz", "nrz", "manchester", "manchester", *("pwm", "ppm")[: int(index)]), 0.6
        )
    else:
        digits = np.r_[[0, tones - 1] * int(rng.integers(12)), rng.integers(0, tones, int(_between(rng, 80, 600)))]
        levels = digits[(np.arange(min(int(len(digits) * unit), LONGEST)) / unit).astype(int)]
    swing, on = rng.choice([-1, 1]) * (levels.clip(0) - (tones - 1) / 2), levels != PAUSE
    if rng.random() < gaussian:
        spread = 0.1325 / rng.uniform(0.3, 0.55 if index <= 1 else 1) * unit
        taps = np.exp(-0.5 * (np.arange(-int(3 * spread) - 1, int(3 * spread) + 2) / spread) ** 2)
        swing = np.convolve(swing, taps / taps.sum(), "same") if unit < 20 else _blurred(swing, spread)
    elif index > 1:  # a synthesiser lags, or overshoots
        swing += rng.uniform(-1, 1.2) * (swing - _settling(swing, unit * _between(rng, 0.02, 0.25)))
    frequency, amplitude = swing * index / unit, on * 1.0
    if index > 1:
        amplitude *= 1 + rng.uniform(-0.7, 0.7) * rng.random() ** 2 * swing.clip(
            -0.5, 0.5
        )  # a tone on a filter's slope
        frequency += (rng.random() < 0.1) * (np.diff(levels, prepend=0) != 0) * rng.random(len(on))  # two oscillators
    if rng.random() < 0.3:  # the amplifier ramps up, on the bare carrier
        head = int(min(unit * _between(rng, 0.5, 30), len(on) / 2))
        frequency = np.r_[np.zeros(head), frequency]
        amplitude = np.r_[np.linspace(0.1, _between(rng, 1, 10), head).clip(0, 1), amplitude]
    return Packet(
        _oscillator(rng, frequency, amplitude, unit / max(1, index / 2) ** 0.5), (index * (tones - 1) + 1) / unit
    )


def _many_tones(rng: Generator) -> Packet:
    """As slow as the modes that radio amateurs use."""
    tones, unit = int(rng.choice([6, 12, 16, 32, 64])), _between(rng, 30, 400)
    width = _between(rng, min(tones / unit, 0.3) / 2, 0.6)
    steps = rng.integers(0, tones, int(_between(rng, 12, 120))) / tones - 0.5
    return Packet(_oscillator(rng, np.repeat(steps * width, int(unit)), 1.0, unit), width)


def _blurred(values: np.ndarray, spread: float) -> np.ndarray:
    """Three boxes make nearly a Gaussian of that standard deviation."""
    for _ in range(3):
        values = uniform_filter1d(values, round(2 * spread), mode="nearest")
    return values


def _carrier(rng: Generator) -> Packet:
    count = int(_between(rng, 100, 30_000))
    pull = (
        rng.normal(0, 30 / count) * rng.random() ** 3 * np.exp(-np.arange(count) / (count * _between(rng, 0.03, 0.5)))
    )
    return Packet(
        _oscillator(rng, pull, 1.0, count / _between(rng, 1, 20)) if rng.random() < 0.75 else np.ones(count), 0.01
    )


def _unshaped(rng: Generator) -> Packet:
    unit = _between(rng, 6, 200)
    symbols = 2.0 * _levels(rng, unit, ("nrz", "nrz", "manchester"), 0) - 1
    steady = _oscillator(rng, np.zeros(len(symbols)), 1.0, 30 * unit)
    return Packet(steady * _settling(symbols, unit * _between(rng, 0.003, 0.1)), 3 / unit)


def _lora(rng: Generator) -> Packet:
    sps = 1 if rng.random() < 0.25 else _between(rng, 1, 8)  # it may be as wide as the band
    return Packet(modulated("lora", rng, int(min(sps * _between(rng, 1500, 60_000), 100_000)), sps), 1 / sps)


def _wifi(rng: Generator) -> np.ndarray:
    """One packet or several close together, at 20 MS/s: the training fields, then symbols with four pilots."""
    head, parts = preamble(np.arange(round(PREAMBLE_S * 20e6))[None] / 20e6)[0], []
    for _ in range(rng.choice([1, 1, 2, 4])):
        count, side, edge = int(_between(rng, 3, 60)), int(rng.choice([2, 4, 8])), int(rng.choice([26, 28]))
        grid = (rng.integers(0, side, (count, 128)) - (side - 1) / 2).view(complex) / ((side**2 - 1) / 6) ** 0.5
        grid[:, [7, 21, -7, -21]] = rng.choice([-1, 1], (count, 1)) * [1, -1, 1, 1]
        grid[:, 0] = grid[:, edge + 1 : -edge] = 0
        symbols, prefix = np.fft.ifft(grid) * 64 / (2 * edge) ** 0.5, int(rng.choice([16, 16, 16, 8]))
        packet = np.r_[head, np.hstack([symbols[:, -prefix:], symbols]).ravel()]
        parts += [np.zeros(rng.integers(10, 100)), packet * rng.uniform(0.7, 1.3)]
    return np.concatenate(parts[1:])


def _multicarrier(rng: Generator) -> Packet:
    """Through a few echoes, and often filling the band."""
    stretch = 1 if rng.random() < 0.5 else _between(rng, 1, 3)
    if rng.random() < 0.5:
        signal, width = _wifi(rng), 0.85
        padded = np.zeros(round(len(signal) * stretch), complex)
        padded[np.rint(np.fft.fftfreq(len(signal)) * len(signal)).astype(int)] = np.fft.fft(signal)
        signal = np.fft.ifft(padded)
    else:
        signal, width = cellular_frame(rng, int(stretch * _between(rng, 1200, 25_000)), stretch), 0.6
    echoes = np.r_[1, rng.normal(0, 0.3 * rng.random(), 6).view(complex)]
    signal = np.convolve(signal, echoes)[: len(signal)]
    return Packet(signal / signal.std(), width / stretch)


PACKETS: dict[str, Callable[[Generator], Packet]] = {
    "ook": partial(_pulses, floor=(0, 0.12)),
    "ask": partial(_pulses, floor=(0.28, 0.75)),
    "2fsk": partial(_tones, indices=(1.2, 60), gaussian=0.2),
    "cpfsk": partial(_tones, indices=(0.65, 1)),
    "msk": partial(_tones, indices=(0.5, 0.5)),
    "gfsk": partial(_tones, indices=(0.35, 1), gaussian=1),
    "4fsk": partial(_tones, indices=(0.3, 8), tones=4),
    "bpsk": _unshaped,
    "carrier": _carrier,
    "lora": _lora,
    "ofdm": _multicarrier,
    "many tones": _many_tones,
}
