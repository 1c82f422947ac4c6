"""Real sensors of several kinds on one noise floor, as training and test folders."""

import numpy as np
from scenes import RATE, Scene, transmissions

from emitterwatch.signals.formats.samples import sample_format

NAME = "433.92M_250k.cs16"
COLLISIONS = ("g1461425219", "g1461436570", "g1461447923")
MOST = 24  # transmissions of each device


def laid(sources, seed):
    """One after another, at levels that vary by 6 dB."""
    scene, at_s = Scene(RATE, 0.3 + sum(source.seconds + 0.1 for source in sources), seed), 0.25
    for source in sources:
        scene.lay(source, at_s, 0, scene.rng.uniform(9, 15))
        at_s += source.seconds + 0.1
    return sample_format("cs16").encode(scene.samples)


def write_split(devices, out, seed=0):
    """The first 60% of each device's transmissions go to `out/train`, and the rest to `out/test`."""
    for index, device in enumerate(devices):
        heard = [each for each in transmissions(device) if not each.path.name.startswith(COLLISIONS)]
        carrier_hz = np.median([each.carrier_hz for each in heard])
        heard = [each for each in heard if abs(each.carrier_hz - carrier_hz) < 45e3][:MOST]
        cut = -(-3 * len(heard) // 5)
        for number, (part, sources) in enumerate({"train": heard[:cut], "test": heard[cut:]}.items()):
            (path := out / part / device.name / f"{device.name}_{NAME}").parent.mkdir(parents=True)
            path.write_bytes(laid(sources, [seed, index, number]))
