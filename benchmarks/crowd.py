"""A thousand known emitters and a thousand strangers, all simulated."""

from dataclasses import replace

import numpy as np
from servers import COMMAND, MODELS, seconds

from emitterwatch.models.bundle import Bundle
from emitterwatch.models.classifier import Classifier
from emitterwatch.models.scoring.gallery import ids_from
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.signals.tuner import Band

COUNT = 1000  # of each
ENROLLED = 32  # bursts of each known emitter
ROUNDS = 18  # in which every known emitter sends once, and a ninth of the strangers
OPENING = 12  # bursts with which each transmitter first appears,
TOGETHER = 100  # taking turns with so many of its neighbours, or it could be one of them that has moved
SPAN = 0.9  # of the band, over which the carriers lie
# The preambles of ADS-B, from crystals that are steady enough for so many to be told apart.
PRESET = replace(PRESETS["adsb"], row=256, snr_db=30, tolerances=replace(PRESETS["adsb"].tolerances, carrier_hz=2e3))


def crowd():
    """A bundle's path; the cut bursts that make every track and group; and traffic of which a tenth is strangers'."""
    bundle, bursts = MODELS / "crowd.bundle", MODELS / "crowd.npz"
    if not bursts.exists():
        _make(bundle, bursts)
    with np.load(bursts) as saved:
        return bundle, saved["opening"], saved["traffic"]


def _make(bundle, bursts):
    rng, simulator = np.random.default_rng(0), Simulator(PRESET)
    for emitter in range(8):
        (folder := MODELS / "crowd" / str(emitter)).mkdir(parents=True, exist_ok=True)
        np.save(folder / "g_1090M_32000k.npy", simulator.bursts(emitter, 100, seed=1))
    seconds(COMMAND, "train", MODELS / "crowd", "--out", trained := MODELS / "few.bundle", "--epochs", 5)
    classifier = Classifier(Bundle.load(trained))
    (kind,) = classifier.bundle.kinds
    places = rng.permutation(2 * COUNT) + rng.uniform(0, 0.3, 2 * COUNT)  # an even grid would read as one that hops
    gallery, carriers = kind.gallery, SPAN * (places / len(places) - 0.5)

    def sent(emitter, count):
        rows = simulator.bursts(emitter, count, seed=5)
        return rows * np.exp(2j * np.pi * carriers[emitter] * np.arange(rows.shape[1])).astype(np.complex64)

    known = np.array([sent(emitter, ENROLLED + OPENING + ROUNDS) for emitter in range(COUNT)])
    strangers = np.array([sent(COUNT + emitter, OPENING + ROUNDS // 9) for emitter in range(COUNT)])
    batches = (kind.windowing.precut(rows[:ENROLLED], Band()) for rows in known)
    templates = [gallery.template_of(classifier.decide(batch).features) for batch in batches]
    ids, names = ids_from(np.array([each.anchor for each in templates])), [f"unit-{n}" for n in range(COUNT)]
    gallery = gallery.keeping([False] * len(gallery.ids)).with_templates(ids, names, templates)
    bundle.write_bytes(Bundle((replace(kind, gallery=gallery),)).to_bytes())
    everyone = np.concatenate([known[:, ENROLLED:-ROUNDS], strangers[:, :OPENING]])
    neighbours = np.sort(carriers.argsort().reshape(-1, TOGETHER))
    opening = everyone[neighbours].swapaxes(1, 2).reshape(-1, everyone.shape[-1])
    traffic = rng.permutation(np.concatenate([*known[:, -ROUNDS:], *strangers[:, OPENING:]]))
    np.savez(bursts, opening=opening, traffic=traffic)
