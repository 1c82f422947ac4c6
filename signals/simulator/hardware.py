"""What a transmitter's circuits do to an ideal waveform."""

from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray


@dataclass(frozen=True)
class Tolerances:
    """How far units of one model may differ. Each unit draws uniformly within these limits."""

    carrier_hz: float
    settling_s: float  # time constant of the turn-on transient
    clock: float = 20e-6
    gain_imbalance_db: float = 0.5
    phase_imbalance_deg: float = 3.0
    dc_dbc: float = -30.0
    compression_db: float = 1.0  # at the waveform's peak
    compression_deg: float = 3.0
    phase_noise_deg: float = 1.0  # walked in one settling time
    transient_gain: float = 0.1
    transient_deg: float = 10.0
    edge: float = 0.15  # relative spread of rise and fall times


@dataclass(frozen=True)
class Hardware:
    """One unit's departures from the nominal."""

    carrier_hz: float
    clock: float
    image: complex  # x + image * conj(x)
    dc: complex
    compression: complex  # gain is exp(-compression * (|x| / peak)^2)
    phase_noise: float  # radians squared per second
    transient: complex  # gain is exp(transient * exp(-t / settling_s))
    settling_s: float
    rise: float
    fall: float

    @staticmethod
    def draw(limits: Tolerances, scale: float, emitter: tuple[int, ...], day: int) -> "Hardware":
        """The unit that `emitter` seeds, as it is on `day`. At `scale` 0 all units are the same."""
        unit = np.random.default_rng([*emitter, 0]).uniform(-1, 1, 15)
        drift = np.random.default_rng([*emitter, 1, day]).normal(0, 0.02, 15)
        drift[:2] *= 5  # oscillators follow the temperature
        d = scale * (unit + drift)
        nepers = np.log(10) / 20
        return Hardware(
            carrier_hz=limits.carrier_hz * min(scale, 1) * (unit[0] + drift[0]),
            clock=limits.clock * d[1],
            image=complex(limits.gain_imbalance_db * nepers * d[2], np.radians(limits.phase_imbalance_deg) * d[3]) / 2,
            dc=10 ** (limits.dc_dbc / 20) * complex(d[4], d[5]) / np.sqrt(2),
            compression=complex(
                limits.compression_db * nepers * (scale + d[6]) / 2, np.radians(limits.compression_deg) * d[7]
            ),
            phase_noise=(np.radians(limits.phase_noise_deg) * (scale + d[8]) / 2) ** 2 / limits.settling_s,
            transient=complex(limits.transient_gain * d[9], np.radians(limits.transient_deg) * d[10]),
            settling_s=limits.settling_s * np.exp(0.3 * np.tanh(d[11])),
            rise=np.exp(limits.edge * d[12]),
            fall=np.exp(limits.edge * d[13]),
        )

    def transmit(
        self, ideal: np.ndarray, since_on_s: FloatArray, peak: float, rate_hz: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Modulator, amplifier, turn-on and oscillator noise, in that order. `since_on_s` is negative while off."""
        signal = ideal + self.image * ideal.conj() + self.dc * (since_on_s >= 0)
        wander = rng.normal(0, np.sqrt(self.phase_noise / rate_hz), ideal.shape).cumsum(axis=1)
        settling = self.transient * np.exp(-np.maximum(since_on_s, 0) / self.settling_s)
        return signal * np.exp(settling - self.compression * np.abs(signal / peak) ** 2 + 1j * wander)
