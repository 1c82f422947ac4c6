"""What is in a box, measured on its baseband: edges, carrier, bandwidth and power."""

from cmath import exp, phase, pi
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, Complex64Array, Float32Array, IntArray, power
from .baseband import down_convert
from .burst import rising_edges
from .channel import Channel, kurtosis
from .compiled import compiled
from .occupancy import occupied_band
from .segmentation import PAUSE_S
from .spectrogram import FRAME_S, spectra_of, taper

PACKET_SYMBOLS = 32  # duration times bandwidth: more than this is a packet, and less a pulse
LONGEST_PULSE_S = 0.008
SAMPLED_FRAMES = 48  # the most that a spectrum is taken from


class Transmission(NamedTuple):
    start: int  # samples of the baseband
    stop: int
    carrier: float  # cycles per sample
    width: float
    filled: float  # (sum p)^2 / sum p^2 of its spectrum: the width that is used, without what lies between tones
    power: float  # while on, without the noise
    duty: float
    overlapped: bool


def transmissions(samples: Complex64Array, channel: Channel, first: int, stop: int) -> list[Transmission]:
    """One for a pulse train, or one for each packet. The box spans samples `first` to `stop`."""
    keying = _Keying(samples, channel, first, stop)
    if not len(keying.on):
        return []
    whole = keying.measure(int(keying.on[0]), int(keying.on[-1]) + 1, keying.level)
    return keying.parts(whole) or [whole]


