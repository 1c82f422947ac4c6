"""Physical measurements of a window. They need no training, so they respond to strangers as to known emitters."""

from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .alignment import EARLY_TAPS, LATE_TAPS, Reference
from .complex_ops import Pair, matrix_pair

SEGMENTS = 8
SETTLING = (0.05, 0.2)  # time constants of a turn-on, as shares of the window
MIN_QUIET = 8  # samples needed before the turn-on to read the noise there


def _segments(reference: Reference) -> Tensor:
    """Overlapping weights over time, narrow just after the turn-on. Shape: (samples, SEGMENTS)."""
    length = len(reference.waveform)
    body = length - reference.lead
    knots = reference.lead + body * np.linspace(0, 1, SEGMENTS) ** 2.2
    weights = np.stack([np.interp(np.arange(length), knots, peak) for peak in np.eye(SEGMENTS)], axis=1)
    return torch.tensor(weights / weights.sum(axis=0), dtype=torch.float32)


def _delayed(waveform: np.ndarray, reference: Reference) -> np.ndarray:
    """One column for each tap of the equaliser."""
    early, late = (0, EARLY_TAPS + LATE_TAPS) if reference.dispersive else (1, 1)
    padded = np.pad(waveform, (late, early), mode="edge")
    return np.stack([padded[shift : shift + len(waveform)] for shift in range(early + late + 1)], axis=1)


class Fit(NamedTuple):
    taps: Pair
    expected: Pair
    residual: Pair


class Equaliser(nn.Module):
    """Explains a window as the reference through a short filter. What is left, no channel could have caused."""

    solver: Tensor
    delayed: Tensor
    ramped: Tensor
    ramp_gram: Tensor
    ticks: Tensor

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        delayed = _delayed(reference.waveform, reference)
        gram = delayed.conj().T @ delayed
        solver = np.linalg.solve(gram + (1e-3 * gram[0, 0].real + 1e-9) * np.eye(len(gram)), delayed.conj().T)
        weight = np.abs(delayed).mean(axis=1) ** 2 + 1e-9
        ticks = 2 * np.pi * (np.arange(len(delayed)) - np.average(np.arange(len(delayed)), weights=weight))
        ramped = delayed * ticks[:, None]
        ramped -= delayed @ (solver @ ramped)
        self.register_buffer("ramped", matrix_pair(ramped.conj()), persistent=False)
        self.register_buffer("ramp_gram", matrix_pair(ramped.T @ ramped.conj()), persistent=False)
        self.register_buffer("solver", matrix_pair(solver.T), persistent=False)
        self.register_buffer("delayed", matrix_pair(delayed.T), persistent=False)
        self.register_buffer("ticks", torch.tensor(ticks, dtype=torch.float32), persistent=False)

    def forward(self, baseband: Pair) -> Fit:
        taps = baseband.dot(self.solver)
        expected = taps.dot(self.delayed)
        return Fit(taps, expected, baseband.minus(expected))

    def refine(self, baseband: Pair, carrier: Tensor) -> tuple[Pair, Tensor]:
        """Take out the phase ramp that is left against the fit, since echoes bias the first carrier estimate."""
        taps = baseband.dot(self.solver)
        slope = baseband.dot(self.ramped).times_conj(taps).im.sum(1, keepdim=True)
        slope = slope / (taps.dot(self.ramp_gram).times_conj(taps).re.sum(1, keepdim=True) + 1e-6)
        angle = slope * self.ticks  # small, so that its cosine is 1
        return Pair(baseband.re + baseband.im * angle, baseband.im - baseband.re * angle), carrier + slope


class NoiseMeter(nn.Module):
    """Noise as a share of the window's power: the least of three readings, each too high for some signals."""

    basis: Tensor

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.quiet = reference.lead * 2 // 3 if reference.lead * 2 // 3 >= MIN_QUIET else 0
        self.lag = ceil(1 / (reference.channel * reference.decimation))  # at which the noise is no longer correlated
        basis = np.linalg.qr(_delayed(reference.waveform, reference))[0] / np.sqrt(len(reference.waveform))
        self.register_buffer("basis", matrix_pair(basis.conj()), persistent=False)

    def forward(self, baseband: Pair, strength: Tensor, amplitude: Tensor, slope: Tensor) -> Tensor:
        if self.lag > 1:
            slope = amplitude[:, self.lag :] - amplitude[:, : -self.lag]
        explained = baseband.dot(self.basis).power().sum(1, keepdim=True)
        unexplained = (strength.mean(1, keepdim=True) - explained).clamp(min=0)
        noise = torch.minimum(unexplained, 2 * (slope * slope).mean(1, keepdim=True))
        if self.quiet:
            noise = torch.minimum(noise, strength[:, : self.quiet].mean(1, keepdim=True))
        return noise


