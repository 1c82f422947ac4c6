"""Training the general bundle, which knows no emitter, on a simulated population.

python -m emitterwatch.training.general OUT
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace as replace_fields

from ..models.bundle import Bundle, Kind
from ..models.classifier import by_burst
from ..models.network.alignment import Reference
from ..models.network.fingerprinter import Fingerprinter
from ..models.scoring.fitting import fit_gallery
from ..models.scoring.gallery import Gallery
from ..models.scoring.model import Model
from ..models.scoring.templates import between_of
from ..signals.arrays import Float32Array
from ..signals.detection.burst import Burst
from ..signals.kinds import Scope
from ..signals.profile import Profile
from ..signals.simulator.population import RATE_HZ, SNR_DB, Design, received
from ..signals.simulator.propagation import complex_noise
from ..signals.tuner import Band
from .dataset import Dataset
from .default_method import fit_default
from .export import to_kind
from .loop import Run
from .trainer import Trained, examples_of, features_of

# A transmitter that lay on the border between two kinds would fall now in one and now in the other, so there is no
# border but that between pulses and packets. Each window ends within the shortest pulse, or within any preamble.
KINDS = {
    "pulses": (
        Profile("pulses", window=32, lead=12, pulse=20, pulses=24, stack=8, channel=0.24, keyed=True),
        Scope((128e-6, 10e-3), (2e3, 40e3)),
    ),
    "packets": (Profile("packet", window=28, lead=12, channel=0.75, keyed=True), Scope(None, (10e3, 100e3))),
}
DESIGNS = 32
UNITS = 2  # of each design
DAYS = 4
BURSTS_A_DAY = 3
ROUNDS = 15
ADDED_NOISE = 0.04, 0.12, 0.35, 1.0  # as shares of a burst's power
FALSE_UNKNOWN_RATE = 0.02
KEYING_UNIT = 0.01
# Real packets' turn-on can have several times the simulated variance, and units of one design hardly differ there.
TURN_ON_SCATTER = 6.0
STAY_SCATTER = 0.5  # of the logarithm of a packet's shortest stay on one tone, which only FSK holds steady
BAND = Band(RATE_HZ)


def population(profile: Profile, first_design: int) -> tuple[Dataset, list[Burst]]:
    """The units of one design are next to one another."""
    rng, bursts, names = np.random.default_rng(first_design), list[Burst](), list[str]()
    for seed in range(first_design, first_design + DESIGNS):
        design = Design.draw(seed, pulsed=profile.kind == "pulses")
        for unit, day, _ in np.ndindex(UNITS, DAYS, BURSTS_A_DAY):
            bursts.append(received(design.send(unit, day, rng), rng.uniform(*SNR_DB), rng))
            names.append(f"{seed}-{unit}")
    windows, emitters = profile.windows(bursts, BAND), np.array(names)
    snr_db = np.array([burst.snr_db for burst in bursts])
    data = Dataset(profile, BAND, windows, emitters, emitters, np.arange(len(bursts)), snr_db)
    return data.take(windows.counts > 0), [burst for burst, count in zip(bursts, windows.counts, strict=True) if count]


def _noisier(module: Fingerprinter, profile: Profile, bursts: list[Burst], usual: Float32Array) -> Float32Array:
    """Noise is added to whole bursts, since it upsets their keying too. Shape: (levels, bursts, features)."""
    rng, levels = np.random.default_rng(0), np.tile(usual, (len(ADDED_NOISE), 1, 1))
    for features, share in zip(levels, ADDED_NOISE, strict=True):
        noisy = [
            replace_fields(burst, samples=burst.samples + share**0.5 * complex_noise(rng, burst.samples.shape))
            for burst in bursts
        ]
        windows = profile.windows(noisy, BAND)
        features[windows.counts > 0] = by_burst(features_of(module, windows.samples), windows)
    return levels


def _for_any_packet(model: Model) -> Model:
    """With the scatter that simulated FSK does not show."""
    factors = np.where(np.arange(model.blocks[-1]) < model.blocks[-2], TURN_ON_SCATTER, 1.0)
    factors[-1] = (STAY_SCATTER * model.transform[-1, -1]) ** 2
    return replace(
        model, transform=model.transform / np.sqrt(factors), noise_variances=model.noise_variances / np.r_[1, factors]
    )


def _empty_gallery(module: Fingerprinter, data: Dataset, bursts: list[Burst]) -> Gallery:
    examples = examples_of(module, data)
    noisier = _noisier(module, data.profile, bursts, examples.features)
    # The fit widens the keying for other days, which these bursts hold already. In a smaller unit, that adds nothing.
    units = np.where(np.arange(noisier.shape[-1]) < module.width, 1, KEYING_UNIT).astype(np.float32)
    gallery, _ = fit_gallery(replace(examples, features=examples.features / units), noisier / units, FALSE_UNKNOWN_RATE)
    model = replace(
        gallery.model, origin=gallery.model.origin * units, transform=gallery.model.transform / units[:, None]
    )
    model = _for_any_packet(model) if data.profile.kind == "packet" else model
    # What must be told apart is units of one design. Designs lie so far apart that any unit would pass for any other.
    points = model.project(gallery.centroids * units).reshape(DESIGNS, UNITS, -1)
    among_units = (points - points.mean(axis=1, keepdims=True)).reshape(DESIGNS * UNITS, -1)
    between = between_of(among_units * (UNITS / (UNITS - 1)) ** 0.5, model.blocks)
    return replace(gallery.keeping([False] * len(gallery.ids)), model=replace(model, between=between), version=1)


def general_kind(name: str, seed: int = 0) -> Kind:
    """The model is fitted on designs that the network has not seen, as all that it will meet are."""
    profile, scope = KINDS[name]
    torch.manual_seed(seed)
    step = (np.arange(profile.window) >= profile.lead).astype(np.complex64)
    # With a rate of 0 the windows add nothing to the carrier, which the detector measures better on the whole burst.
    module = Fingerprinter(Reference(step, profile.lead, [1], [0.0], False, 1, profile.window, 0.0, profile.channel))
    seen, _ = population(profile, 0)
    fit_default(module, seen.windows, seen.labels, Run(seed), ROUNDS)
    unseen, bursts = population(profile, DESIGNS)
    report = {"seed": seed, "false_unknown_rate": FALSE_UNKNOWN_RATE, "bursts": {}, "set_aside": []}
    return replace(to_kind(Trained(module, _empty_gallery(module, unseen, bursts), unseen, report), scope), name=name)


if __name__ == "__main__":
    Bundle(tuple(map(general_kind, KINDS))).save(Path(sys.argv[1]))