class _Keying:
    """When a channel is on. Positions count the samples of the narrowed channel."""

    def __init__(self, samples: Complex64Array, channel: Channel, first: int, stop: int) -> None:
        self._samples, self._channel, self._divisor = samples, channel, channel.divisor
        self._filtered, self._noise = channel.narrowed(samples), channel.noise_inside
        self._strengths, noise = power(self._filtered), self._noise
        inside = slice(first // self._divisor, -(-stop // self._divisor))
        self._half, self._envelope = 2, _moving_mean(self._strengths, 2)
        self.level = self._on_level(self._envelope[inside])
        # Average for long enough that noise seldom crosses the threshold, and a signal seldom falls under it.
        longest = 4 * FRAME_S * channel.rate_hz / self._divisor
        if (half := int(min(2 + 40 * noise / max(self.level - 2 * noise, noise / 4), longest))) > 2:
            self._half, self._envelope = half, _moving_mean(self._strengths, half)
            self.level = self._on_level(self._envelope[inside])
        clear = min(noise * (1 + 7 / (self._half + 0.5) ** 0.5), (self.level + noise) / 2)
        self.on = np.flatnonzero(self._envelope[inside] > max(noise + (self.level - noise) / 8, clear)) + inside.start

    def _on_level(self, envelope: Float32Array) -> float:
        """The median of the envelope's upper part."""
        sample = np.sort(envelope[:: len(envelope) // 1024 + 1])
        level = float(sample[-1 - len(sample) // 50]) if len(sample) else 0.0
        for _ in range(2 * bool(level)):
            under = int(sample.searchsorted(np.float32(self._noise + (level - self._noise) / 3)))
            level = float(sample[min((under + len(sample)) // 2, len(sample) - 1)])
        return level

    def measure(self, head: int, tail: int, level: float) -> Transmission:
        lit = self.on[self.on.searchsorted(head) : self.on.searchsorted(tail)]
        carrier, width, filled = self._spectrum(lit)
        if width < 6 / self._channel.frame:
            carrier = self._refined(head, tail, carrier)
        start, stop = self._edge(head, level, 1), self._edge(tail, level, -1)
        if self._half > 4:
            # For an excess e that is keyed on and off in independent noise, E[e(t) e(t + 2)] / E[e] is its level.
            excess = (self._strengths[head:tail] - np.float32(self._noise)) / np.float32(level)
            strength = level * float(excess[2:] @ excess[:-2]) / max(float(excess.sum()), 1)
        else:
            strength = self._on_level(self._strengths[lit[:: len(lit) // 1024 + 1]]) - self._noise
        duty = len(lit) / (tail - head)
        overlapped = duty > 0.8 and _is_overlapped(self._strengths[head:tail])
        carrier = (self._channel.centre + carrier + 0.5) % 1 - 0.5
        return Transmission(start, max(stop, start + 1), carrier, width, filled, strength, duty, overlapped)

    def parts(self, whole: Transmission) -> list[Transmission]:
        """The separate packets or trains in it, or nothing if it is all one."""
        if whole.duty == 1 or self.level < 4 * self._noise:
            return []
        (breaks,) = (self.on[1:] - self.on[:-1] > 1).nonzero()
        heads = np.concatenate([self.on[:1], self.on[breaks + 1]])
        tails = np.concatenate([self.on[breaks], self.on[-1:]]) + 1
        lengths, gaps = np.sort(tails - heads), (heads[1:] - tails[:-1]) * self._divisor
        typical = lengths[lengths.cumsum().searchsorted(len(self.on) / 2)] * self._divisor
        shortest, rate_hz = PACKET_SYMBOLS / whole.filled, self._channel.rate_hz
        long = typical > min(shortest, LONGEST_PULSE_S * rate_hz)
        if long and (self.level > 16 * self._noise or kurtosis(self._strengths[self.on]) < 1.5):
            parted = (gaps > shortest / 4) & self._is_quiet(heads, tails)
            brief = (tails[np.append(parted, True)] - heads[np.append(True, parted)]) * self._divisor <= shortest
            parted[parted] = ~(brief[:-1] & brief[1:])  # pulses beside a long carrier are still a train
        else:
            parted, shortest = (gaps > (PAUSE_S + FRAME_S) * rate_hz) & (self.level > 8 * self._noise), 0
        if not parted.any():
            return []
        found = []
        for head, tail in np.stack([heads[np.append(True, parted)], tails[np.append(parted, True)]], axis=1).tolist():
            if (tail - head) * self._divisor > shortest:
                level = self._on_level(self._envelope[head:tail])
                # What is weaker than the packets and noise-like is another's splatter.
                if not shortest or level > self.level / 2 or kurtosis(self._strengths[head:tail]) < 1.4:
                    found.append(self.measure(head, tail, level))
        return found

    def _is_quiet(self, heads: IntArray, tails: IntArray) -> BoolArray:
        """Whether each gap shows in the power of the whole baseband, unlike FM swinging out of the channel."""
        edges = np.stack([heads, tails], axis=1).ravel() * self._divisor
        means = np.add.reduceat(power(self._samples[: edges[-1]]), edges[:-1]) / np.diff(edges)
        return means[1::2] < np.maximum(means[:-1:2], means[2::2]) - self.level / 2

    def _spectrum(self, lit: IntArray) -> tuple[float, float, float]:
        """The carrier from the channel's centre, the bandwidth and the filled width, from frames while it is on."""
        channel, bins = self._channel, self._channel.frame
        count = min(SAMPLED_FRAMES, 2 * int(lit[-1] - lit[0]) * self._divisor // bins + 1)
        centres = lit[np.arange(len(lit), 2 * count * len(lit), 2 * len(lit)) // (2 * count)] * self._divisor
        frames = self._samples.take(centres[:, None] + np.arange(-bins // 2, bins // 2), mode="clip")
        frames *= down_convert(taper(bins).astype(np.complex64), channel.centre, 1)
        reach = min(int(channel.width * bins / 2) + 1, bins // 2)
        inside = spectra_of(frames)[:, bins // 2 - reach : bins // 2 + reach + 1]
        spectrum = power(inside).sum(axis=0, dtype=float) / count
        excess = np.maximum(spectrum - channel.noise * (1 + count**-0.5), channel.noise * 1e-9)
        centre, width = occupied_band(excess)
        return (centre - reach) / bins, width / bins, float(excess.sum() ** 2 / (excess @ excess)) / bins

    def _refined(self, head: int, tail: int, carrier: float) -> float:
        """Kay's estimate over the whole burst, f = arg(sum x[n] conj(x[n - k])) / 2 pi k, near a coarse one."""
        body, lag = self._filtered[head:tail], 2 * self._divisor  # the noise is no longer correlated this far on
        turn = complex(np.vdot(body[:-2], body[2:])) * exp(-2j * pi * carrier * lag)
        return carrier + phase(turn) / (2 * pi * lag)

    def _edge(self, near: int, level: float, sign: int) -> int:
        """The baseband sample at which the channel turns on (sign 1) or off (sign -1)."""
        reach, margin = self._half + 2, len(self._channel.taps)
        low, high = max(near - reach, 0) * self._divisor, min((near + reach) * self._divisor, len(self._samples))
        begin = max(low - margin, 0)
        filtered = self._channel.narrowed(self._samples[begin : high + margin], 1)
        place = int(rising_edges(power(filtered[low - begin : high - begin])[None, ::sign], self._noise, level)[0])
        return low + place if sign > 0 else high - place


@compiled
def _moving_mean(values: Float32Array, half: int) -> Float32Array:
    means, total = np.empty_like(values), 0.0
    for index in range(-half, len(values)):
        entering = values[index + half] if index + half < len(values) else 0.0
        total += entering - (values[index - half - 1] if index > half else 0.0)
        if index >= 0:
            means[index] = total / (2 * half + 1)
    return means


def _is_overlapped(strengths: Float32Array) -> bool:
    """Whether a steady signal is for a while both stronger and unsteady, as two that beat together are."""
    if len(strengths) < 256:
        return False
    parts = strengths[: len(strengths) // 16 * 16].reshape(16, -1).astype(np.float64)
    means = parts.mean(axis=1)
    spreads = np.vecdot(parts, parts) / (parts.shape[1] * means**2 + 1e-300) - 1
    steady = spreads < 0.1
    return bool(steady.sum() >= 2 and np.count_nonzero((means > 1.2 * means[steady].max()) & (spreads > 0.2)) >= 2)
