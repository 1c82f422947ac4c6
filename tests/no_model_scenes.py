"""Simulated transmitters for a service with no model. None of their designs trained the general bundle."""

import numpy as np
from scenes import RATE, Scene, fsk
from scipy.signal import resample_poly

from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.population import Design

WIDE_HZ = 2.4e6
HOP_S = 0.05
TURN_S = 0.25
# A design, a unit of it, and where it is from 433.92 MHz. `door` and `gate` are of one model, as are the two tanks.
SENDERS = {
    "door": (Design.draw(1000, pulsed=True), 0, 70e3),
    "gate": (Design.draw(1000, pulsed=True), 1, 30e3),
    "rain": (Design.draw(1001, pulsed=True), 0, -60e3),
    "tank": (Design.draw(1000, pulsed=False), 0, -10e3),
    "other tank": (Design.draw(1000, pulsed=False), 1, 10e3),
}


def air(path, senders, seed=0, rate_hz=RATE, tuned_hz=0.0, format="cs16"):
    """The senders take turns, TURN_S apart, after one turn of quiet. The radio is `tuned_hz` above the usual."""
    scene = Scene(rate_hz, TURN_S * (len(senders) + 1), seed, level=0.03)
    for turn, sender in enumerate(senders, 1):
        design, unit, offset_hz = SENDERS[sender]
        samples = resample_poly(design.send(unit, 0, scene.rng).samples, rate_hz, RATE)
        scene.add(samples, offset_hz - design.offset_hz - tuned_hz, scene.rng.uniform(12, 18), turn * TURN_S)
    path.write_bytes(sample_format(format).encode(scene.samples))
    return path


def hopper(folder, bursts, seed=0):
    """One FSK transmitter that picks among ten channels 200 kHz apart, at levels that vary by 6 dB."""
    scene = Scene(WIDE_HZ, 0.3 + bursts * HOP_S, seed)
    channels = np.concatenate([scene.rng.permutation(10) for _ in range(-(-bursts // 10))])[:bursts]
    for turn, channel in enumerate(channels):
        offset_hz = 200e3 * (channel - 4.5) + 3e3 + scene.rng.normal(0, 50)
        scene.add(fsk(scene, 0.012, 10e3, 25e3), offset_hz, scene.rng.uniform(12, 18), 0.225 + turn * HOP_S)
    (path := folder / "hopper_915M_2400k.cs16").write_bytes(sample_format("cs16").encode(scene.samples))
    return path
