"""What is in a box, measured on its baseband: edges, carrier, bandwidth and power."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, FloatArray, power, runs
from .baseband import oscillator
from .burst import rising_edges
from .compiled import compiled
from .segmentation import PAUSE_S
from .spectrogram import FRAME_S, spectra_of, taper

OCCUPIED = 0.95  # of the power lies within the bandwidth
PACKET_SYMBOLS = 32  # duration times bandwidth: more than this is a packet, and less a pulse
LONGEST_PULSE_S = 0.008
SPUR_S = 0.05  # an unmodulated carrier that lasts longer is not a burst
SWELL_S = 0.002  # nor is a slight rise in the noise
SAMPLED_FRAMES = 48  # the most that a spectrum is taken from


class Channel(NamedTuple):
    """Where a box lies in its baseband. Frequencies are in cycles per sample."""

    rate_hz: float
    centre: float
    width: float
    noise: float  # the power that the noise in the box would have over the whole baseband


class Transmission(NamedTuple):
    start: int  # samples of the baseband
    stop: int
    carrier: float  # cycles per sample
    width: float
    power: float  # while on, without the noise
    filled: float  # (sum p)^2 / sum p^2 of its spectrum: the width that is used, without what lies between tones
    overlapped: bool


def occupied_band(excess: FloatArray) -> tuple[float, float]:
    """The centre and width, in bins, of a spectrum from which the noise has been taken.

    The centre is midway between the mean frequencies above and below it. That puts it between the tones of FSK,
    however unevenly they are used, and on the carrier of anything symmetric.
    """
    return _occupied_band(np.asarray(excess, np.float64))


@compiled
def _occupied_band(excess: FloatArray) -> tuple[float, float]:
    total = excess.sum()
    if not total > 0:
        return (len(excess) - 1) / 2, float(len(excess))
    shares = np.array([(1 - OCCUPIED) / 2, 0.12, 0.88, (1 + OCCUPIED) / 2]) * total
    places, below, found = np.zeros(4), 0.0, 0
    for index in range(len(excess)):
        while found < 4 and below + excess[index] >= shares[found]:
            places[found] = index - 0.5 + (shares[found] - below) / excess[index]
            found += 1
        below += excess[index]
    split, lower, lower_moment, moment = (places[1] + places[2]) / 2, 0.0, 0.0, 0.0
    for index in range(len(excess)):
        part = excess[index] * min(max(split - index + 0.5, 0.0), 1.0)
        lower, lower_moment, moment = lower + part, lower_moment + part * index, moment + excess[index] * index
    return (lower_moment / lower + (moment - lower_moment) / (total - lower)) / 2, places[3] - places[0]


def narrowed(samples: Complex64Array, channel: Channel) -> tuple[Complex64Array, int, float]:
    """The channel alone, at about twice its width; the divisor of the rate; and the power of the noise left in it."""
    divisor = max(1, int(0.5 / channel.width))
    taps = _channel_filter(channel, divisor)
    filtered = _decimate(samples.view(np.float32), taps.view(np.float32), divisor)
    return filtered, divisor, channel.noise * float(np.vdot(taps, taps).real)


def _channel_filter(channel: Channel, divisor: int) -> Complex64Array:
    if channel.width > 0.6:
        return np.ones(1, np.complex64)
    half = int(1.5 / channel.width)
    time = np.arange(-half, half + 1)
    taps = np.sinc(1.5 * channel.width * time) * np.cos(np.pi / 2 * time / (half + 1))
    return (taps / taps.sum() * np.exp(2j * np.pi * channel.centre * time)).astype(np.complex64)


@compiled
def _decimate(parts: Float32Array, taps: Float32Array, divisor: int) -> Complex64Array:
    """y[m] = sum x[mD + k] conj(h[k]), with h centred on k = 0. Both inputs interleave I and Q."""
    turned = np.empty_like(taps)
    for index in range(len(taps) // 2):
        turned[2 * index], turned[2 * index + 1] = -taps[2 * index + 1], taps[2 * index]
    output = np.empty((len(parts) // 2 + divisor - 1) // divisor, np.complex64)
    for place in range(len(output)):
        origin = 2 * place * divisor - (len(taps) // 2 - 1)
        real = imaginary = np.float32(0)
        for index in range(max(0, -origin), min(len(taps), len(parts) - origin)):
            value = parts[np.uint64(origin + index)]
            real += value * taps[np.uint64(index)]
            imaginary += value * turned[np.uint64(index)]
        output[place] = complex(real, imaginary)
    return output


@compiled
def _moving_mean(values: Float32Array, half: int) -> Float32Array:
    means, total = np.empty_like(values), 0.0
    for index in range(-half, len(values)):
        if index + half < len(values):
            total += values[index + half]
        if index > half:
            total -= values[index - half - 1]
        if index >= 0:
            means[index] = total / (2 * half + 1)
    return means


def _on_level(envelope: Float32Array, noise: float) -> float:
    """The median of the envelope's upper part."""
    sample = np.sort(envelope[:: len(envelope) // 2048 + 1])
    level = float(sample[-1 - len(sample) // 50])
    for _ in range(2):
        level = float(
            sample[min((np.searchsorted(sample, noise + (level - noise) / 3) + len(sample)) // 2, len(sample) - 1)]
        )
    return level


def transmissions(samples: Complex64Array, channel: Channel, first: int, stop: int) -> list[Transmission]:
    """One for a pulse train, or one for each packet. The box spans samples `first` to `stop`."""
    filtered, divisor, noise = narrowed(samples, channel)
    strengths = power(filtered)
    inside = slice(first // divisor, -(-stop // divisor))
    rough = _on_level(_moving_mean(strengths[inside], 4), noise)
    # Average for long enough that noise seldom crosses the threshold, and a signal seldom falls under it.
    half = int(min(2 + 30 * noise / max(rough - noise, noise / 4), 4 * FRAME_S * channel.rate_hz / divisor))
    envelope = _moving_mean(strengths, half)
    level = _on_level(envelope[inside], noise)
    if not level > noise:
        return []
    threshold = max(noise + (level - noise) / 8, min(noise * (1 + 7 / (half + 0.5) ** 0.5), (level + noise) / 2))
    on = np.flatnonzero(envelope[inside] > threshold) + inside.start
    if not len(on):
        return []
    heads, tails = runs(on)
    heads, tails = on[heads], on[tails - 1] + 1
    lengths = np.sort(tails - heads)
    typical = lengths[np.searchsorted(lengths.cumsum(), len(on) / 2)] * divisor

    def measured(head: int, tail: int, level: float) -> Transmission:
        lit = on[np.searchsorted(on, head) : np.searchsorted(on, tail)]
        carrier, width, filled = _spectrum(samples, channel, lit * divisor)
        if width < 6 / _frame_length(channel):
            carrier = _refined(filtered, lit, divisor, carrier)
        start = _edge(samples, channel, head * divisor, (half + 2) * divisor, noise, level, 1)
        end = _edge(samples, channel, tail * divisor, (half + 2) * divisor, noise, level, -1)
        # E[e(t) e(t + 2)] / E[e] is the power while on, for an excess e that is keyed on and off in independent noise.
        excess = (strengths[head:tail] - np.float32(noise)) / np.float32(level)
        weak = level * float(excess[2:] @ excess[:-2]) / max(float(excess.sum()), 1)
        strength = max(weak if half > 4 else _on_level(strengths[lit], noise) - noise, noise / 100)
        overlapped = len(lit) > 0.9 * (tail - head) and _is_overlapped(strengths[head:tail])
        return Transmission(start, max(end, start + 1), carrier, width, strength, filled, overlapped)

    whole = measured(int(heads[0]), int(tails[-1]), level)
    if len(heads) == 1 or level < 8 * noise:
        return [whole]
    gaps = (heads[1:] - tails[:-1]) * divisor / channel.rate_hz
    modulated = typical * whole.filled > PACKET_SYMBOLS
    if modulated or typical > LONGEST_PULSE_S * channel.rate_hz:
        parted = gaps >= (2 + half) * divisor / channel.rate_hz
        # FM that swings out of the channel leaves a gap too, but not in the power of the whole baseband.
        edges = np.stack([heads, tails], axis=1).ravel() * divisor
        means = np.add.reduceat(power(samples[: edges[-1]]), edges[:-1]) / np.diff(edges)
        parted &= means[1::2] < np.maximum(means[:-1:2], means[2::2]) - level / 2
        shortest = PACKET_SYMBOLS / whole.filled
    else:
        parted, shortest = gaps > PAUSE_S + 2 * FRAME_S, 0
    if not parted.any():
        return [whole]
    pieces = zip(heads[np.append(True, parted)].tolist(), tails[np.append(parted, True)].tolist(), strict=True)
    found = []
    for head, tail in pieces:
        if (tail - head) * divisor > shortest:
            strength = _on_level(envelope[head:tail], noise)
            # What is weaker than the packets and noise-like is another's splatter.
            if not shortest or strength > level / 2 or _kurtosis(strengths[head:tail]) < 1.4:
                found.append(measured(head, tail, strength))
    return found or [whole]


def _kurtosis(strengths: Float32Array) -> float:
    """E|x|^4 / (E|x|^2)^2, which is 1 for a steady carrier and 2 for noise."""
    values = strengths.astype(np.float64)
    return len(values) * float(values @ values) / (float(values.sum()) ** 2 + 1e-300)


def _is_overlapped(strengths: Float32Array) -> bool:
    """Whether a steady signal is for a while both stronger and unsteady, as two that beat together are."""
    if len(strengths) < 256:
        return False
    parts = strengths[: len(strengths) // 16 * 16].reshape(16, -1).astype(np.float64)
    means = parts.mean(axis=1)
    spreads = np.vecdot(parts, parts) / (parts.shape[1] * means**2 + 1e-300) - 1
    steady = spreads < 0.1
    if steady.sum() < 2:
        return False
    return np.count_nonzero((means > 1.2 * means[steady].max()) & (spreads > 0.2)) >= 2


def _frame_length(channel: Channel) -> int:
    return max(32, 1 << round(np.log2(min(channel.rate_hz * FRAME_S, 64 / channel.width))))


def _spectrum(samples: Complex64Array, channel: Channel, lit: np.ndarray) -> tuple[float, float, float]:
    """The box's carrier, its bandwidth, and how much of that is filled, from frames centred on some of the samples `lit`."""
    bins = _frame_length(channel)
    count = min(SAMPLED_FRAMES, 2 * (lit[-1] - lit[0]) // bins + 1)
    centres = lit[((np.arange(count) + 0.5) * len(lit) / count).astype(int)]
    frames = samples.take(centres[:, None] + np.arange(-bins // 2, bins // 2), mode="clip")
    frames *= taper(bins) * oscillator(-channel.centre, 0, bins)
    spectrum = power(spectra_of(frames)).mean(axis=0)
    reach = min(int(channel.width * bins / 2) + 1, bins // 2)
    excess = spectrum[bins // 2 - reach : bins // 2 + reach + 1] - channel.noise * (1 + count**-0.5)
    excess = np.maximum(excess, 0)
    centre, width = occupied_band(excess)
    filled = float(excess.sum()) ** 2 / (float(np.square(excess, dtype=float).sum()) + 1e-300)
    return (channel.centre + (centre - reach) / bins + 0.5) % 1 - 0.5, width / bins, filled / bins


def _refined(filtered: Complex64Array, lit: np.ndarray, divisor: int, carrier: float) -> float:
    """Kay's estimate over the whole burst, f = arg(sum x[n] conj(x[n - k])) / 2 pi k, near a coarse one."""
    lag = 2  # noise in the channel is no longer correlated this far on
    body = filtered[lit[0] : lit[-1] + 1]
    turn = np.vdot(body[:-lag], body[lag:]) * np.exp(-2j * np.pi * carrier * lag * divisor)
    return carrier + float(np.angle(turn)) / (2 * np.pi * lag * divisor)


def _edge(
    samples: Complex64Array, channel: Channel, near: int, reach: int, noise: float, level: float, sign: int
) -> int:
    """The sample within `reach` of `near` at which the channel turns on (sign 1) or off (sign -1)."""
    taps = _channel_filter(channel, 1)
    low, high = max(near - reach, 0), min(near + reach, len(samples))
    begin = max(low - len(taps), 0)
    filtered = _decimate(samples[begin : high + len(taps)].view(np.float32), taps.view(np.float32), 1)
    strengths = power(filtered[low - begin : high - begin])
    place = int(rising_edges(strengths[None, ::sign], noise, level)[0])
    return low + place if sign > 0 else high - place


def without_spur(samples: Complex64Array, near: float, rate_hz: float) -> Complex64Array:
    """Subtract the steady tone that lies within a bin of `near` cycles per sample."""
    step = max(int(rate_hz * FRAME_S / 2), 1)
    count = len(samples) // step
    if count < 4:
        return samples
    means = (samples[: count * step] * oscillator(-near, 0, count * step)).reshape(count, step).mean(axis=1)
    lines = np.abs(np.fft.fft(means, 4 * count))
    turning = oscillator(near + np.fft.fftfreq(len(lines), step)[lines.argmax()], 0, len(samples))
    still = samples * turning.conj()
    pieces = np.array_split(np.arange(len(samples)), count // 32 + 1)
    amplitudes = [still[piece[0] : piece[-1] + 1].mean() for piece in pieces]
    tone = np.interp(np.arange(len(samples)), [piece[len(piece) // 2] for piece in pieces], amplitudes)
    return (samples - tone * turning).astype(np.complex64)


def is_spur(samples: Complex64Array, channel: Channel, level: float = 0.0) -> bool:
    """Whether a line 500 Hz wide holds nearly all that is over the noise, and most of `level`, the power while on."""
    filtered, divisor, noise = narrowed(samples[: int(0.13 * channel.rate_hz)], channel)
    bins = min(1 << int(np.log2(max(0.012 * channel.rate_hz / divisor, 16))), len(filtered)) & ~1
    if bins < 16:
        return True
    frames = filtered[: len(filtered) // bins * bins].reshape(-1, bins)
    spectra = power(spectra_of(frames * taper(bins))) / (bins * len(frames))
    line = np.partition(spectra, -4, axis=1)[:, -4:].sum()
    return bool(spectra.sum() - line < 0.12 * line + 1.25 * noise and line > 0.4 * level)


def is_gaussian(samples: Complex64Array, channel: Channel) -> bool:
    return abs(_kurtosis(power(narrowed(samples, channel)[0])) - 2) < 0.2


def is_background(samples: Complex64Array, channel: Channel, found: Transmission) -> bool:
    """Whether what was found is a spur that came on, or a swell in the noise."""
    body = samples[found.start : found.stop]
    seconds = len(body) / channel.rate_hz
    flat = found.filled > max(0.4 * channel.width, 3.5 / _frame_length(channel))
    contrast = found.power / (channel.noise * channel.width)
    if contrast < 0.3 or abs((found.carrier - channel.centre + 0.5) % 1 - 0.5) > channel.width / 2:
        return True  # nothing, or a neighbour that leaks through the filter
    if seconds > SWELL_S and flat and contrast < 4 and is_gaussian(body, channel):
        return True
    return seconds > SPUR_S / (10 if contrast < 10 else 1) and is_spur(body, channel, found.power)
