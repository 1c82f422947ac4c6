"""What stands out of the floor but is no transmission: spurs, and swells in the noise."""

import numpy as np

from ..arrays import Complex64Array
from .baseband import down_convert
from .channel import Channel, narrowed
from .fourier import Fourier, spectra
from .kernels import kernel
from .measurement import Content
from .reductions import kurtosis, strengths_of, sum_of, sum_of_largest
from .simd import LANES, scratch
from .source import source_of
from .spectrogram import FRAME_S

SPUR_S = 0.05  # an unmodulated carrier that lasts longer is not a burst, nor is a faint one that lasts a tenth of it
SPUR_BINS = 4096  # the most in which a line is looked for
SWELL_S = 0.002  # nor is a slight rise in the noise
SWELL_HZ = 16e3  # which is wider than fast on-off keying


@kernel
def is_background(
    samples: Complex64Array, channel: Channel, found: Content, fourier: Fourier, room: Complex64Array
) -> bool:
    body = samples[found.start : found.stop]
    seconds = len(body) / channel.rate_hz
    contrast = found.power / (channel.noise * channel.width)
    if contrast < 0.3 or abs((found.carrier - channel.centre + 0.5) % 1 - 0.5) > channel.width / 2:
        return True  # nothing, or a neighbour that leaks through the filter
    flat = found.filled > max(0.4 * channel.width, SWELL_HZ / channel.rate_hz)
    if seconds > SWELL_S and flat and contrast < 4 and is_gaussian(body, channel, room):
        return True
    if not (seconds > SPUR_S / 10 if contrast < 10 else seconds > SPUR_S and found.duty > 0.9):
        return False
    if not is_spur(body, channel, found.power, fourier, room):
        return False
    end = body[max(len(body) - int(SPUR_S * channel.rate_hz), 0) :]  # where data may follow a long carrier
    return contrast < 10 or is_spur(end, channel, found.power, fourier, room)


@kernel
def is_gaussian(samples: Complex64Array, channel: Channel, room: Complex64Array) -> bool:
    return abs(kurtosis(strengths_of(narrowed(samples, channel, room), room.view(np.float32))) - 2) < 0.2


@kernel
def is_spur(samples: Complex64Array, channel: Channel, level: float, fourier: Fourier, room: Complex64Array) -> bool:
    """Whether a line 500 Hz wide holds nearly all that is over the noise, and most of `level`, the power while on."""
    filtered = narrowed(samples[: int(0.13 * channel.rate_hz)], channel, room)
    if len(filtered) < 16:
        return True
    bins = min(1 << int(np.log2(max(0.012 * channel.rate_hz / channel.divisor, 16))), SPUR_BINS)
    length, line, whole = min(bins, len(filtered)), 0.0, 0.0
    starts, spectrum, frames = scratch(LANES, np.int64), scratch(bins, np.float32), len(filtered) // length
    for first in range(0, frames, LANES):
        for lane in range(LANES):
            starts[lane] = (first + lane) * length
        spectra(source_of(filtered), starts, length, bins, 0.0, 0j, fourier)
        for lane in range(min(LANES, frames - first)):
            for index in range(bins):
                spectrum[index] = fourier.powers[np.uint64(index * LANES + lane)]
            line += sum_of_largest(spectrum, 4 * bins / length) / (bins * frames)
            whole += sum_of(spectrum) / (bins * frames)
    return whole - line < 0.12 * line + 1.25 * channel.noise_inside and line > 0.4 * level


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