class ResidualMeasures(nn.Module):
    """Image, compression, DC leak and turn-on, read from what the equaliser leaves. For a fixed preamble.

    Each is the least-squares amount of one distortion of the reference, heard through the window's own channel.
    A channel can hide a distortion, so each complex amount comes with its variance, relative to the noise.
    """

    probes: Tensor
    adder: Tensor
    grams: Tensor
    crosstalk: Tensor
    distortions = 3 + len(SETTLING)
    count = 2 * distortions

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        waveform = reference.waveform
        since_on = (np.arange(len(waveform)) - reference.lead + EARLY_TAPS) / len(waveform)
        shapes = [waveform.conj(), waveform * np.abs(waveform) ** 2, 1.0 * (since_on >= 0)]
        shapes += [waveform * np.exp(-since_on.clip(0) / settling) for settling in SETTLING]
        linear = np.linalg.qr(_delayed(waveform, reference))[0]
        probes = [_delayed(shape, reference) for shape in shapes]
        probes = np.array([probe - linear @ (linear.conj().T @ probe) for probe in probes])
        # Mixed so that they are orthonormal without echoes, which leaves little crosstalk with them.
        mixing = np.linalg.pinv(np.linalg.qr(probes[:, :, -1 - EARLY_TAPS].T)[1])
        probes = list(np.einsum("knt,kj->jnt", probes, mixing))
        grams, joined = [probe.conj().T @ probe for probe in probes], np.hstack(probes)
        self.register_buffer("probes", matrix_pair(joined.conj()), persistent=False)
        self.register_buffer("crosstalk", matrix_pair(joined.T @ joined.conj()), persistent=False)
        adder = torch.eye(self.distortions).repeat_interleave(linear.shape[1], 0)
        self.register_buffer("adder", adder, persistent=False)
        self.register_buffer("grams", matrix_pair(np.hstack([gram.T for gram in grams])), persistent=False)

    def forward(self, baseband: Pair, fit: Fit) -> tuple[Tensor, Tensor]:
        """Shapes: (windows, count) real then imaginary parts, and (windows, distortions) variances."""
        taps = Pair(*(part.repeat(1, self.distortions) for part in fit.taps))

        def per_shape(products: Pair) -> Pair:
            return Pair(*(part @ self.adder for part in products.times_conj(taps)))

        variances = 1 / (per_shape(fit.taps.dot(self.grams)).re.abs() + 1e-3)
        products = baseband.dot(self.probes)
        alone = per_shape(products).scaled(variances)
        # One Jacobi step towards the joint solution, as ONNX cannot invert a matrix.
        explained = Pair(*(part @ self.adder.T for part in alone)).times(taps).dot(self.crosstalk)
        excess = per_shape(explained.minus(products)).scaled(variances)
        return torch.cat(alone.minus(excess), 1), variances


class LevelMeasures(nn.Module):
    """Turn-on, edges and leakage, read by sorting samples into on, off and between. For any payload."""

    segments: Tensor
    count = 3 * SEGMENTS + 8

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.register_buffer("segments", _segments(reference), persistent=False)

    def forward(self, baseband: Pair, strength: Tensor, amplitude: Tensor) -> Tensor:
        level = (strength * amplitude).mean(1, keepdim=True) + 1e-6  # of the samples that are on, as power is 1
        height = amplitude / level
        on = (5 * height - 3).clamp(0, 1)
        off = (2 - 5 * height).clamp(0, 1)
        weight = (on @ self.segments + 0.01) * level
        columns = [(part * on) @ self.segments / weight for part in baseband]
        columns.append(height @ self.segments)
        columns += [(part * off).mean(1, keepdim=True) / (off.mean(1, keepdim=True) + 0.01) for part in baseband]
        between = 1 - on - off
        rising = between * functional.hardsigmoid(24 * functional.pad(height[:, 4:] - height[:, :-4], (2, 2)))
        for edge in (rising, between - rising):
            columns += [edge.mean(1, keepdim=True)]
            columns += [(part * edge).mean(1, keepdim=True) for part in baseband]
        return torch.cat(columns, 1)
