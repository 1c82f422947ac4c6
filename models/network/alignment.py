"""Level, carrier and phase: what is taken out of a window before its shape is looked at."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .complex_ops import EPSILON, Pair, matrix_pair, phasor

EARLY_TAPS, LATE_TAPS = 3, 7  # of the equaliser about the strongest path, where there are echoes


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
    rate: float = 1.0  # of the windows, as a share of the rate that the carrier feature counts in
    channel: float = 1.0  # the width about zero to which the windows, and so their noise, were filtered
    matched: bool = False  # the waveform is taken out before the carrier is measured, which its keying would bias


class Aligned(NamedTuple):
    """Windows of unit power, shaped (windows, samples), and the carrier of each in cycles per sample."""

    received: Pair  # the carrier is still in it
    baseband: Pair
    carrier: Tensor


class Aligner(nn.Module):
    ticks: Tensor
    matched: Tensor
    waveform: Tensor
    lag_phases: Tensor

    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.lags, self.unkeyed = reference.lags, reference.matched
        ticks = -2 * math.pi * (torch.arange(len(reference.waveform)) - reference.lead)
        self.register_buffer("ticks", ticks, persistent=False)
        self.register_buffer("matched", matrix_pair(reference.waveform.conj()[:, None]), persistent=False)
        parts = np.array([np.real(reference.waveform), np.imag(reference.waveform)])
        self.register_buffer("waveform", torch.tensor(parts, dtype=torch.float32), persistent=False)
        self.register_buffer("lag_phases", torch.tensor(reference.lag_phases), persistent=False)

    def forward(self, raw: Pair) -> Aligned:
        """Shape of `raw`: (windows, samples), at any level."""
        strength = raw.power().mean(1, keepdim=True) + 1e-30
        tone = raw.times_conj(Pair(*self.waveform)) if self.unkeyed else raw
        sums = [tone.cut(lag, None).times_conj(tone.cut(0, -lag)).total() for lag in self.lags]
        steps = Pair(*(torch.cat(parts, 1) / strength for parts in zip(*sums, strict=True)))
        turns = ((steps.angle() - self.lag_phases) / (2 * math.pi)).split(1, dim=1)
        carrier = (turns[0] - turns[0].round()) / self.lags[0]
        for lag, own in zip(self.lags[1:], turns[1:], strict=True):
            error = own - carrier * lag
            carrier = carrier + (error - error.round()) / lag
        still, gain = raw.times(phasor(carrier * self.ticks)), torch.rsqrt(strength)
        match = still.dot(self.matched).scaled(gain)
        turn = match.scaled(gain * torch.rsqrt(match.power() + EPSILON))
        return Aligned(raw.times_conj(turn), still.times_conj(turn), carrier)
