"""What stands out of the floor but is no transmission: spurs, and swells in the noise."""

import numpy as np

from ..arrays import Complex64Array, power
from .baseband import down_convert
from .channel import Channel, kurtosis
from .measurement import Transmission
from .spectrogram import FRAME_S, spectra_of, taper

SPUR_S = 0.05  # an unmodulated carrier that lasts longer is not a burst, nor is a faint one that lasts a tenth of it
SWELL_S = 0.002  # nor is a slight rise in the noise
SWELL_HZ = 16e3  # which is wider than fast on-off keying


def is_background(samples: Complex64Array, channel: Channel, found: Transmission) -> bool:
    body = samples[found.start : found.stop]
    seconds = len(body) / channel.rate_hz
    contrast = found.power / (channel.noise * channel.width)
    if contrast < 0.3 or abs((found.carrier - channel.centre + 0.5) % 1 - 0.5) > channel.width / 2:
        return True  # nothing, or a neighbour that leaks through the filter
    flat = found.filled > max(0.4 * channel.width, SWELL_HZ / channel.rate_hz)
    if seconds > SWELL_S and flat and contrast < 4 and is_gaussian(body, channel):
        return True
    if not (seconds > SPUR_S / 10 if contrast < 10 else seconds > SPUR_S and found.duty > 0.9):
        return False
    end = body[-int(SPUR_S * channel.rate_hz) :]  # where data may follow a long carrier
    return is_spur(body, channel, found.power) and (contrast < 10 or is_spur(end, channel, found.power))


def is_gaussian(samples: Complex64Array, channel: Channel) -> bool:
    return abs(kurtosis(power(channel.narrowed(samples))) - 2) < 0.2


def is_spur(samples: Complex64Array, channel: Channel, level: float = 0.0) -> bool:
    """Whether a line 500 Hz wide holds nearly all that is over the noise, and most of `level`, the power while on."""
    filtered = channel.narrowed(samples[: int(0.13 * channel.rate_hz)])
    bins = min(1 << int(np.log2(max(0.012 * channel.rate_hz / channel.divisor, 16))), len(filtered)) & ~1
    if bins < 16:
        return True
    frames = filtered[: len(filtered) // bins * bins].reshape(-1, bins)
    spectra = power(spectra_of(frames * taper(bins))) / (bins * len(frames))
    line = np.partition(spectra, -4, axis=1)[:, -4:].sum()
    return bool(spectra.sum() - line < 0.12 * line + 1.25 * channel.noise_inside and line > 0.4 * level)


def without_spur(samples: Complex64Array, near_hz: float, rate_hz: float) -> Complex64Array:
    """Subtract the steady tone that lies within a bin of `near_hz`, following it over about 4 ms."""
    step = max(int(rate_hz * FRAME_S / 2), 1)
    count = len(samples) // step
    if count < 4:
        return samples
    means = down_convert(samples[: count * step], near_hz / rate_hz, 1).reshape(count, step).mean(axis=1)
    lines = np.abs(np.fft.fft(means, 4 * count))
    frequency = near_hz / rate_hz + np.fft.fftfreq(len(lines), step)[lines.argmax()]
    still = down_convert(samples, frequency, 1)
    edges = np.linspace(0, len(samples), count // 32 + 2).astype(int)
    amplitudes = np.add.reduceat(still, edges[:-1]) / np.diff(edges)
    tone = np.interp(np.arange(len(samples)), (edges[:-1] + edges[1:]) / 2, amplitudes)
    return down_convert(still - tone, -frequency, 1)
