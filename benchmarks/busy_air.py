"""Busy air of any width: real captures on simulated noise, in channels of 250 kHz that are in use a tenth of the time.

Each channel has a known device. Every tenth transmission is a stranger's. The air repeats without a seam.
"""

import shutil
import sys
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, cycle
from pathlib import Path

import numpy as np
from scipy import fft
from servers import COMMAND, MODELS, seconds
from tasks import DATA

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.scoring.gallery import ids_from
from emitterwatch.models.scoring.model import CARRIER
from emitterwatch.signals.formats.samples import sample_format

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import RATE, Scene, transmissions

KNOWN = "sl109h/sensor-140", "neighbourhood/oil-2", "neighbourhood/wh5", "neighbourhood/efergy-e2", "sl109h/sensor-197"
STRANGERS = "neighbourhood/current-cost", "neighbourhood/schrader-tpms", "neighbourhood/wh1080"
TRAINED = 8  # captures of each known device, which the air leaves out
OCCUPANCY = 0.1
SNR_DB = 10, 16  # in 250 kHz
LEVEL = 0.002  # of each channel's noise, so that hundreds together stay within full scale
GUARD_S = 0.04  # between transmissions in one channel


@dataclass(frozen=True)
class Air:
    rate_hz: float
    loop_s: float
    strangers: bool = True

    @property
    def channels_hz(self):
        channels = int(self.rate_hz // RATE)
        return (np.arange(channels) - channels // 2) * RATE

    def plan(self):
        """Each channel's transmissions."""
        known = {name: cycle(_sent(name, TRAINED)) for name in KNOWN}
        strangers, turns, owed_s = [cycle(_sent(name, 0)) for name in STRANGERS], count(1), 0.0
        for _, name, stranger in zip(self.channels_hz, cycle(KNOWN), cycle(strangers)):
            owed_s, sources = owed_s + OCCUPANCY * self.loop_s, []
            while owed_s > 0:
                sources.append(next(stranger if self.strangers and next(turns) % 10 == 0 else known[name]))
                owed_s -= sources[-1].seconds
            yield sources

    def samples(self):
        """As cs16."""
        path = MODELS / f"air-{self.loop_s:g}s-{self.strangers:d}_433.92M_{self.rate_hz / 1e3:g}k.cs16"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sample_format("cs16").encode(fft.ifft(self._spectrum(), norm="forward", overwrite_x=True)))
        return path.read_bytes()

    def _spectrum(self):
        narrow, rng = round(RATE * self.loop_s), np.random.default_rng(self.strangers)
        spectrum = rng.standard_normal(2 * round(self.rate_hz * self.loop_s), np.float32).view(np.complex64)
        spectrum *= LEVEL / (2 * narrow) ** 0.5
        bins = np.rint(fft.fftfreq(narrow) * narrow).astype(int)
        for channel_hz, sources in zip(self.channels_hz, self.plan(), strict=True):
            scene, at_s = Scene(RATE, self.loop_s, rng.integers(2**32), LEVEL), GUARD_S
            spare_s = self.loop_s - GUARD_S - sum(source.seconds + GUARD_S for source in sources)
            for source, pause_s in zip(sources, spare_s * rng.dirichlet([1] * (len(sources) + 1)), strict=False):
                scene.lay(source, at_s + pause_s, 0, rng.uniform(*SNR_DB))
                at_s += pause_s + source.seconds + GUARD_S
            turned = np.roll(scene.samples, rng.integers(narrow))  # or every channel would be quiet at the seam
            spectrum[bins + round(channel_hz * self.loop_s)] = fft.fft(turned, norm="forward")
        return spectrum

    def bundle(self, path):
        """Write one that knows each channel's device there."""
        kinds = []
        for kind in Bundle.load(_trained()).kinds:
            gallery, names, templates = kind.gallery, [], []
            for channel_hz, name in zip(self.channels_hz, cycle(Path(name).name for name in KNOWN)):
                if name in gallery.names:
                    template = gallery.template(gallery.names.index(name))
                    moved = template.centroid.copy()
                    moved[CARRIER] += channel_hz / kind.band.rate_hz
                    names.append(f"{name} at {channel_hz / 1e3:+g} kHz")
                    templates.append(template._replace(centroid=moved, anchor=moved))
            ids, empty = ids_from([each.anchor for each in templates]), gallery.keeping([False] * len(gallery.ids))
            kinds.append(replace(kind, gallery=empty.with_templates(ids, names, templates)))
        path.write_bytes(Bundle(tuple(kinds)).to_bytes())
        return path


def _captures(name):
    return sorted((DATA / name).glob("*.cu8"))


@cache
def _sent(name, first):
    return [source for path in _captures(name)[first:] for source in transmissions(path)]


def _trained():
    if not (bundle := MODELS / "sensors.bundle").exists():
        for name in KNOWN:
            (folder := MODELS / "sensors" / Path(name).name).mkdir(parents=True, exist_ok=True)
            for number, path in enumerate(_captures(name)[:TRAINED]):
                shutil.copy(path, folder / f"g{number}_433.92M_250k.cu8")
        seconds(COMMAND, "train", MODELS / "sensors", "--out", bundle)
    return bundle
