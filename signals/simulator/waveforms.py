"""Ideal waveforms. Payloads are drawn afresh for each burst and never depend on the sender.

Each function takes times since turn-on, shaped (bursts, samples), and returns the baseband signal and the time since
the transmitter last turned on, negative while it is off.
"""

import numpy as np

from .. import ofdm
from ..arrays import FloatArray
from ..detection.adsb import frames
from .hardware import Hardware

Waveform = tuple[np.ndarray, FloatArray]

WIFI_PACKET_S = 24e-6
OOK_CHIP_S = 500e-6
OOK_BITS = 32


def keyed(chips: np.ndarray, time_s: FloatArray, chip_s: float, edge_s: float, hardware: Hardware) -> FloatArray:
    """Envelope of on-off chips with smooth edges. Shapes: (bursts, chips), (bursts, samples) -> (bursts, samples)."""
    padded = np.pad(chips, ((0, 0), (2, 2))).astype(float)
    boundary = np.rint(time_s / chip_s).astype(int).clip(-1, chips.shape[1] + 1)
    before, after = (np.take_along_axis(padded, boundary + offset, axis=1) for offset in (1, 2))
    edge = edge_s * np.where(after > before, hardware.rise, hardware.fall)
    return before + (after - before) * (1 + np.tanh((time_s - boundary * chip_s) / edge)) / 2


def adsb_frames(bits: np.ndarray, time_s: FloatArray, hardware: Hardware) -> Waveform:
    """Mode S pulse-position frames carrying `bits`, shaped (bursts, 112)."""
    chips = frames.chips_of(bits)
    on = time_s < frames.FRAME_S
    return keyed(chips, time_s, frames.CHIP_S, 60e-9, hardware).astype(complex), np.where(on, time_s, -1.0)


def adsb(time_s: FloatArray, hardware: Hardware, rng: np.random.Generator) -> Waveform:
    """Extended squitters whose address and data are random in every frame."""
    bits = rng.integers(0, 2, (len(time_s), 112))
    bits[:, :5] = [1, 0, 0, 0, 1]
    return adsb_frames(bits, time_s, hardware)


def wifi(time_s: FloatArray, hardware: Hardware, rng: np.random.Generator) -> Waveform:
    """The OFDM preamble and two symbols of random QPSK."""
    data = np.exp(0.5j * np.pi * (rng.integers(0, 4, (2, len(time_s), 53)) + 0.5)) * (ofdm.SUBCARRIERS != 0)
    signal = ofdm.preamble(time_s)
    for begin_s, symbols in zip((16e-6, 20e-6), data, strict=True):
        signal += ofdm.field(symbols, time_s, begin_s, begin_s + 4e-6, guard_s=0.8e-6)
    return signal, np.where(time_s < WIFI_PACKET_S, time_s, -1.0)


def ook(time_s: FloatArray, hardware: Hardware, rng: np.random.Generator) -> Waveform:
    """A sensor's packet: equal pulses, with each bit in the pause after one. The oscillator restarts every pulse."""
    positions = np.pad(3 + 2 * rng.integers(0, 2, (len(time_s), OOK_BITS)), ((0, 0), (1, 0))).cumsum(axis=1)
    chips = np.zeros((len(time_s), 5 * OOK_BITS + 1))
    np.put_along_axis(chips, positions, 1, axis=1)
    envelope = keyed(chips, time_s, OOK_CHIP_S, 12e-6, hardware)
    # Time counts from a little before each pulse, so that its whole rising edge is inside the transient.
    early = 0.06 * OOK_CHIP_S
    late = (time_s + early) % OOK_CHIP_S
    inside = np.take_along_axis(chips, ((time_s + early) // OOK_CHIP_S).astype(int).clip(0, 5 * OOK_BITS), axis=1)
    since_on_s = np.where(inside > 0, late, late + OOK_CHIP_S)
    return envelope.astype(complex), np.where(envelope > 0.01, since_on_s, -1.0)
