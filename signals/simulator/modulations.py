"""Modulated signals with random payloads, of unit power. Frequencies are in cycles per sample."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Complex64Array
from ..cyclic.rows import fft
from .propagation import complex_noise

Generator = np.random.Generator
Modulator = Callable[[Generator, int, float], np.ndarray]  # from a length and samples per symbol
Pulse = Callable[[np.ndarray], np.ndarray]  # a frequency response, in units of the symbol rate

FINE = 16  # samples per symbol at which pulses are shaped


def _root_raised_cosine(roll_off: float) -> Pulse:
    return lambda f: np.cos(np.pi / 2 * ((np.abs(f) - (1 - roll_off) / 2) / roll_off).clip(0, 1))


def _rectangle(bandwidth: float = np.inf) -> Pulse:
    """Through a Gaussian filter of that bandwidth-time product."""
    return lambda f: (
        np.sinc(f) / np.sinc(f / FINE) * np.exp(-np.log(2) / 2 * (f / bandwidth) ** 2 - 1j * np.pi * f / FINE)
    )


def _symbol_count(length: int, sps: float) -> int:
    return fft.next_fast_len(int(length / sps) + 4)


def _shaped(symbols: np.ndarray, pulse: Pulse) -> Complex64Array:
    response = pulse(fft.fftfreq(FINE * len(symbols), 1 / FINE).astype(np.float32))
    return fft.ifft(np.tile(fft.fft(symbols.astype(np.complex64)), FINE) * response) * FINE


def _sampled(fine: np.ndarray, rng: Generator, length: int, sps: float) -> np.ndarray:
    return np.interp(FINE * (rng.random() + np.arange(length) / sps), np.arange(len(fine)), fine)


def _linear(
    points: np.ndarray, rng: Generator, length: int, sps: float, turn: float = 0, offset: bool = False
) -> np.ndarray:
    count = _symbol_count(length, sps)
    symbols = rng.choice(points, count) * np.exp(2j * np.pi * turn * np.arange(count))
    pulse = _rectangle(rng.uniform(0.8, 4)) if rng.random() < 0.12 else _root_raised_cosine(rng.uniform(0.2, 0.5))
    fine = _shaped(symbols, pulse)
    return _sampled(fine.real + 1j * np.roll(fine.imag, FINE // 2) if offset else fine, rng, length, sps)


def _chips(rng: Generator, count: int, coded: bool, timed: bool = False) -> np.ndarray:
    """Random bits; if `coded`, in a sensor's line code after a preamble. A `timed` code may use widths or gaps."""
    bits = (rng.random(count) < (rng.uniform(0.25, 0.75) if coded else 0.5)).astype(int)
    if not coded:
        return bits
    gap = int(rng.integers(2, 10))
    codes = [([0], [1]), ([0, 1], [1, 0]), ([1, 0, 0], [1, 1, 0]), ([1, 0, 0], [1, 1, 1, 0, 0])]
    code = [*codes, ([1] + [0] * gap, [1] + [0] * 2 * gap)][rng.integers(5 if timed else 2)]
    preamble = [1, 0] * int(rng.integers(0, 2 + min(24, count // 8)))
    return np.array(preamble + [chip for bit in bits.tolist() for chip in code[bit]])[:count]


def _frequency_keyed(
    rng: Generator, length: int, sps: float, index: float, bandwidth: float = np.inf, tones: int = 2, coded: float = 0
) -> np.ndarray:
    count = _symbol_count(length, sps)
    digits = _chips(rng, count, rng.random() < coded and sps > 12) if tones == 2 else rng.integers(0, tones, count)
    swing = _shaped(2.0 * digits - (tones - 1), _rectangle(bandwidth)).real.astype(float)
    return np.exp(1j * _sampled(np.pi * index / FINE * swing.cumsum(), rng, length, sps))


def _gaussian_keyed(rng: Generator, length: int, sps: float) -> np.ndarray:
    index = 0.5 if rng.random() < 0.6 else rng.uniform(0.28, 1)
    return _frequency_keyed(rng, length, sps, index, rng.uniform(0.28, 0.52), coded=0.2)


def _widely_keyed(rng: Generator, length: int, sps: float) -> np.ndarray:
    widest = float(np.clip(0.5 * sps, 1.6, 10))
    index = 1.2 * (widest / 1.2) ** rng.random()
    index = max(1.5, round(2 * index) / 2) if rng.random() < 0.3 else index
    bandwidth = np.inf if rng.random() < 0.6 else rng.uniform(0.8, 3)
    signal = _frequency_keyed(rng, length, sps, index, bandwidth, coded=0.7)
    if sps > 12 and rng.random() < 0.4:  # a synthesiser overshoots each step
        turns = np.unwrap(np.angle(signal))
        signal = signal * np.exp(1j * rng.uniform(0, 0.12) * sps * np.gradient(turns))
    return signal


def _on_off(rng: Generator, length: int, sps: float) -> np.ndarray:
    chips = _chips(rng, _symbol_count(length, sps), sps > 12 and rng.random() < 0.85, timed=True)
    sharp = sps > 12 or rng.random() < 0.65
    pulse = _rectangle(rng.uniform(0.6, 5)) if sharp else _root_raised_cosine(rng.uniform(0.2, 0.5))
    envelope = _sampled(_shaped(chips, pulse).real, rng, length, sps)
    if sps <= 12 or rng.random() < 0.3:
        return envelope + 0j
    # The oscillator restarts with each pulse, and settles towards its frequency.
    rises = np.diff(envelope > 0.1, prepend=False) & (envelope > 0.1)
    since = np.arange(length) - np.maximum.accumulate(np.arange(length) * rises)
    phases = rng.uniform(0, 2 * np.pi, rises.sum() + 1)[rises.cumsum()]
    return envelope * np.exp(1j * (phases + rng.normal(0, 1) * np.exp(-since / (sps * rng.uniform(0.1, 1)))))


def _amplitude_keyed(rng: Generator, length: int, sps: float) -> np.ndarray:
    """The carrier is never off."""
    count, lowest = _symbol_count(length, sps), rng.uniform(0.25, 0.6)
    digits = _chips(rng, count, sps > 12, timed=True)
    pulse = _rectangle(rng.uniform(0.6, 5)) if rng.random() < 0.65 else _root_raised_cosine(rng.uniform(0.2, 0.5))
    return _sampled(_shaped(lowest + (1 - lowest) * digits, pulse).real, rng, length, sps) + 0j


def _many_levels(rng: Generator, length: int, sps: float) -> np.ndarray:
    return _linear(np.arange(rng.choice([4, 4, 5, 6, 12, 16])) + rng.uniform(0, 0.5), rng, length, sps)


def _four_tones(rng: Generator, length: int, sps: float) -> np.ndarray:
    index = 0.25 * (4 * min(4, sps / 5)) ** rng.random()
    return _frequency_keyed(rng, length, sps, index, np.inf if rng.random() < 0.6 else rng.uniform(0.6, 2), tones=4)


def _many_tones(rng: Generator, length: int, sps: float) -> np.ndarray:
    tones = int(rng.choice([6, 7, 10, 16]))
    return _frequency_keyed(rng, length, sps, rng.uniform(1.5, 0.8 * min(sps, 16)) / tones, tones=tones)


def _band_noise(rng: Generator, length: int, low: float, high: float, soft: bool = False) -> Complex64Array:
    """Complex, of unit power, between two frequencies."""
    offsets = (fft.fftfreq(length) - (low + high) / 2) / max((high - low) / 2, 2 / length)
    noise = fft.ifft(complex_noise(rng, (length,)) / np.sqrt(1 + offsets ** (4 if soft else 40)))
    return noise / noise.std()


def _message(rng: Generator, length: int, bandwidth: float) -> np.ndarray:
    """Audio of unit power: noise, speech-like noise, or a few tones."""
    if (kind := rng.random()) < 0.3:
        tones = rng.random((3, int(rng.integers(1, 7)), 1))
        message = (
            (0.3 + tones[0]) * np.cos(2 * np.pi * (bandwidth * (0.1 + tones[1]) * np.arange(length) + tones[2]))
        ).sum(0)
    else:
        message = _band_noise(rng, length, -bandwidth, bandwidth, rng.random() < 0.5).real
        message = message * (np.abs(_band_noise(rng, length, -bandwidth / 20, bandwidth / 20)) if kind > 0.85 else 1)
    return message / (message.std() + 1e-9)


def _wide_fm(rng: Generator, length: int, sps: float) -> np.ndarray:
    deviation = rng.uniform(0.12, 0.5) / sps  # root mean square
    return np.exp(2j * np.pi * deviation * _message(rng, length, deviation * 0.2 * 10 ** rng.random()).cumsum())


def _double_sideband(rng: Generator, length: int, sps: float) -> np.ndarray:
    message = _message(rng, length, rng.uniform(0.1, 0.6) / sps)
    return (0j if rng.random() < 0.15 else 1 + 0j) + message * rng.uniform(0.15, 0.55)


def ofdm_layout(rng: Generator, length: int, sps: float) -> tuple[int, int, int]:
    """Carriers, and samples in a symbol and in its prefix. `sps` sets the bandwidth as for one carrier, or wider."""
    stretch = max(1.0, sps * rng.uniform(0.2, 0.8))
    fitting = [size for size in (16, 32, 64, 64, 64, 128, 256) if size == 16 or 6 * size * stretch < length]
    size = round((carriers := int(rng.choice(fitting))) * stretch)
    return carriers, size, size // int(rng.choice([4, 4, 8]))


def _ofdm(rng: Generator, length: int, sps: float) -> np.ndarray:
    carriers, size, prefix = ofdm_layout(rng, length, sps)
    used = np.arange(-int(carriers * rng.uniform(0.36, 0.42)), int(carriers * 0.4) + 1)
    grid = np.zeros((length // size + 2, size), complex)
    grid[:, used[used != 0]] = rng.choice(_square(int(rng.choice([2, 4]))), (len(grid), len(used) - 1))
    symbols = fft.ifft(grid)
    return np.hstack([symbols[:, -prefix:], symbols]).ravel()[rng.integers(size) :][:length]


def cellular_frame(rng: Generator, length: int, sps: float) -> np.ndarray:
    """Like LTE: a prefix of 7%, longer in every seventh symbol, and two Zadoff-Chu symbols in nine.

    The subcarriers are 1 / `cellular_size` apart, and the sampled band is `sps` times their FFT's.
    """
    size = cellular_size(length, sps)
    half = int(size / sps * rng.uniform(0.28, 0.3))
    used, count = np.r_[-half:0, 1 : half + 1], length // size + 2
    grid = np.zeros((count, size), np.complex64)
    grid[:, used] = rng.choice(_square(int(rng.choice([2, 2, 4]))), (count, len(used)))
    grid /= grid[:, used].std()
    for place in np.flatnonzero(np.isin(np.arange(count) % 9, (3, 5))):
        ticks, root = used + half, rng.integers(1, 2 * half + 1)
        grid[place, used] = np.exp(-1j * np.pi * root * ticks * (ticks + 1) / (2 * half + 1))
    prefixes = np.rint(np.where(np.arange(count) % 7, 144, 160) * size / 2048).astype(int)
    symbols = zip(fft.ifft(grid), prefixes, strict=True)
    return np.concatenate([part for symbol, prefix in symbols for part in (symbol[-prefix:], symbol)])[:length]


def cellular_size(length: int, sps: float) -> int:
    """Samples in the useful part of a symbol: the most at which a frame holds eight symbols."""
    return round(sps * max([32, *(size for size in (64, 128, 256, 512, 1024, 2048) if 8.5 * size * sps <= length)]))


def _single_sideband(rng: Generator, length: int, sps: float) -> np.ndarray:
    return fft.ifft(fft.fft(_message(rng, length, 0.8 / sps)) * (fft.fftfreq(length) > 0))


def lora(rng: Generator, length: int, sps: float, spreading_factor: int | None = None) -> np.ndarray:
    """Cyclically shifted sweeps, at `sps` samples a chip: eight plain ones, two marked, 2.25 reversed, then data.

    The spreading factor defaults to one of 5 to 12 at which there is room for three symbols.
    """
    chips = 2 ** (spreading_factor or int(rng.integers(5, np.clip(np.log2(length / (3 * sps)), 5, 12) // 1 + 1)))
    progress = np.arange(length) / (sps * chips) + (rng.uniform(0, 20) if rng.random() < 0.4 else 0)
    signs = np.where((progress >= 10) & (progress < 12.25), -1, 1) * rng.choice([1, 1, -1])
    progress -= 0.25 * (progress >= 12.25)
    shifts = np.r_[[0] * 8, 8, 16, 0, 0, rng.integers(0, chips, int(progress[-1]) + 1)] / chips
    sweeps = (progress + shifts[progress.astype(int)]) % 1 - 0.5
    return np.exp(2j * np.pi * (signs * sweeps).cumsum() / sps)


def _hopping(rng: Generator, length: int, sps: float) -> np.ndarray:
    hops = rng.uniform(-1, 1, length // 200 + 1)[np.arange(length) // 200] / sps
    return np.exp(2j * np.pi * hops.cumsum())


def _circle(count: int, radius: float = 1, turn: float = 0.5) -> np.ndarray:
    return radius * np.exp(2j * np.pi * (np.arange(count) + turn) / count)


def _levels(count: int) -> np.ndarray:
    return np.arange(1.0 - count, count, 2)


def _square(side: int) -> np.ndarray:
    return (_levels(side)[:, None] + 1j * _levels(side)).ravel()


def _made_up(rng: Generator, length: int, sps: float) -> np.ndarray:
    """A constellation of random points with a random symmetry, over a disc or a strip. Some turn with each symbol."""
    turn = rng.uniform(0.05, 0.2) * (rng.random() < 0.3)
    folds, count = int(rng.choice([2, 4, 4, 4, 6])), int(rng.integers(3, 12))
    points = np.sqrt(rng.permutation(count) + rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
    points = np.outer(points[: rng.integers(2, 4)] if turn else points, _circle(folds)).ravel()
    return _linear(points + (folds == 2) * rng.uniform(0, 0.6) * points.conj(), rng, length, sps, turn)


CLASSES: dict[str, Modulator] = {
    "bpsk": partial(_linear, _levels(2)),
    "qpsk": partial(_linear, _square(2)),
    "8psk": partial(_linear, _circle(8)),
    "oqpsk": partial(_linear, _square(2), offset=True),
    "msk": partial(_frequency_keyed, index=0.5, coded=0.2),
    "cpfsk": lambda rng, length, sps: _frequency_keyed(rng, length, sps, min(1, rng.uniform(0.65, 1.04)), coded=0.2),
    "gfsk": _gaussian_keyed,
    "pam4": partial(_linear, _levels(4)),
    "qam16": partial(_linear, _square(4)),
    "qam64": partial(_linear, _square(8)),
    "wbfm": _wide_fm,
    "am-dsb": _double_sideband,
    "ook": _on_off,
    "2fsk": _widely_keyed,
    "ofdm": _ofdm,
    "ask": _amplitude_keyed,
    "4fsk": _four_tones,
    "lora": lora,
    "carrier": lambda rng, length, sps: np.ones(length, complex),
}
# The shipped model learns these as `unknown`.
OTHERS: dict[str, Modulator] = {
    "noise": lambda rng, length, sps: complex_noise(rng, (length,)),
    "narrow noise": lambda rng, length, sps: _band_noise(rng, length, -0.6 / sps, 0.6 / sps, rng.random() < 0.5),
    "many tones": _many_tones,
    "16psk": partial(_linear, _circle(16)),
    "16apsk": partial(_linear, np.append(_circle(4), _circle(12, 2.7))),
    "many levels": _many_levels,
    "am-ssb": _single_sideband,
    "made-up": _made_up,
}
# No training sees these, so that they can show what becomes of a modulation that nobody thought of.
LEFT_OUT: dict[str, Modulator] = {
    "8fsk": lambda rng, length, sps: _frequency_keyed(rng, length, sps, rng.uniform(0.25, sps / 10), tones=8),
    "32apsk": partial(_linear, np.concatenate([_circle(4), _circle(12, 2.84), _circle(16, 5.27, 0)])),
    "qam32": partial(_linear, _square(6)[np.abs(_square(6)) < 7]),
    "qam8": partial(_linear, (_levels(4)[:, None] + 1j * _levels(2)).ravel()),
    "8ask": partial(_linear, np.arange(8.0)),
    "pi4-qpsk": partial(_linear, _square(2), turn=1 / 8),
    "hopping": _hopping,
}
MODULATORS = CLASSES | OTHERS | LEFT_OUT | {"lte": cellular_frame}


def modulated(name: str, rng: Generator, length: int, sps: float) -> np.ndarray:
    signal = MODULATORS[name](rng, length, sps)
    return signal / np.sqrt(np.vdot(signal, signal).real / length + 1e-20)
