"""A burst's own channel: how wide it is, and the filter that keeps nothing else."""

import weakref
from functools import lru_cache
from math import isnan, nan

import numpy as np
from msgspec.structs import replace

from .arrays import TINY, Float32Array, power
from .carrier import carrier_of, phase_steps
from .detection.burst import Burst
from .tuner import Band

OCCUPIED = 0.95  # of the power lies within the bandwidth
BINS = 64
SKIRT_HZ = 20e3  # kept on each side of a burst: enough for its edges, and short of a neighbour 40 kHz away
MIN_CHANNEL = 1.5  # bandwidths
MAX_CHANNEL = 0.75  # of the rate; a wider filter would take out next to nothing
FLAT = 0.9  # the share of a band that resampling leaves as it is
RIVAL = 0.1  # of the burst's peak in the spectrum
HALF_SPAN = 4.0  # of the filter, in reciprocals of its width

_resampled: dict[object, Burst] = {}


def bandwidth_of(burst: Burst) -> float:
    """In hertz, as the detector measured it. A burst that was cut or saved without that is measured here."""
    if not isnan(burst.bandwidth_hz):
        return burst.bandwidth_hz
    spectrum = _spectrum(burst.centred())
    below = np.maximum(spectrum - 2 * np.quantile(spectrum, 0.1) - spectrum.max() / 50, 0).cumsum()
    low, high = np.searchsorted(below, below[-1] * np.array([1 - OCCUPIED, 1 + OCCUPIED]) / 2)
    return float(high - low + 1) / BINS * burst.band.known_rate_hz


def channel_for(bandwidth_hz: float) -> float:
    """The width that keeps a burst and its edges."""
    return max(bandwidth_hz + 2 * SKIRT_HZ, MIN_CHANNEL * bandwidth_hz)


def start_of(burst: Burst, count: int) -> Burst:
    """With at most `count` samples after its turn-on."""
    stop = burst.lead + count
    return replace(burst, samples=burst.samples[:stop]) if stop < len(burst.samples) else burst


def in_channel(burst: Burst, rate_hz: float, width: float) -> Burst:
    """At `rate_hz` about its own carrier, and filtered to `width`. A wider burst is a stranger, and is left whole."""
    if isnan(burst.carrier):
        burst = replace(burst, carrier=float(carrier_of(phase_steps(burst.body))))
    return about_carrier(burst, rate_hz, width if bandwidth_of(burst) <= width * rate_hz else None)


def about_carrier(burst: Burst, rate_hz: float, width: float | None, keep: bool = False) -> Burst:
    """At `rate_hz` about its carrier, and filtered to `width` if there is one.

    Resampling is the dearest step both of describing a burst and of windowing it. With `keep`, its result waits for
    the next call about the same samples, for as long as they live.
    """
    if burst.band.same_rate(Band(rate_hz)):
        if not width:
            return burst.centred()
        return filtered(replace(burst.without_samples().centred(), samples=burst.samples), width, burst.carrier)
    key = id(burst.samples), burst.carrier, burst.band.rate_hz, rate_hz
    converted = _resampled.pop(key, None) or burst.centred().at_rate(rate_hz)
    if keep:
        _resampled[key] = converted
        weakref.finalize(burst.samples, _resampled.pop, key, None)
    placed = burst.without_samples().centred()  # it may have been placed in a bundle's band since
    converted = replace(converted, band=Band(rate_hz, placed.band.centre_hz), shift_hz=placed.shift_hz)
    return filtered(converted, width) if width else converted


def in_band(burst: Burst, rate_hz: float) -> Burst:
    """At `rate_hz` about the bundle's centre, since PSGRNN's network looks at the carrier, or else about its own."""
    as_received = burst.band.same_rate(Band(rate_hz)) and not burst.shift_hz
    if as_received:
        return burst
    room_hz = (FLAT * rate_hz - np.nan_to_num(burst.bandwidth_hz)) / 2
    if isnan(burst.carrier):
        burst = replace(burst, carrier=0.0)
    if burst.band.known_rate_hz < rate_hz:
        burst = burst.at_rate(rate_hz)
    inside = abs(burst.offset_hz) <= max(room_hz, rate_hz / 10)
    return (burst.shifted(-burst.shift_hz) if inside else burst.centred()).at_rate(rate_hz)


def without_neighbours(burst: Burst) -> Burst:
    """With any rival outside its channel turned down to the noise. Unlike a filter, that leaves the noise white."""
    width = channel_for(burst.bandwidth_hz) / (burst.band.rate_hz or nan)
    if not width < MAX_CHANNEL:
        return burst
    spectrum, frequencies = _spectrum(burst.centred()), np.arange(BINS) / BINS - 0.5
    inside = np.abs(frequencies) < width / 2
    noise = np.quantile(spectrum[~inside], 0.25)
    if not spectrum[~inside].max() - 2 * noise > RIVAL * spectrum[inside].max():
        return burst
    gains = np.where(inside, 1, np.minimum(noise / (spectrum + TINY), 1))
    size = 1 << len(burst.samples).bit_length()
    response = np.sqrt(np.interp(np.fft.fftfreq(size) - burst.carrier, frequencies, gains, period=1), dtype=np.float32)
    return replace(burst, samples=np.fft.ifft(np.fft.fft(burst.samples, size) * response)[: len(burst.samples)])


def _spectrum(burst: Burst) -> Float32Array:
    frames = np.pad(burst.body, (0, -len(burst.body) % BINS)).reshape(-1, BINS)
    return np.fft.fftshift(power(np.fft.fft(frames * np.hanning(BINS).astype(np.float32))).sum(axis=0))


def filtered(burst: Burst, width: float, shift: float = 0.0) -> Burst:
    """Moved down by `shift`, and low-passed with no delay to `width` at half amplitude. Both are in cycles a sample."""
    from .detection.baseband import mix_and_filter  # Numba is slow to import

    return replace(burst, samples=mix_and_filter(burst.samples, shift, _lowpass(width)))


@lru_cache(128)
def _lowpass(width: float) -> Float32Array:
    """A Kaiser-windowed sinc, flat to 0.3 of `width` from the centre and 50 dB down beyond 0.7 of it."""
    half = round(HALF_SPAN / width)
    taps = np.sinc(width * np.arange(-half, half + 1)) * np.kaiser(2 * half + 1, 4.6)
    return (taps / taps.sum()).astype(np.float32)
