"""What a cheap receiver, and the cut that the detector makes, do to a packet."""

import numpy as np

from ..arrays import Complex64Array
from ..cyclic.rows import fft, phasors
from .modulations import Generator
from .packets import Packet


def _noise(rng: Generator, count: int) -> Complex64Array:
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(0.5**0.5)


def received(packet: Packet, rng: Generator, snr_db: float, clips: bool) -> Complex64Array:
    """`snr_db` is over the whole band. With `clips`, the receiver may be overdriven."""
    signal, noise = packet.samples.astype(np.complex64), np.float32(10 ** (-snr_db / 20))
    if rng.random() < 0.25:  # cut loosely
        signal = np.pad(signal, (rng.random(2) ** 3 * (0.15 if rng.random() < 0.7 else 2) * len(signal)).astype(int))
    count, room = len(signal), max(0.9 - packet.width, 0.02) / 2
    carrier = rng.uniform(-room, room) * (1 if rng.random() < 0.7 else 10 ** rng.uniform(-3, -0.5))
    samples = signal * phasors(np.array([carrier]), count)[0] * np.complex64(np.exp(2j * np.pi * rng.random()))
    samples += noise * _noise(rng, count)
    if rng.random() < 0.15:  # impulses
        for start in rng.integers(0, count, 1 + int(count / 1000 * rng.random())):
            samples[start : start + 6] += rng.uniform(0, 2) * _noise(rng, len(samples[start : start + 6]))
    if rng.random() < 0.12:  # a weaker transmitter, now and then
        slots = np.arange(count) // (count * 10 ** rng.uniform(-2.7, -1) + 1)
        on = (rng.random(int(slots[-1]) + 1) < rng.uniform(0.02, 0.2))[slots.astype(int)]
        other = _noise(rng, count) if rng.random() < 0.5 else phasors(rng.uniform(-0.5, 0.5, 1), count)[0]
        samples += on * other * np.float32(rng.uniform(0.1, 0.6))
    if rng.random() < 0.25:  # what is left of the DC, or a spur
        spur = phasors(np.array([rng.uniform(-0.5, 0.5) * (rng.random() < 0.4)]), count)[0]
        samples += spur * np.float32(rng.uniform(0, 0.08 + min(noise, 0.3) / 4))
    samples += np.complex64(0.02 * _noise(rng, 1)[0]) * samples.conj()
    if clips and rng.random() < 0.45:
        limit = np.float32(max(1.1 * 0.03 ** rng.random(), 1.5 * noise))
        samples = samples.view(np.float32).clip(-limit, limit).view(np.complex64)
    if rng.random() < 0.5:  # the noise is not white: the band has soft edges, or was narrower than it is now
        size = fft.next_fast_len(count)
        edge = rng.uniform(min(abs(carrier) + packet.width / 2 + 0.1, 0.5), 0.55)
        response = 1 / np.sqrt(1 + (fft.fftfreq(size).astype(np.float32) / np.float32(edge)) ** rng.choice([8, 60]))
        samples = fft.ifft(fft.fft(samples, size) * response.astype(np.float32))[:count]
    return samples
