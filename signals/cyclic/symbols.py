"""What a frame's symbols look like, on the assumption that it is linearly modulated."""

from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, Complex64Array, FloatArray
from .cumulants import cumulants, cyclic_mean
from .cycles import Survey
from .rows import centred_spectrum, fft, phasors, power, strongest

ROLL_OFF = 0.35
RINGS = (0.15, 0.45, 0.75, 1.0, 1.3, 1.6)  # of the root mean square


class Constellation(NamedTuple):
    features: dict[str, FloatArray]
    carrier: FloatArray  # from the fourth power, relative to the survey's centre, in cycles per sample


def _symbols(found: Survey) -> tuple[Complex64Array, BoolArray]:
    """The matched filter's output at each symbol's middle, at unit power, and which symbols there are."""
    (rows, length), rate = found.spectrum.shape, found.clock.frequency.clip(1e-4)
    excess = np.abs(fft.fftfreq(length)).astype(np.float32) / rate[:, None].astype(np.float32) - (1 - ROLL_OFF) / 2
    matched = fft.ifft(found.spectrum * np.cos(np.float32(np.pi / 2 / ROLL_OFF) * excess.clip(0, ROLL_OFF)))
    first = -np.angle(cyclic_mean(power(found.weighted) - _mean_power(found), rate, 1)) / (2 * np.pi) % 1
    times = (first[:, None] + np.arange(length // 4)) / rate[:, None]
    below = times.astype(np.intp).clip(1, length - 3) + length * np.arange(rows)[:, None]
    valid = (times > 1) & (times < length - 3) & found.present.take(below)
    valid &= np.roll(valid, 1, axis=1) & np.roll(valid, -1, axis=1)
    t, (a, b, c, d) = (times % 1).astype(np.float32), (matched.take(below + step) for step in range(-1, 3))
    symbols = (b + t * (c - b) + (t * (t - 1) / 6) * ((2 - t) * (a - 2 * b + c) + (t + 1) * (b - 2 * c + d))) * valid
    level = np.sqrt(power(symbols).sum(axis=1) / valid.sum(axis=1).clip(1)) + 1e-20
    return symbols / level[:, None].astype(np.float32), valid


def _mean_power(found: Survey) -> FloatArray:
    return (power(found.weighted).sum(axis=1) / found.count)[:, None].astype(np.float32) * found.present


def constellation(found: Survey) -> Constellation:
    symbols, valid = _symbols(found)
    count, rate = valid.sum(axis=1).clip(1), found.clock.frequency
    noise = found.band.noise * rate
    signal = (1 - noise / (noise + 1 - found.band.noise)).clip(0.4)  # its share of the symbols' power
    size, square = np.abs(symbols), symbols * symbols
    fourth = square * square
    eighth = fourth * fourth / (size**2 * power(square) + 1e-6) * (1 / (size + 1e-6))

    def mean(values: np.ndarray) -> FloatArray:
        return (values * valid).sum(axis=1) / count

    features, lines = {}, {}
    for order, values in ((2, square), (4, fourth), (8, eighth)):
        line = lines[order] = strongest(centred_spectrum(values), -0.5, 0.5)
        features[f"power_{order}"] = (np.sqrt(line.height) / (np.abs(values).sum(axis=1) + 1e-6)).clip(0, 1)
        features[f"power_{order}_sure"] = sureness(line.height / (power(values).sum(axis=1) + 1e-6))
    certainty = lines[4].height / (power(fourth).sum(axis=1) + 1e-6)
    features["power_4_offset"] = np.abs(lines[4].frequency) * (certainty > 14)

    flat = features["power_2"] > 0.4
    carrier = np.where(flat, lines[2].frequency / 2, lines[4].frequency / 4)
    moments = cumulants(symbols, carrier, count)
    features["c40"] = (np.abs(moments["c40"]) / signal**2).clip(0, 2.2)
    features["c42"] = (-moments["c42"] / signal**2).clip(0, 2.2)
    features["envelope_spread"] = np.sqrt((1 - mean(size) ** 2).clip(0, 0.3))
    for ring in RINGS:
        features[f"ring_{ring}"] = np.sqrt(mean((1 - np.abs(size - ring) / 0.25).clip(0)))

    # On a grid of m levels, cos(pi (x / step + 1)) is 1 at every point.
    turn = np.where(flat, np.angle(moments["c20"]) / 2, np.angle(-moments["c40"]) / 4)
    upright = (
        symbols * phasors(-carrier, symbols.shape[1]) * (np.exp(-1j * turn) / np.sqrt(signal))[:, None].astype("c8")
    )
    for name, step in (("qam16", 10**-0.5), ("qam64", 42**-0.5)):
        grid = np.cos(np.float32(np.pi / step) * upright.view(np.float32))
        features[name] = (-mean(grid[:, ::2] + grid[:, 1::2]) / 2 * ~flat).clip(-0.3, 0.8)
    features["pam4"] = (-mean(np.cos(np.float32(np.pi * 5**0.5) * upright.real)) * flat).clip(-0.8, 0.8)
    return Constellation(features, lines[4].frequency * rate / 4)


def sureness(height: FloatArray) -> FloatArray:
    """A line's height over its background, from 0 where noise often reaches it to 1 where there is no doubt."""
    return (np.log(np.maximum(height, 7) / 7) / np.log(8)).clip(0, 1)
