"""Physical measurements of a window. They need no training, so they respond to strangers as to known emitters."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .alignment import Reference
from .complex_ops import Pair, matrix_pair, phasor

SEGMENTS = 8
MIN_QUIET = 8  # samples needed before the turn-on to read the noise there


def _segments(reference: Reference) -> Tensor:
    """Overlapping weights over time, narrow just after the turn-on. Shape: (samples, SEGMENTS)."""
    length = len(reference.waveform)
    body = length - reference.lead
    knots = reference.lead + body * np.linspace(0, 1, SEGMENTS) ** 2.2
    weights = np.stack([np.interp(np.arange(length), knots, peak) for peak in np.eye(SEGMENTS)], axis=1)
    return torch.tensor(weights / weights.sum(axis=0), dtype=torch.float32)


def _delayed(waveform: np.ndarray, reach: int) -> np.ndarray:
    padded = np.pad(waveform, reach, mode="edge")
    return np.stack([padded[shift : shift + len(waveform)] for shift in range(2 * reach + 1)], axis=1)


class Fit(NamedTuple):
    taps: Pair
    expected: Pair
    residual: Pair


class Equaliser(nn.Module):
    """Explains a window as the reference through a short filter. What is left, no channel could have caused."""

    solver: Tensor
    delayed: Tensor
    ticks: Tensor

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.reach = 7 if reference.dispersive else 1
        delayed = _delayed(reference.waveform, self.reach)
        gram = delayed.conj().T @ delayed
        solver = np.linalg.solve(gram + (1e-3 * gram[0, 0].real + 1e-9) * np.eye(len(gram)), delayed.conj().T)
        self.register_buffer("solver", matrix_pair(solver.T), persistent=False)
        self.register_buffer("delayed", matrix_pair(delayed.T), persistent=False)
        self.register_buffer("ticks", 2 * np.pi * torch.arange(len(delayed)), persistent=False)

    def forward(self, baseband: Pair) -> Fit:
        taps = baseband.dot(self.solver)
        expected = taps.dot(self.delayed)
        return Fit(taps, expected, baseband.minus(expected))

    def refine(self, baseband: Pair, carrier: Tensor) -> tuple[Pair, Tensor]:
        """Take out the phase ramp that is left against the fit, since echoes bias the first carrier estimate."""
        expected = self(baseband).expected
        weight = expected.power()
        ticks = self.ticks - (weight * self.ticks).sum(1, keepdim=True) / (weight.sum(1, keepdim=True) + 1e-6)
        slope = (baseband.times_conj(expected).im * ticks).sum(1, keepdim=True)
        slope = slope / ((weight * ticks * ticks).sum(1, keepdim=True) + 1e-6)
        return baseband.times_conj(phasor(slope * ticks)), carrier + slope


class NoiseMeter(nn.Module):
    """Noise as a share of the window's power: the least of three readings, each too high for some signals."""

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.quiet = reference.lead * 2 // 3 if reference.lead * 2 // 3 >= MIN_QUIET else 0

    def forward(self, amplitude: Tensor, fit: Fit) -> Tensor:
        roughness = (amplitude[:, 1:] - amplitude[:, :-1]).square().mean(1, keepdim=True)
        noise = torch.minimum(fit.residual.power().mean(1, keepdim=True), 2 * roughness)
        if self.quiet:
            noise = torch.minimum(noise, amplitude[:, : self.quiet].square().mean(1, keepdim=True))
        return noise


class ResidualMeasures(nn.Module):
    """Image, compression, DC leak and turn-on, read from what the equaliser leaves. For a fixed preamble.

    Each is the least-squares amount of one distortion of the reference, heard through the window's own channel.
    """

    probes: Tensor
    grams: Tensor
    count = 2 * (3 + SEGMENTS)

    def __init__(self, reference: Reference, reach: int) -> None:
        super().__init__()
        waveform, segments = reference.waveform, _segments(reference).numpy()
        on = 1.0 * (np.arange(len(waveform)) >= reference.lead)
        shapes = [waveform.conj(), waveform * np.abs(waveform) ** 2, on, *(waveform * (segments / segments.max(0)).T)]
        linear = np.linalg.qr(_delayed(waveform, reach))[0]
        probes = [_delayed(shape, reach) for shape in shapes]
        probes = [probe - linear @ (linear.conj().T @ probe) for probe in probes]
        grams = [probe.conj().T @ probe for probe in probes]
        self.register_buffer("probes", matrix_pair(np.hstack(probes).conj()), persistent=False)
        self.register_buffer("grams", matrix_pair(np.hstack([gram.T for gram in grams])), persistent=False)

    def forward(self, baseband: Pair, amplitude: Tensor, fit: Fit) -> Tensor:
        def per_shape(products: Pair) -> Pair:
            rows = Pair(*(part.unflatten(1, (self.count // 2, -1)) for part in products))
            return Pair(*(part.sum(2) for part in rows.times_conj(Pair(*(part[:, None] for part in fit.taps)))))

        energy = per_shape(fit.taps.dot(self.grams)).re
        return torch.cat(per_shape(baseband.dot(self.probes)).scaled(1 / (energy + 1e-3)), 1)


class LevelMeasures(nn.Module):
    """Turn-on, edges and leakage, read by sorting samples into on, off and between. For any payload."""

    segments: Tensor
    count = 3 * SEGMENTS + 8

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.register_buffer("segments", _segments(reference), persistent=False)

    def forward(self, baseband: Pair, amplitude: Tensor, fit: Fit) -> Tensor:
        strength = amplitude * amplitude
        level = (strength * amplitude).mean(1, keepdim=True) + 1e-6  # of the samples that are on, as power is 1
        height = amplitude / level
        on = (5 * height - 3).clamp(0, 1)
        off = (2 - 5 * height).clamp(0, 1)
        weight = (on @ self.segments + 0.01) * level
        columns = [(part * on) @ self.segments / weight for part in baseband]
        columns.append(height @ self.segments)
        columns += [(part * off).mean(1, keepdim=True) / (off.mean(1, keepdim=True) + 0.01) for part in baseband]
        between = (1 - on - off)[:, 2:-2]
        rising = between * ((height[:, 4:] - height[:, :-4]) * 4 + 0.5).clamp(0, 1)
        for edge in (rising, between - rising):
            columns += [edge.mean(1, keepdim=True)]
            columns += [(part[:, 2:-2] * edge).mean(1, keepdim=True) for part in baseband]
        return torch.cat(columns, 1)
