"""Real captures laid into a wide band, with known truth.

    scene = Scene(2.4e6, seconds=1.5)
    scene.lay(transmissions(data / "ism")[0], at_s=0.1, offset_hz=600e3, snr_db=12)
    scene.add(fm(scene), offset_hz=-300e3, snr_db=30)
    found, extra = scene.match(bursts)

SNR is the power while the transmitter is on, over the noise in 250 kHz.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import fft, ndimage, signal

from emitterwatch.signals.formats.samples import sample_format

RATE = 250e3  # of every capture
PAUSE_S = 0.015
MARGIN = 2500  # samples of a capture that are kept beside a transmission
GRAIN = 1250  # lengths are multiples of this, and so are whole at any rate that is a multiple of 200 Hz


@dataclass(frozen=True)
class Transmission:
    """One transmission of a capture, labelled from its spectrogram by code that shares nothing with the detector."""

    path: Path
    samples: np.ndarray  # with MARGIN before it, and at least that after
    length: int
    carrier_hz: float
    power: float  # while on, without the noise
    noise: float
    start: int = 0  # in its capture

    @property
    def snr_db(self):
        return 10 * np.log10(self.power / self.noise)

    @property
    def seconds(self):
        return self.length / RATE


@dataclass(frozen=True)
class Truth:
    start: int
    stop: int
    carrier_hz: float  # from the scene's centre
    snr_db: float  # as laid, which is never more than the capture had
    source: Transmission


def transmissions(folder):
    """Those of every cu8 capture under a folder, or of one capture."""
    paths = sorted(folder.rglob("*.cu8")) if folder.is_dir() else [folder]
    return [found for path in paths for found in _label(path)]


@cache
def _label(path):
    """What is within 10 dB of the capture's strongest cells, joined across pauses, and lasts from 4 ms to 1.5 s."""
    samples = sample_format("cu8").decode(path.read_bytes())
    samples = samples - samples[:10_000].mean()
    frames = np.lib.stride_tricks.sliding_window_view(samples, 64)[::16]
    cells = np.abs(fft.fft(frames * signal.get_window("hann", 64).astype(np.float32))) ** 2
    peaks = cells.max(axis=1)
    lit = np.flatnonzero(peaks > np.quantile(peaks, 0.99) / 10)
    noise = float(np.mean(np.abs(samples[:10_000]) ** 2))
    found = []
    for group in np.split(lit, np.flatnonzero(np.diff(lit) * 16 > PAUSE_S * RATE) + 1):
        start, stop = group[0] * 16 + 32, group[-1] * 16 + 32
        if not 0.004 < (stop - start) / RATE < 1.5 or start < 10_000 or stop + MARGIN + GRAIN > len(samples):
            continue
        envelope = ndimage.uniform_filter1d(np.abs(samples[start:stop]) ** 2, 8)
        power = float(np.median(envelope[envelope > (np.quantile(envelope, 0.98) + noise) / 2])) - noise
        spectrum = cells[group].mean(axis=0)
        top = int(spectrum.argmax())
        spectrum = np.roll(spectrum, 32 - top)
        strong = np.flatnonzero(spectrum[4:-4] > spectrum.max() / 6) + 4
        carrier_hz = ((top + (strong[0] + strong[-1]) / 2) % 64 - 32) * RATE / 64
        count = -(-(stop - start + 2 * MARGIN) // GRAIN) * GRAIN
        if power > noise:
            kept = samples[start - MARGIN :][:count]
            found.append(Transmission(path, kept, stop - start, carrier_hz, power, noise, start))
    return found


class Scene:
    """White noise, to which signals are added."""

    def __init__(self, rate_hz, seconds, seed=0, level=0.01):
        """`level` is the noise's RMS amplitude over the whole band."""
        self.rate_hz, self.rng, self.truth = rate_hz, np.random.default_rng(seed), []
        self.noise = level**2 * RATE / rate_hz  # in 250 kHz
        count = round(rate_hz * seconds)
        self._floor = self.rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(level / 2**0.5)
        self._signals = np.zeros(count, np.complex64)

    def __len__(self):
        return len(self._floor)

    @property
    def samples(self):
        return self._floor + self._signals

    def lay(self, source, at_s, offset_hz, snr_db):
        """Turn `source` on at `at_s`, with its capture's centre at `offset_hz`.

        The capture's own noise takes the place of as much of the floor, so it can be no cleaner than it was.
        """
        snr_db = min(snr_db, source.snr_db)
        gain = self.noise * 10 ** (snr_db / 10) / source.power
        stretch, narrow = self.rate_hz / RATE, len(source.samples)
        start, count = round(at_s * self.rate_hz), round(narrow * stretch)
        span = slice(start - round(MARGIN * stretch), start - round(MARGIN * stretch) + count)
        assert span.start >= 0 and span.stop <= len(self), "it does not fit in the scene"
        shift = round(offset_hz / RATE * narrow)
        bins = (np.rint(fft.fftfreq(narrow) * narrow).astype(int) + shift) % count
        floor, laid = fft.fft(self._floor[span]), np.zeros(count, np.complex64)
        floor[bins] *= max(1 - gain * source.noise / self.noise, 0) ** 0.5
        laid[bins] = fft.fft(source.samples) * gain**0.5 * count / narrow
        self._floor[span] = fft.ifft(floor)
        self._signals[span] += fft.ifft(laid)
        carrier_hz = shift * RATE / narrow + source.carrier_hz
        self.truth.append(Truth(start, start + round(source.length * stretch), carrier_hz, snr_db, source))
        return self.truth[-1]

    def add(self, waveform, offset_hz, snr_db, at_s=0.0):
        """Add a noiseless waveform at the scene's rate, whose power is 1 while it is on. It is not part of `truth`."""
        start = round(at_s * self.rate_hz)
        turns = (offset_hz / self.rate_hz * np.arange(len(waveform)) % 1).astype(np.float32)
        amplitude = np.float32((self.noise * 10 ** (snr_db / 10)) ** 0.5)
        self._signals[start : start + len(waveform)] += amplitude * waveform * np.exp(2j * np.pi * turns)

    def match(self, bursts):
        """The burst of each transmission in `truth`, or None; and the bursts left over.

        A burst matches if its carrier is within 60 kHz, and the two share half of the time that either covers.
        """
        left, found = list(bursts), []
        for truth in self.truth:
            near = [burst for burst in left if abs(offset_hz(burst) - truth.carrier_hz) < 60e3]
            best = max(near, key=lambda burst: _shared(burst, truth), default=None)
            found.append(best if best and _shared(best, truth) >= 0.5 else None)
            left = [burst for burst in left if burst is not found[-1]]
        return found, left


def offset_hz(burst):
    """A burst's carrier, from the centre of the stream that it was found in."""
    return burst.shift_hz + burst.carrier * burst.band.rate_hz


def _shared(burst, truth):
    starts, stops = (burst.start, truth.start), (burst.start + burst.length, truth.stop)
    return (min(stops) - max(starts)) / (max(stops) - min(starts))


def fm(scene, deviation_hz=50e3):
    """Noise-like audio up to 10 kHz, which reaches `deviation_hz` at three standard deviations."""
    knots = scene.rng.standard_normal(int(len(scene) / scene.rate_hz * 20e3) + 2)
    audio = np.interp(np.arange(len(scene)) * 20e3 / scene.rate_hz, np.arange(len(knots)), knots)
    turns = np.cumsum(audio * deviation_hz / 2.5 / scene.rate_hz) % 1
    return np.exp(2j * np.pi * turns.astype(np.float32))


def qpsk(scene, baud=100e3, seconds=None):
    """Random symbols through a low-pass filter."""
    count, step = round(seconds * scene.rate_hz) if seconds else len(scene), round(scene.rate_hz / baud)
    symbols = np.exp(0.5j * np.pi * scene.rng.integers(0, 4, count // step + 1)).astype(np.complex64)
    shaped = signal.resample_poly(symbols, step, 1, window=signal.firwin(8 * step + 1, 1.1 / step))[:count]
    return (shaped / np.mean(np.abs(shaped) ** 2) ** 0.5).astype(np.complex64)


def fsk(scene, seconds, baud=20e3, deviation_hz=30e3):
    count = round(seconds * scene.rate_hz)
    bits = scene.rng.choice([-1, 1], int(seconds * baud) + 1)[(np.arange(count) * baud / scene.rate_hz).astype(int)]
    return np.exp(2j * np.pi * np.cumsum(bits * deviation_hz / scene.rate_hz)).astype(np.complex64)


def busy(sources, rate_hz, seconds, channels_hz, snr_db=(3, 21), seed=0):
    """A scene in which each channel carries one transmission after another, 40 to 80 ms apart."""
    scene = Scene(rate_hz, seconds, seed)
    for channel_hz in channels_hz:
        at_s = scene.rng.uniform(0.04, 0.08)
        while fitting := [source for source in sources if at_s + source.seconds + 0.02 < seconds]:
            source = fitting[scene.rng.integers(len(fitting))]
            scene.lay(source, at_s, channel_hz, scene.rng.uniform(*snr_db))
            at_s += source.seconds + scene.rng.uniform(0.04, 0.08)
    return scene
