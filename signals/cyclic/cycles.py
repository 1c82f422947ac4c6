"""Blind estimates of a frame's band, cyclic frequencies and symbol rate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import BoolArray, Complex64Array, Float32Array, FloatArray
from .band import Occupancy, occupancy
from .rows import Line, centred_spectrum, fft, moving_mean, over_background, power, rolled, strongest

SIGNIFICANT = 16.0  # times its background, a line is real: noise does that in one bin of nine million
SHAPE_BINS = 512


@dataclass(frozen=True)
class Survey:
    """A batch of frames, each moved so that its band is centred. Arrays are shaped (rows,) or (rows, samples)."""

    present: BoolArray  # false where a frame is padded or blanked
    count: FloatArray  # samples present
    band: Occupancy
    centre: FloatArray  # what each was moved by
    spectrum: Complex64Array  # in FFT order, with a mean power of 1
    filtered: Complex64Array  # without the noise outside the band
    filtered_noise: FloatArray  # the power of what noise is left
    weighted: Complex64Array  # with the parts of the band in which cycles show best brought out
    clock: Line  # non-conjugate, at the symbol rate. Heights are over the background
    doubled: Line  # conjugate, at twice the carrier
    lower: Line  # conjugate, to either side of that: offset and minimum-shift keying have only these
    upper: Line

    @cached_property
    def paired(self) -> BoolArray:
        """Whether the two outer conjugate lines are the better guide to the rate."""
        even = np.abs(self.lower.frequency + self.upper.frequency) < 0.4 * self.band.width
        height = np.minimum(self.lower.height, self.upper.height)
        return even & (self.clock.height < np.minimum(1.3 * height, 1.5 * SIGNIFICANT)) & (self.doubled.height < height)

    @cached_property
    def rate(self) -> FloatArray:
        """Symbols per sample, where offset keying counts each of I and Q."""
        return np.where(self.paired, self.upper.frequency - self.lower.frequency, self.clock.frequency).clip(1e-4, 0.5)


def survey(frames: Complex64Array) -> Survey:
    """Shape of `frames`: (rows, samples), a power of two. Samples that are exactly zero are taken as absent."""
    length, present = frames.shape[1], frames != 0
    count = np.maximum(present.sum(axis=1), 1).astype(float)
    spectrum = fft.fft(frames)
    spectrum /= np.sqrt(power(frames).sum(axis=1, keepdims=True) + 1e-20)
    band = occupancy(power(spectrum))
    shift, width = np.rint(band.centre * length).astype(int), band.width
    spectrum = rolled(spectrum, shift)

    offsets = np.abs(fft.fftfreq(length)).astype(np.float32) / width[:, None].astype(np.float32)
    passband = (3 - 2 * offsets).clip(0, 1)
    scale = (length / np.sqrt(count))[:, None].astype(np.float32)
    filtered = fft.ifft(spectrum * (passband * scale)) * present
    weighted = fft.ifft(spectrum * (_cycle_weights(power(spectrum), band) * scale)) * present

    conjugate = over_background(centred_spectrum(weighted * weighted), 0.2 * width * length)
    return Survey(
        *(present, count, band, shift / length, spectrum, filtered, band.noise * (passband**2).mean(axis=1), weighted),
        _clock(filtered, weighted, present, count, width),
        *(strongest(conjugate, low * width, high * width) for low, high in ((-0.3, 0.3), (-1.55, -0.55), (0.55, 1.55))),
    )


def _cycle_weights(spectra: Float32Array, band: Occupancy) -> Float32Array:
    """sqrt(S) / (S + N): a matched filter for weak signals, and one that favours the band's edges for strong ones."""
    count, length = spectra.shape
    bins = min(SHAPE_BINS, length)
    half = spectra[:, : length // 2] + np.roll(spectra[:, ::-1], 1, axis=1)[:, : length // 2]
    reach = np.maximum(0.07 * band.width * bins, 3 * bins / length).clip(0.5)
    level = moving_mean(half.reshape(count, bins // 2, -1).mean(axis=2) / 2, reach)
    noise = band.noise[:, None]
    signal = (level - noise).clip(0)
    near = (np.arange(bins // 2) / bins) <= 1.6 * band.width[:, None]
    weights = np.sqrt(signal) / (signal + np.maximum(noise, 0.04 * (1 - noise) / band.width[:, None])) * near
    weights = np.repeat((weights / (weights.max(axis=1, keepdims=True) + 1e-20)).astype(np.float32), length // bins, 1)
    return np.hstack([weights, weights[:, -1:], weights[:, :0:-1]])


def _clock(
    filtered: Complex64Array, weighted: Complex64Array, present: BoolArray, count: FloatArray, width: FloatArray
) -> Line:
    """The symbol rate's line, in the envelope or, for frequency keying, in the product with a delayed copy."""
    length = filtered.shape[1]
    delayed = (filtered * rolled(filtered, np.rint(0.4 / width).astype(int).clip(1)).conj()).real
    spectra = []
    for values in (power(weighted), delayed):
        values = values - (values.sum(axis=1) / count)[:, None].astype(np.float32) * present
        spectra.append(over_background(power(fft.rfft(values, 2 * length)[:, :-1]), 0.15 * width * length))
    heights = np.maximum(spectra[0], 0.9 * spectra[1])

    def between(low: FloatArray, high: FloatArray) -> Line:
        return strongest(heights, np.maximum(low, 6 / count), high, 0.0, 0.5)

    # Shaped pulses put the line near 1.25 widths, so a weak one there outranks a chance peak elsewhere.
    likely, line = between(1.05 * width, 1.5 * width), between(0.08 * width, 2.8 * width)
    line = _either(line.height > likely.height + 4, line, likely)
    # Sharp keying has harmonics as strong as the fundamental.
    for divisor in (2, 3, 2, 5):
        lower = line.frequency / divisor
        harmonics = np.rint(np.outer(lower, np.arange(1, max(divisor, 3) + 1)) * 2 * length).astype(int)
        others = np.take_along_axis(heights, np.delete(harmonics, divisor - 1, axis=1).clip(0, length - 1), axis=1)
        real = others.mean(axis=1) > np.maximum(0.4 * SIGNIFICANT, 0.05 * line.height)
        line = _either(real & (lower > 0.08 * width), Line(lower, line.height), line)
    return line


def _either(condition: BoolArray, chosen: Line, otherwise: Line) -> Line:
    return Line._make(np.where(condition, chosen, otherwise))
