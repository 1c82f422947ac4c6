"""Sound ADS-B frames from the `adsb` preset's transmitters, as an RTL-SDR would hear them."""

from dataclasses import replace

import numpy as np

from ..arrays import Complex64Array
from ..detection.adsb import frames
from ..tuner import Band
from . import waveforms
from .presets import PRESETS, Simulator

BAND = Band(2.4e6, 1090e6)
_FINE = 10  # pulses are drawn this much finer, and the receiver's filter then smears them over its samples
_SLOT = 400  # samples for one frame and the pause around it


def aircraft_samples(emitter: int, address: int, count: int, seed: int) -> Complex64Array:
    """A recording of `count` frames with random data, which claim to be from `address`."""
    rng = np.random.default_rng([seed, emitter])
    simulator = Simulator(replace(PRESETS["adsb"], rate_hz=2.4e6 * _FINE))
    bits = frames.build(np.full(count, address), rng.integers(0, 2, (count, 56)))
    time_s = (np.arange(_SLOT * _FINE) / _FINE - rng.uniform(50, 51, (count, 1))) / 2.4e6
    ideal, since_on_s = waveforms.adsb_frames(bits, time_s, simulator.hardware(emitter))
    heard = simulator.relay(emitter, ideal, since_on_s, rng).reshape(-1, _FINE).mean(axis=1)
    return heard + simulator.noise(heard.shape, rng)
