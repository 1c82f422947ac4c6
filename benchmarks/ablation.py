"""What each part of the default method is worth, as AUROC against strangers.

python benchmarks/ablation.py [evidence network dropouts ofdm impairments]
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from tasks import COUNTS, cut_piece, task, trained_on
from torch import nn

from emitterwatch.models.classifier import burst_features
from emitterwatch.models.network import compact, table1
from emitterwatch.models.scoring.templates import pooled
from emitterwatch.signals.allocator import reuse_freed_memory
from emitterwatch.signals.simulator.presets import PRESETS, Simulator
from emitterwatch.training import reference
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.loop import Run
from emitterwatch.training.metrics import auroc
from emitterwatch.training.trainer import train

PARTS = ("carrier", "keying", "measures", "network")
SOME = {"ble": range(0, 56, 8), "wifi": range(2)}


def measured(trained, test):
    test = test.take(test.windows.counts > 0)
    return burst_features(trained, test.windows), test.emitters, ~np.isin(test.emitters, trained.gallery.names)


def overall(trained, test):
    features, _, strange = measured(trained, test)
    return auroc(trained.gallery.judge(features).score, strange)


def from_five(gallery, features, senders):
    sent = {name: features[senders == name] for name in set(senders)}
    runs = [(name, rows[start : start + 5]) for name, rows in sent.items() for start in range(0, len(rows), 5)]
    centres = [(name not in gallery.names, pooled(gallery.model, rows)) for name, rows in runs if len(rows) == 5]
    strange, rows = map(np.array, zip(*centres, strict=True))
    return auroc(gallery.judge(rows, 5).score, strange)


def evidence():
    for name in ("ble", "sl109h", "adsb", "wifi"):
        rows, worst = [], (1.0, "")
        for index in range(COUNTS[name]):
            trained, _, test = trained_on(name, index)
            gallery, (features, senders, strange) = trained.gallery, measured(trained, test)
            scores, parts = gallery.judge(features).score, ("carrier", *gallery.model.block_names)
            row = {"all": auroc(scores, strange), "from five": from_five(gallery, features, senders)}
            row |= {f"without {part}": auroc(gallery.scores_without(features, part), strange) for part in parts}
            row |= {
                f"{part} alone": auroc(gallery.scores_without(features, *set(PARTS) - {part}), strange)
                for part in parts
            }
            rows.append(row)
            for sender in set(senders[strange]):
                chosen = ~strange | (senders == sender)
                caught = np.mean(scores[senders == sender] > gallery.threshold)
                worst = min(
                    worst, (auroc(scores[chosen], strange[chosen]), f"{sender} in run {index}, {caught:.0%} unknown")
                )
        print(name, {key: round(float(np.mean([row[key] for row in rows if row[key]])), 4) for key in rows[0]})
        print(f"  the worst stranger: AUROC {worst[0]:.4f}, {worst[1]}", flush=True)


def beside_default(name, title):
    """Trains again, under whatever has been patched."""
    changed = [overall(train(training, Run()), test) for training, test in (task(name, index) for index in SOME[name])]
    return lambda: print(f"{name}: {title} {np.mean(changed):.4f}; default {usual(name):.4f}", flush=True)


def usual(name):
    return np.mean([overall(trained, test) for trained, _, test in (trained_on(name, index) for index in SOME[name])])


class PaperNetwork(nn.Module):
    """PSGRNN's CvCNN at a quarter of its width, on the first of the default network's views."""

    def __init__(self, length, echoed):
        super().__init__()
        self.layers = nn.Sequential(
            table1.Table1CvCNN(length, width=0.25), nn.Linear(table1.EMBEDDING, compact.EMBEDDING)
        )

    def forward(self, channels):
        return self.layers(channels[:, :: compact.VIEWS])


def network():
    for name in SOME:
        with patch.object(compact, "CompactCvCNN", PaperNetwork):
            show = beside_default(name, "PSGRNN's network with the default augmentation and rejector")
        show()


def dropouts():
    with patch("emitterwatch.signals.profile.without_dropouts", lambda rows: rows):
        show = beside_default("ble", "without closing dropouts")
    show()


def ofdm():
    with patch.object(reference, "is_dispersive", lambda *_: False):
        show = beside_default("wifi", "without the OFDM branch")
    show()


def unprobed(emitter):
    """Wi-Fi from hardware with no image, leak, compression or transient, but amplifier memory, ripple and a spur."""
    memory, ripple, spur, ripple_hz, spur_hz = np.random.default_rng([5, emitter]).uniform(-1, 1, (5, 2)) @ [1, 1j]

    def waveform(time_s, hardware, rng):
        ideal, since_on_s = PRESETS["wifi"].waveform(time_s, hardware, rng)
        gain = 1 + 0.05 * memory * np.abs(np.roll(ideal, 3, axis=1)) ** 2
        gain = gain + 0.05 * ripple * np.sin(2 * np.pi * 1e6 * (1.5 + ripple_hz.real) * since_on_s)
        return ideal * gain + 0.03 * spur * (since_on_s >= 0) * np.exp(
            2j * np.pi * 8e6 * spur_hz.real * since_on_s
        ), since_on_s

    return Simulator(replace(PRESETS["wifi"], waveform=waveform), impairments=0)


def impairments():
    results = []
    for first in (0, 6, 12):
        training, test = (
            build_dataset([cut_piece(unprobed(e), e, 200, seed) for e in range(first, first + count)])
            for count, seed in ((4, 0), (6, 1))
        )
        results.append(overall(train(training, Run()), test))
    print(f"wifi with impairments that no measure probes for, three populations: {np.round(results, 4)}", flush=True)


if __name__ == "__main__":
    reuse_freed_memory(1_000_000_000)
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ("evidence", "network", "dropouts", "ofdm", "impairments"):
        globals()[part]()
