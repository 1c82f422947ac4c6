"""A busy 2.4 MHz of the 433 MHz band: the `ook` preset's sensors among signals of other kinds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr

from ..arrays import Complex64Array, FloatArray
from .presets import LEVEL, Simulator
from .propagation import complex_noise

RATE_HZ = 2.4e6
CHUNK = 1 << 16
HEADROOM = 0.25  # so that all together stay within full scale


@dataclass(frozen=True)
class Neighbour:
    """A transmitter that only moves its frequency."""

    deviation_hz: Callable[[FloatArray, np.random.Generator], FloatArray]  # at each time since its turn-on
    offset_hz: float
    seconds: float
    every_s: float
    snr_db: float


def _keyed(baud: float, deviation_hz: float) -> Callable[[FloatArray, np.random.Generator], FloatArray]:
    def deviation(time_s: FloatArray, rng: np.random.Generator) -> FloatArray:
        bits = np.concatenate([[-1, 1] * 8, rng.choice([-1, 1], int(time_s[-1] * baud) + 1)])
        return deviation_hz * bits[(time_s * baud).astype(int)]

    return deviation


def _audio(time_s: FloatArray, _: np.random.Generator) -> FloatArray:
    """Tones that all repeat after 0.1 s."""
    radians = (2 * np.pi * time_s).astype(np.float32)
    return 12e3 * np.sin(440 * radians) + 9e3 * np.sin(1130 * radians) + 6e3 * np.sin(2710 * radians)


NEIGHBOURS = (
    Neighbour(_keyed(9600, 25e3), offset_hz=520e3, seconds=0.04, every_s=0.9, snr_db=16),  # a meter
    Neighbour(_keyed(50e3, 50e3), offset_hz=-380e3, seconds=0.0015, every_s=1.3, snr_db=20),  # a tyre sensor
    Neighbour(lambda time_s, _: 125e3 * (time_s / 2.048e-3 % 1 - 0.5), 880e3, 0.12, every_s=1.7, snr_db=14),  # chirps
    Neighbour(_audio, offset_hz=-820e3, seconds=0.1, every_s=0.1, snr_db=20),  # an FM link, always on
)


def busy_band(
    simulator: Simulator, senders: Callable[[int], int], every_s: float, seed: int
) -> Iterator[Complex64Array]:
    """Without end. The nth burst at the centre is from emitter `senders(n)`, and neighbours overlap them freely."""
    rng, preset = np.random.default_rng(seed), simulator.preset
    noise = HEADROOM * LEVEL * 10 ** (-preset.snr_db / 20)  # in the preset's own band

    def sensor(turn: int) -> Complex64Array:
        pairs = simulator.clean(senders(turn), 1, rng)[0].view(np.float32).reshape(-1, 2)
        return HEADROOM * soxr.resample(pairs, preset.rate_hz, RATE_HZ).view(np.complex64).ravel()

    def sending(neighbour: Neighbour) -> Callable[[int], Complex64Array]:
        def burst(_: int) -> Complex64Array:
            time_s = np.arange(int(neighbour.seconds * RATE_HZ)) / RATE_HZ
            turns = (neighbour.offset_hz * time_s + np.cumsum(neighbour.deviation_hz(time_s, rng)) / RATE_HZ) % 1
            phase = (2 * np.pi * turns).astype(np.float32)
            return np.multiply(np.cos(phase) + 1j * np.sin(phase), noise * 10 ** (neighbour.snr_db / 20))

        return burst

    parts = [_repeated(sensor, every_s), *(_repeated(sending(each), each.every_s) for each in NEIGHBOURS)]
    while True:
        yield sum(map(next, parts), complex_noise(rng, (CHUNK,)) * (noise * (RATE_HZ / preset.rate_hz) ** 0.5))


def _repeated(burst: Callable[[int], Complex64Array], every_s: float) -> Iterator[Complex64Array]:
    """Chunks of one burst after another, each at the end of its period."""
    held, silence, turn = np.zeros(0, np.complex64), 0, 0
    while True:
        chunk, filled = np.zeros(CHUNK, np.complex64), 0
        while filled < CHUNK:
            if not len(held):
                held, turn = burst(turn), turn + 1
                silence = max(int(every_s * RATE_HZ) - len(held), 0)
            skipped = min(silence, CHUNK - filled)
            part = held[: CHUNK - filled - skipped]
            chunk[filled + skipped :][: len(part)] = part
            held, silence, filled = held[len(part) :], silence - skipped, filled + skipped + len(part)
        yield chunk
