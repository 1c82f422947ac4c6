"""Level, carrier and phase: what is taken out of a window before its shape is looked at."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .complex_ops import EPSILON, Pair, matrix_pair, phasor


@dataclass(frozen=True)
class Reference:
    """What the training bursts have in common."""

    waveform: np.ndarray  # complex (samples,): their mean, once aligned
    lead: int  # samples before the turn-on
    lags: list[int]  # rising; each refines the carrier estimate of the one before
    lag_phases: list[float]  # the phase that the modulation alone gives each lag
    dispersive: bool  # wide and noise-like, as OFDM is, so echoes reshape it
    decimation: int  # window samples averaged into each sample of the above
    window: int  # samples before that


class Aligned(NamedTuple):
    """Windows of unit power, shaped (windows, samples), and the carrier of each in cycles per sample."""

    received: Pair  # the carrier is still in it
    baseband: Pair
    carrier: Tensor


class Aligner(nn.Module):
    ticks: Tensor
    matched: Tensor

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.lags = list(zip(reference.lags, reference.lag_phases, strict=True))
        ticks = -2 * math.pi * (torch.arange(len(reference.waveform)) - reference.lead)
        self.register_buffer("ticks", ticks, persistent=False)
        self.register_buffer("matched", matrix_pair(reference.waveform.conj()[:, None]), persistent=False)

    def forward(self, windows: Tensor) -> Aligned:
        """Shape of `windows`: (windows, samples, 2), I then Q, at any level."""
        raw = Pair(*windows.transpose(1, 2).contiguous().unbind(1))
        unit = raw.scaled(torch.rsqrt(raw.power().mean(1, keepdim=True) + 1e-30))
        carrier = torch.zeros_like(unit.re[:, :1])
        for lag, phase in self.lags:
            turns = (unit.cut(lag, None).times_conj(unit.cut(0, -lag)).total().angle() - phase) / (2 * math.pi)
            error = turns - carrier * lag
            carrier = carrier + (error - error.round()) / lag
        still = unit.times(phasor(carrier * self.ticks))
        match = still.dot(self.matched)
        turn = match.scaled(torch.rsqrt(match.power() + EPSILON))
        return Aligned(unit.times_conj(turn), still.times_conj(turn), carrier)
