"""Transmitters of many made-up designs, as a cheap receiver hears them on many days."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, FloatArray
from ..detection.burst import Burst
from ..tuner import Band
from .hardware import Hardware, Tolerances
from .propagation import complex_noise
from .waveforms import keyed

RATE_HZ = 250e3
QUIET = 64  # samples on each side of a burst
PULSES = 32
PACKET_SAMPLES = 5000
RESONATORS = 0.7  # the share of pulsed designs that have no crystal
RESONATOR_WANDER_HZ = 600.0  # from one burst to the next, at 433.92 MHz
CRYSTAL_WANDER_HZ = 60.0
DETECTOR_ERROR_HZ = 200.0
UNIT_SPREAD = 0.02  # of a pulse's length and of the deviation, between units of one design
DAY_SPREAD = 0.002  # of the same, between days
SNR_DB = 9.0, 24.0


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


class Sent(NamedTuple):
    """One burst before the receiver's noise, at unit power while it is on."""

    samples: Complex64Array
    carrier_hz: float
    bandwidth_hz: float


@dataclass(frozen=True)
class Design:
    """What the units of one product share. With no deviation, it keys its carrier on and off."""

    seed: int
    symbol_s: float
    pause: int  # symbols between pulses, at the least
    by_width: bool  # the bits are in the pulses' lengths, or else in the pauses
    fixed: bool  # a packet begins with a preamble, or else with any bits
    edge_s: float
    deviation_hz: float
    offset_hz: float
    wander_hz: float
    tolerances: Tolerances

    @staticmethod
    def draw(seed: int, pulsed: bool) -> "Design":
        rng = np.random.default_rng([seed, pulsed])
        resonator = pulsed and rng.random() < RESONATORS
        symbol_s = _log_uniform(rng, 100e-6, 800e-6) if pulsed else _log_uniform(rng, 40e-6, 1e-3)
        wander_hz = RESONATOR_WANDER_HZ if resonator else CRYSTAL_WANDER_HZ
        tolerances = Tolerances(
            carrier_hz=6 * wander_hz,  # a tenth of which it moves from day to day
            settling_s=_log_uniform(rng, 15e-6, 200e-6),
            clock=1e-3,
            transient_gain=0.3,
            transient_deg=60.0 if resonator else 20.0,
            edge=0.3,
        )
        return Design(
            seed,
            symbol_s,
            int(rng.integers(1, 4)),
            rng.random() < 0.5,
            rng.random() < 0.5,
            _log_uniform(rng, 3e-6, 20e-6),
            0.0 if pulsed else _log_uniform(rng, max(10e3, 0.7 / symbol_s), 60e3),
            rng.uniform(-40e3, 40e3),
            wander_hz,
            tolerances,
        )

    def send(self, unit: int, day: int, rng: np.random.Generator) -> Sent:
        hardware = Hardware.draw(self.tolerances, 1.0, (self.seed, unit), day)
        trim = UNIT_SPREAD * np.random.default_rng([self.seed, unit, 2]).normal()
        trim += DAY_SPREAD * np.random.default_rng([self.seed, unit, 3, day]).normal()
        ideal, since_on_s = (self._packet if self.deviation_hz else self._pulses)(hardware, trim, rng)
        samples = hardware.transmit(ideal[None], since_on_s[None], 1.0, RATE_HZ, rng)[0]
        carrier_hz = rng.normal(self.offset_hz + hardware.carrier_hz, self.wander_hz)
        samples *= np.exp(2j * np.pi * (carrier_hz / RATE_HZ * np.arange(len(samples)) + rng.random()))
        return Sent(samples.astype(np.complex64), carrier_hz, 2 * (self.deviation_hz + 1 / self.symbol_s))

    def _times(self, seconds: float, hardware: Hardware, rng: np.random.Generator) -> FloatArray:
        index = np.arange(round(seconds * RATE_HZ) + 2 * QUIET) - QUIET + rng.random()
        return index / RATE_HZ * (1 + hardware.clock)

    def _pulses(self, hardware: Hardware, trim: float, rng: np.random.Generator) -> tuple[np.ndarray, FloatArray]:
        bits = rng.integers(0, 2, PULSES)
        lengths = np.c_[1 + bits * self.by_width, self.pause + (1 - bits if self.by_width else bits)].ravel()
        chips = np.repeat(np.resize([1, 0], len(lengths)), lengths)[None]
        time_s = self._times(chips.size * self.symbol_s, hardware, rng)
        # An oscillator that is slow to start shortens each pulse, and lengthens the pause by as much.
        late_s = max(0.05 + trim, 0) * self.symbol_s
        edges = (
            keyed(chips, time_s[None] - delay_s, self.symbol_s, self.edge_s, hardware)[0] for delay_s in (0, late_s)
        )
        envelope = np.minimum(*edges)
        starts_s = (lengths.cumsum() - lengths)[::2] * self.symbol_s + late_s - 2 * self.edge_s
        since_on_s = time_s - starts_s[(np.searchsorted(starts_s, time_s) - 1).clip(0)]
        return envelope.astype(complex), np.where(envelope > 0.01, since_on_s, -1.0)

    def _packet(self, hardware: Hardware, trim: float, rng: np.random.Generator) -> tuple[np.ndarray, FloatArray]:
        time_s = self._times(seconds := max(PACKET_SAMPLES / RATE_HZ, 48 * self.symbol_s), hardware, rng)
        bits = rng.integers(0, 2, (1, int(seconds / self.symbol_s) + 1))
        if self.fixed:
            bits[0, :16] = np.arange(16) % 2
        tones = 2 * keyed(bits, time_s[None], self.symbol_s, self.edge_s, hardware)[0] - 1
        phase = 2 * np.pi * np.cumsum(tones) * self.deviation_hz * (1 + trim) / RATE_HZ
        envelope = keyed(np.ones((1, 1)), time_s[None], seconds, self.edge_s, hardware)[0]
        return envelope * np.exp(1j * phase), np.where(envelope > 0.01, time_s + 2 * self.edge_s, -1.0)


def received(sent: Sent, snr_db: float, rng: np.random.Generator) -> Burst:
    """As the detector would cut it. About half overdrive the converter, and turn-on and carrier are a little off."""
    noisy = sent.samples + np.float32(10 ** (-snr_db / 20)) * complex_noise(rng, sent.samples.shape)
    limit = rng.uniform(0.6, 2.0)
    samples = noisy.view(np.float32).clip(-limit, limit).view(np.complex64)
    lead, extent = QUIET + round(rng.normal(0, 1.5)), len(samples) - 2 * QUIET
    carrier = rng.normal(sent.carrier_hz, DETECTOR_ERROR_HZ) / RATE_HZ
    return Burst(0, extent, samples, Band(RATE_HZ), lead, extent, snr_db, carrier, bandwidth_hz=sent.bandwidth_hz)
