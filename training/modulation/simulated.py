"""Simulated bursts for the shipped modulation model and its tests."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ...models.modulation import UNKNOWN
from ...signals.arrays import Complex64Array
from ...signals.cyclic.framing import FRAME
from ...signals.simulator.interference import jammer
from ...signals.simulator.modulations import CLASSES, OTHERS, cellular_size, lora, modulated, ofdm_layout
from ...signals.simulator.packets import PACKETS, Packet
from ...signals.simulator.propagation import complex_noise
from ...signals.simulator.receiver import received

FIELD_SET = ("bpsk", "qpsk", "msk", "oqpsk")
SETS = {
    "A": ("bpsk", "qpsk", "cpfsk", "gfsk", "qam64"),
    "B": ("qam16", "8psk", "pam4", "wbfm", "am-dsb"),
    "field": FIELD_SET,
}
# The energy per symbol over the noise density, in dB, from which a class is taught. Below it, the class cannot be
# told from a commoner one.
FAINTEST_DB: dict[str, float] = {
    **dict.fromkeys(FIELD_SET, -0.5),
    **dict.fromkeys(("16apsk", "16psk", "made-up"), 12.0),
    "many tones": 15.0,
    **dict.fromkeys(("ask", "carrier"), 10.0),
    "lora": 5.0,
}
USUAL_FAINTEST_DB = 8.0
PACKET_FAINTEST_DB = {"ask": 15, "4fsk": 15, "many tones": 15, "lora": 2}  # in its own band
# Clipping leaves these what they are.
STEADY = ("ook", "2fsk", "cpfsk", "gfsk", "msk", "4fsk", "lora", "carrier", "wbfm", "many tones")
# Most of what is on the air in the ISM bands. These packets are taught in each turn, and most others in every second.
USUAL_PACKETS = ("ook", "ook", "2fsk", "2fsk")


class Sent(NamedTuple):
    samples: Complex64Array
    name: str
    sps: float
    carrier: float


def _received(signal: np.ndarray, rng: np.random.Generator, snr_db: float, carrier: float) -> Complex64Array:
    signal = signal * np.exp(2j * np.pi * (carrier * np.arange(len(signal)) + rng.random()))
    return (signal + 10 ** (-snr_db / 20) * complex_noise(rng, signal.shape)).astype(np.complex64)


def plain_burst(
    name: str, rng: np.random.Generator, snr_db: float, length: int = FRAME, jamming: str | None = None
) -> Sent:
    """4 to 12 samples per symbol, with the SNR over the whole band and a jammer as strong as the signal."""
    sps, carrier = rng.uniform(4, 12), rng.uniform(-0.25, 0.25)
    symbol = sum(ofdm_layout(deepcopy(rng), length, sps)[1:]) if name == "ofdm" else sps
    signal = modulated(name, rng, length, sps)
    signal = signal + jammer(jamming, rng, length, 1 / sps) if jamming else signal
    return Sent(_received(signal, rng, snr_db, carrier), name, symbol, carrier)


def cellular_burst(rng: np.random.Generator, snr_db: float) -> tuple[Complex64Array, float]:
    """Nine to fourteen LTE-like symbols with 15 kHz spacing, in a channel of 1.4 to 20 MHz; and the sample rate."""
    sps = rng.choice([1, 20 / 15.36, 1.5])
    length = int(rng.choice([128, 256, 512, 1024, 2048]) * sps * 1.07 * rng.integers(9, 15))
    samples = _received(modulated("lte", rng, length, sps), rng, snr_db, rng.uniform(-0.1, 0.1))
    return samples, 15e3 * cellular_size(length, sps)


def lora_burst(rng: np.random.Generator, spreading_factor: int, sps: float, snr_db: float) -> Complex64Array:
    """A packet of 30 symbols, at `sps` samples a chip."""
    signal = lora(rng, int(30 * sps * 2**spreading_factor), sps, spreading_factor)
    return _received(signal, rng, snr_db, rng.uniform(-0.5, 0.5) * (1 - 1 / sps))


def varied_burst(name: str, rng: np.random.Generator) -> Sent:
    """Of any length, rate and SNR at which the class can be told, and at times through poor hardware."""
    length, sps = FRAME, rng.uniform(3.7, 12.5)
    if (size := rng.random()) < (0.5 if name in ("ook", "2fsk") else 0.1):
        sps = 12 * 12 ** rng.random()
        length = int(min(sps * 60 * 12 ** rng.random(), 60_000))
    elif size > 0.85:
        length, sps = int(110 * 32 ** rng.random()), 2.5 * 5 ** rng.random()
    faintest_db = FAINTEST_DB.get(name, USUAL_FAINTEST_DB) + 5 * np.log10(max(1, 300 * sps / length))
    snr_db = faintest_db + (34 - faintest_db) * rng.random() ** 1.7 - 10 * np.log10(min(sps, 24))
    signal, carrier = modulated(name, rng, length, sps), rng.uniform(-0.5, 0.5)
    if rng.random() < 0.75 and sps <= 12.5:
        return Sent(_received(signal, rng, snr_db, carrier), name, sps, carrier)
    signal = signal * np.exp(1j * rng.normal(0, 0.5 * rng.random() ** 2 / np.sqrt(length), length).cumsum())
    signal = signal + 0.12 * rng.random() * complex_noise(rng, (1,)) * np.roll(signal, int(rng.integers(1, 4)))
    samples = _received(signal, rng, snr_db, carrier)
    samples += 0.02 * complex_noise(rng, (1,)) * samples.conj()
    if name in STEADY and rng.random() < 0.5:
        limit = np.abs(signal).max() * rng.uniform(0.2, 1)
        samples = samples.view(np.float32).clip(-limit, limit).astype(np.float32).view(np.complex64)
    return Sent(samples, name, sps, carrier)


def packet_burst(name: str, rng: np.random.Generator) -> Complex64Array:
    """A whole packet through a cheap receiver. A class that has no packets gets the receiver alone."""
    if name in PACKETS:
        packet = PACKETS[name](rng)
    else:
        sps = 2 * 20 ** rng.random()
        packet = Packet(modulated(name, rng, int(sps * 200 * 8 ** rng.random()), sps), 1.4 / sps)
    faintest_db = PACKET_FAINTEST_DB.get(name, 9) + 10 * np.log10(np.clip(packet.width, 0.04, 0.6))
    return received(packet, rng, faintest_db + (45 - faintest_db) * rng.random() ** 1.6, name in STEADY)


def training_bursts(per_class: int, seed: int) -> Iterator[tuple[Complex64Array, str]]:
    """The classes in turn. The paper's field set, which is asked to work lowest, comes twice, and the hardest more."""
    rng, rest = np.random.default_rng([7, seed]), ["wbfm", "am-dsb", "noise", "narrow noise"]
    for turn in range(per_class):
        for name in (*CLASSES, *FIELD_SET, ("qpsk", "oqpsk", "4fsk")[turn % 3]):
            yield varied_burst(name, rng).samples, name
        for name in [*list(OTHERS)[turn % 2 :: 2], "made-up"]:
            yield varied_burst(name, rng).samples, UNKNOWN
        for name in (
            *USUAL_PACKETS,
            ("ofdm", "lora")[turn % 2],
            *list(PACKETS)[1:][turn % 2 :: 2],
            rest[turn % len(rest)],
        ):
            yield packet_burst(name, rng), name if name in CLASSES else UNKNOWN
