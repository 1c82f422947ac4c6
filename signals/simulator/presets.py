"""The simulated kinds of transmitter, and bursts from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Complex64Array, FloatArray
from ..errors import InputError
from . import waveforms
from .hardware import Hardware, Tolerances
from .propagation import complex_noise, through_channel, through_receiver

LEVEL = 0.25  # of full scale
CARRIER_JITTER = 0.3  # of the carrier tolerance, from burst to burst


@dataclass(frozen=True)
class Preset:
    waveform: Callable[[FloatArray, Hardware, np.random.Generator], waveforms.Waveform]
    rate_hz: float
    centre_hz: float
    lead: int  # samples before the turn-on
    length: int  # samples that hold a whole burst
    row: int | None  # samples kept of a cut burst; None where bursts are written as a recording
    tolerances: Tolerances
    peak: float = 1.0
    echo_power: float = 0.0
    snr_db: float = 20.0
    spread: float = 1.0  # multiplies every tolerance but the carrier's


PRESETS = {
    # The spread puts PSGRNN near the 90% that its paper reports. Published figures depend on it.
    "adsb": Preset(waveforms.adsb, 32e6, 1090e6, 64, 4096, 4096, Tolerances(10e3, settling_s=10e-6), spread=3.0),
    "wifi": Preset(
        waveforms.wifi, 25e6, 2462e6, 8, 640, 256, Tolerances(carrier_hz=25e3, settling_s=1e-6), 2.0, echo_power=0.2
    ),
    "ook": Preset(
        waveforms.ook, 250e3, 433.92e6, 64, 20_480, None, Tolerances(carrier_hz=8e3, settling_s=100e-6, clock=3e-3)
    ),
}


def preset_named(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise InputError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name.lower()]


@dataclass(frozen=True)
class Simulator:
    """A population of transmitters, as one receiver hears them on one day."""

    preset: Preset
    emitter_seed: int = 0
    day: int = 0
    receiver: int = 0
    impairments: float = 1.0

    def hardware(self, emitter: int) -> Hardware:
        scale = self.impairments * self.preset.spread
        return Hardware.draw(self.preset.tolerances, scale, (self.emitter_seed, emitter), self.day)

    def clean(self, emitter: int, count: int, rng: np.random.Generator, length: int | None = None) -> Complex64Array:
        """Bursts without the receiver's noise. Shape: (count, length), by default the whole burst."""
        preset, hardware = self.preset, self.hardware(emitter)
        index = np.arange(length or preset.length) - preset.lead + rng.uniform(-0.5, 0.5, (count, 1))
        time_s = index / preset.rate_hz
        ideal, since_on_s = preset.waveform(time_s * (1 + hardware.clock), hardware, rng)
        return self.relay(emitter, ideal, since_on_s, rng)

    def relay(
        self, emitter: int, ideal: np.ndarray, since_on_s: FloatArray, rng: np.random.Generator
    ) -> Complex64Array:
        """Send any waveform through one emitter's hardware, the channel and the receiver."""
        preset, hardware = self.preset, self.hardware(emitter)
        sent = hardware.transmit(ideal, since_on_s, preset.peak, preset.rate_hz, rng)
        carrier_hz = rng.normal(hardware.carrier_hz, CARRIER_JITTER * preset.tolerances.carrier_hz, (len(sent), 1))
        sent = sent * np.exp(2j * np.pi * carrier_hz / preset.rate_hz * np.arange(sent.shape[1]))
        heard = through_channel(sent, preset.echo_power, self.day, self.receiver, rng)
        heard = through_receiver(heard, preset.rate_hz, preset.centre_hz, self.receiver)
        return (LEVEL * heard).astype(np.complex64)

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Complex64Array:
        return np.multiply(complex_noise(rng, shape), LEVEL * 10 ** (-self.preset.snr_db / 20))

    def bursts(self, emitter: int, count: int, seed: int) -> Complex64Array:
        """Cut bursts with noise. Shape: (count, samples)."""
        rng = np.random.default_rng([seed, emitter, self.day, self.receiver])
        length = self.preset.row or self.preset.length
        step = max(1, (1 << 20) // length)
        clean = [self.clean(emitter, min(step, count - done), rng, length) for done in range(0, count, step)]
        return np.concatenate(clean) + self.noise((count, length), rng)
