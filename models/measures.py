"""Physical measurements of a window. They need no training, so they respond to strangers as to known emitters."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .alignment import Reference
from .complex_ops import Pair, matrix_pair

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

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.reach = 7 if reference.dispersive else 1
        delayed = _delayed(reference.waveform, self.reach)
        gram = delayed.conj().T @ delayed
        solver = np.linalg.solve(gram + (1e-3 * gram[0, 0].real + 1e-9) * np.eye(len(gram)), delayed.conj().T)
        self.register_buffer("solver", matrix_pair(solver.T), persistent=False)
        self.register_buffer("delayed", matrix_pair(delayed.T), persistent=False)

    def forward(self, baseband: Pair) -> Fit:
        taps = baseband.dot(self.solver)
        expected = taps.dot(self.delayed)
        return Fit(taps, expected, baseband.minus(expected))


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
    """Image, compression, DC leak and turn-on, read from what the equaliser leaves. For a fixed preamble."""

    probes: Tensor
    segments: Tensor
    count = 6 + 2 * SEGMENTS

    def __init__(self, reference: Reference, reach: int) -> None:
        super().__init__()
        waveform = reference.waveform
        shapes = [waveform.conj(), waveform * np.abs(waveform) ** 2, 1.0 * (np.arange(len(waveform)) > reference.lead)]
        probes = np.hstack([_delayed(shape, reach).conj() for shape in shapes]) / len(waveform)
        self.register_buffer("probes", matrix_pair(probes), persistent=False)
        self.register_buffer("segments", _segments(reference), persistent=False)

    def forward(self, baseband: Pair, amplitude: Tensor, fit: Fit) -> Tensor:
        probed = fit.residual.dot(self.probes)
        width = fit.taps.re.shape[1]
        found = [probed.cut(start, start + width).times_conj(fit.taps).total() for start in range(0, 3 * width, width)]
        gains = fit.residual.times_conj(fit.expected)
        weight = fit.expected.power() @ self.segments + 0.1
        return torch.cat([*(part for pair in found for part in pair), *(g @ self.segments / weight for g in gains)], 1)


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
